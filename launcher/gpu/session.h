/*
 * One GPU's counters, by CUPTI's PM sampling. The GPU writes them to a buffer by itself, whatever
 * process keeps it busy, so nothing comes between the program's kernels and none is run twice.
 */
#ifndef CALLTAP_LAUNCHER_GPU_SESSION_H
#define CALLTAP_LAUNCHER_GPU_SESSION_H

#include "formats/trace/samples_format.h"
#include "launcher/gpu/cupti.h"

struct gpu_session {
    void *host, *session;
    const char *const *metrics;
    uint8_t *availability, *configuration, *image; /* CUPTI keeps these pointers */
    size_t configuration_size, image_size;
    bool has_started, has_sampled;
};

/* Each returns 0, or an error of CUPTI's. A session must be closed even if it did not start. */
int gpu_session_start(struct gpu_session *session, const struct nvidia_gpu *gpu);

/* Gives `take` the samples since the last time, in order. With NULL, they are thrown away. */
int gpu_session_drain(struct gpu_session *session,
                      void (*take)(void *context, const struct gpu_sample *sample), void *context);

/* What was sampled until now can still be drained. */
void gpu_session_stop(struct gpu_session *session);

void gpu_session_close(struct gpu_session *session);

#endif
