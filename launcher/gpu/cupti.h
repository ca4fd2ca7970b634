/*
 * NVIDIA's driver and CUPTI, which are loaded when they are needed. calltap is built without their
 * headers. Each function of CUPTI's takes one structure, whose layout is here, and refuses it
 * unless its first field is the size up to the end of its last.
 */
#ifndef CALLTAP_LAUNCHER_GPU_CUPTI_H
#define CALLTAP_LAUNCHER_GPU_CUPTI_H

#include "common/device_kinds.h"
#include "support/text.h"

struct cupti_head {
    size_t size;
    void *reserved;
};

#define CUPTI_HEAD(name, last) \
    ((struct cupti_head){offsetof(struct name, last) + sizeof(((struct name *)NULL)->last), NULL})

struct cupti_chip {
    struct cupti_head head;
    size_t device;
    const char *name;
};

struct cupti_availability {
    struct cupti_head head;
    size_t device, size;
    uint8_t *image;
};

/* The "host" turns metrics into a configuration of counters, and counters back into metrics. */
struct cupti_new_host {
    struct cupti_head head;
    enum { CUPTI_FOR_SAMPLING = 1 } purpose;
    const char *chip;
    const uint8_t *availability;
    void *host;
};

/* All that starting, stopping or freeing a host or a session takes. */
struct cupti_object {
    struct cupti_head head;
    void *object;
};

struct cupti_metrics {
    struct cupti_head head;
    void *host;
    const char *const *names;
    size_t count;
};

struct cupti_configuration {
    struct cupti_head head;
    void *host;
    size_t size;
    uint8_t *image;
};

struct cupti_new_session {
    struct cupti_head head;
    size_t device;
    void *session;
};

struct cupti_session_settings {
    struct cupti_head head;
    void *session;
    size_t configuration_size;
    const uint8_t *configuration;
    size_t buffer_size;
    uint64_t interval;
    enum { CUPTI_INTERVAL_IN_CYCLES } unit;
    enum { CUPTI_KEEP_OLDEST, CUPTI_KEEP_LATEST } when_full;
};

struct cupti_image_size {
    struct cupti_head head;
    void *session;
    const char *const *names;
    size_t count;
    uint32_t most_samples;
    size_t size;
};

struct cupti_empty_image {
    struct cupti_head head;
    void *session;
    size_t size;
    uint8_t *image;
};

struct cupti_decoding {
    struct cupti_head head;
    void *session;
    uint8_t *image;
    size_t size;
    enum { CUPTI_IMAGE_IS_FULL = 1 } stop_reason;
    uint8_t has_overflowed;
};

struct cupti_image_contents {
    struct cupti_head head;
    const uint8_t *image;
    size_t size, room, begun, complete;
};

struct cupti_sample_times {
    struct cupti_head head;
    void *session;
    const uint8_t *image;
    size_t size, index;
    uint64_t start_ns, end_ns;
};

struct cupti_evaluation {
    struct cupti_head head;
    void *host;
    const uint8_t *image;
    size_t size, index;
    const char *const *names;
    size_t count;
    double *values;
};

/* FUNCTION(our name, its symbol, its structure) */
#define CUPTI_FUNCTIONS(FUNCTION) \
    FUNCTION(find_chip, cuptiDeviceGetChipName, cupti_chip) \
    FUNCTION(find_availability, cuptiPmSamplingGetCounterAvailability, cupti_availability) \
    FUNCTION(new_host, cuptiProfilerHostInitialize, cupti_new_host) \
    FUNCTION(free_host, cuptiProfilerHostDeinitialize, cupti_object) \
    FUNCTION(add_metrics, cuptiProfilerHostConfigAddMetrics, cupti_metrics) \
    FUNCTION(size_configuration, cuptiProfilerHostGetConfigImageSize, cupti_configuration) \
    FUNCTION(get_configuration, cuptiProfilerHostGetConfigImage, cupti_configuration) \
    FUNCTION(evaluate, cuptiProfilerHostEvaluateToGpuValues, cupti_evaluation) \
    FUNCTION(new_session, cuptiPmSamplingEnable, cupti_new_session) \
    FUNCTION(free_session, cuptiPmSamplingDisable, cupti_object) \
    FUNCTION(set_up, cuptiPmSamplingSetConfig, cupti_session_settings) \
    FUNCTION(start, cuptiPmSamplingStart, cupti_object) \
    FUNCTION(stop, cuptiPmSamplingStop, cupti_object) \
    FUNCTION(size_image, cuptiPmSamplingGetCounterDataSize, cupti_image_size) \
    FUNCTION(empty_image, cuptiPmSamplingCounterDataImageInitialize, cupti_empty_image) \
    FUNCTION(decode, cuptiPmSamplingDecodeData, cupti_decoding) \
    FUNCTION(count_samples, cuptiPmSamplingGetCounterDataInfo, cupti_image_contents) \
    FUNCTION(get_times, cuptiPmSamplingCounterDataGetSampleInfo, cupti_sample_times)

/* Each returns 0, or an error for cupti_problem. */
extern struct cupti {
#define CUPTI_POINTER(name, symbol, parameters) int (*name)(struct parameters *);
    CUPTI_FUNCTIONS(CUPTI_POINTER)
#undef CUPTI_POINTER
} cupti;

struct nvidia_gpu {
    size_t index;
    char name[256], uuid[DEVICE_UUID_TEXT_SIZE];
    uint64_t peak_bytes_per_second; /* of its memory, or 0 */
};

typedef VECTOR(struct nvidia_gpu) nvidia_gpu_list;

/*
 * Fills `cupti`, whose times will be CLOCK_MONOTONIC_RAW, and lists the GPUs that CUDA sees. It
 * makes no context on any. Returns NULL, or what is wrong and what to do, which the caller frees.
 */
char *cupti_load(nvidia_gpu_list *gpus);

/* What an error means, and what to do. The caller frees it. */
char *cupti_problem(int error);

#endif
