/*
 * A GPU's counters, for each launch. A sample covers the whole GPU for about 100 us. Its counts go
 * to the commands that ran in it, as an idle GPU counts next to nothing. Where there were several,
 * each kernel's part follows from its time there, and from its rates in samples that it had alone.
 */
#ifndef CALLTAP_ANALYSIS_DEVICE_GPU_COUNTERS_H
#define CALLTAP_ANALYSIS_DEVICE_GPU_COUNTERS_H

#include "formats/trace/samples.h"

struct gpu_command {
    int64_t start_ns, end_ns; /* by CLOCK_MONOTONIC_RAW */
    int64_t id;               /* the caller's; 0 for a transfer */
    int64_t shape;            /* equal for launches that do the same work; 0 for a transfer */
};

enum { GPU_ACTIVE_NS, GPU_READ_BYTES, GPU_WRITTEN_BYTES, GPU_COUNTERS };

struct launch_counts {
    struct gpu_command command;
    double values[GPU_COUNTERS];
    int64_t shared_ns; /* its time in samples that a command of another shape ran in too */
};

struct gpu_counting {
    void *context;
    /* The commands of all processes on the GPU, by their starts. After false, it starts again. */
    bool (*next_command)(void *context, struct gpu_command *command);
    /* For each launch that the samples cover from its start to its end. */
    void (*counted)(void *context, const struct launch_counts *counts);

    /* The results. */
    double active_ns, foreign_active_ns; /* the second in samples that no command ran in */
    size_t unreadable_chunks;
};

void gpu_count_launches(struct gpu_counting *counting, const struct sample_file *file);

#endif
