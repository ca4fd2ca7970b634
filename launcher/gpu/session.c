#include "launcher/gpu/session.h"

/* Of the GPU's system clock: about 100 us. Turing and the A100 take no interval in nanoseconds. */
#define INTERVAL_CYCLES 160000
#define BUFFER_SIZE (256 << 20)
#define SAMPLES_IN_IMAGE 2048

enum { ACTIVE_CYCLES, ALL_CYCLES, READ_BYTES, WRITTEN_BYTES, METRIC_COUNT };

/* Each chip knows one of these, and counts it in one pass. The second is that of GB20x. */
static const char *const metric_sets[][METRIC_COUNT] = {
    {"sm__cycles_active.sum", "sm__cycles_elapsed.sum", "dram__bytes_read.sum",
     "dram__bytes_write.sum"},
    {"sm__cycles_active.sum", "sm__cycles_elapsed.sum", "dram__bytes_op_read.sum",
     "dram__bytes_op_write.sum"},
};

static int call_with(int (*function)(struct cupti_object *), void *object)
{
    return function(&(struct cupti_object){CUPTI_HEAD(cupti_object, object), object});
}

static int find_availability(struct gpu_session *session, size_t device)
{
    struct cupti_availability availability = {CUPTI_HEAD(cupti_availability, image),
                                              .device = device};
    int error = cupti.find_availability(&availability);
    if (error)
        return error;
    availability.image = session->availability = allocate(availability.size);
    return cupti.find_availability(&availability);
}

/* A host that has refused some metrics is of no more use. */
static int choose_metrics(struct gpu_session *session, const char *chip, const char *const *metrics)
{
    struct cupti_new_host made = {CUPTI_HEAD(cupti_new_host, host), CUPTI_FOR_SAMPLING, chip,
                                  .availability = session->availability};
    if (session->host)
        call_with(cupti.free_host, session->host);
    int error = cupti.new_host(&made);
    session->host = error ? NULL : made.host;
    session->metrics = metrics;
    return error ? error
                 : cupti.add_metrics(&(struct cupti_metrics){CUPTI_HEAD(cupti_metrics, count),
                                                             session->host, metrics, METRIC_COUNT});
}

static int configure(struct gpu_session *session, size_t device)
{
    struct cupti_chip chip = {CUPTI_HEAD(cupti_chip, name), .device = device};
    int error = cupti.find_chip(&chip);
    if (error || (error = find_availability(session, device)))
        return error;
    for (size_t i = 0; i == 0 || (error && i < LENGTH(metric_sets)); i++)
        error = choose_metrics(session, chip.name, metric_sets[i]);
    struct cupti_configuration configuration = {CUPTI_HEAD(cupti_configuration, size),
                                                .host = session->host};
    if (error || (error = cupti.size_configuration(&configuration)))
        return error;
    session->configuration_size = configuration.size;
    configuration.head = CUPTI_HEAD(cupti_configuration, image);
    configuration.image = session->configuration = allocate(configuration.size);
    return cupti.get_configuration(&configuration);
}

static int empty_image(struct gpu_session *session)
{
    return cupti.empty_image(&(struct cupti_empty_image){CUPTI_HEAD(cupti_empty_image, image),
                                                         session->session, session->image_size,
                                                         session->image});
}

static int make_image(struct gpu_session *session)
{
    struct cupti_image_size image = {CUPTI_HEAD(cupti_image_size, size), session->session,
                                     session->metrics, METRIC_COUNT,
                                     .most_samples = SAMPLES_IN_IMAGE};
    int error = cupti.size_image(&image);
    if (error)
        return error;
    session->image = allocate(session->image_size = image.size);
    return empty_image(session);
}

int gpu_session_start(struct gpu_session *session, const struct nvidia_gpu *gpu)
{
    struct cupti_new_session made = {CUPTI_HEAD(cupti_new_session, session), .device = gpu->index};
    *session = (struct gpu_session){0};
    int error = configure(session, gpu->index);
    if (error || (error = cupti.new_session(&made)))
        return error;
    session->session = made.session;
    /* A full buffer that keeps its oldest samples never decodes again. */
    error = cupti.set_up(&(struct cupti_session_settings){
        CUPTI_HEAD(cupti_session_settings, when_full), session->session,
        session->configuration_size, session->configuration, BUFFER_SIZE, INTERVAL_CYCLES,
        CUPTI_INTERVAL_IN_CYCLES, CUPTI_KEEP_LATEST});
    if (error || (error = make_image(session)))
        return error;
    error = call_with(cupti.start, session->session);
    session->has_started = !error;
    return error;
}

/* False for one that has no sound values, which leaves a gap. */
static bool read_sample(const struct gpu_session *session, size_t index, struct gpu_sample *sample)
{
    double values[METRIC_COUNT];
    struct cupti_sample_times times = {CUPTI_HEAD(cupti_sample_times, end_ns), session->session,
                                       session->image, session->image_size, .index = index};
    if (cupti.get_times(&times) || times.end_ns <= times.start_ns ||
        cupti.evaluate(&(struct cupti_evaluation){
            CUPTI_HEAD(cupti_evaluation, values), session->host, session->image,
            session->image_size, index, session->metrics, METRIC_COUNT, values}))
        return false;
    for (size_t i = 0; i < METRIC_COUNT; i++)
        if (!(values[i] >= 0 && values[i] < (double)INT64_MAX))
            return false;
    const uint64_t duration_ns = times.end_ns - times.start_ns;
    const double active = values[ACTIVE_CYCLES] < values[ALL_CYCLES]
                              ? values[ACTIVE_CYCLES] / values[ALL_CYCLES]
                              : values[ACTIVE_CYCLES] > 0;
    /* Rounded up, so that only a sample with no activity has none. */
    *sample = (struct gpu_sample){times.end_ns, duration_ns,
                                  duration_ns - (uint64_t)((1 - active) * (double)duration_ns),
                                  (uint64_t)values[READ_BYTES], (uint64_t)values[WRITTEN_BYTES]};
    return true;
}

int gpu_session_drain(struct gpu_session *session,
                      void (*take)(void *context, const struct gpu_sample *sample), void *context)
{
    for (;;) {
        struct cupti_decoding decoding = {CUPTI_HEAD(cupti_decoding, has_overflowed),
                                          session->session, session->image,
                                          .size = session->image_size};
        struct cupti_image_contents contents = {CUPTI_HEAD(cupti_image_contents, complete),
                                                session->image, .size = session->image_size};
        struct gpu_sample sample;
        int error = cupti.decode(&decoding);
        if (error || (error = cupti.count_samples(&contents)))
            return error;
        /* The very first has no start. */
        for (size_t i = !session->has_sampled; take && i < contents.complete; i++)
            if (read_sample(session, i, &sample))
                take(context, &sample);
        session->has_sampled |= contents.complete > 0;
        if ((error = empty_image(session)) || decoding.stop_reason != CUPTI_IMAGE_IS_FULL)
            return error;
    }
}

void gpu_session_stop(struct gpu_session *session)
{
    if (session->has_started)
        call_with(cupti.stop, session->session);
    session->has_started = false;
}

void gpu_session_close(struct gpu_session *session)
{
    gpu_session_stop(session);
    if (session->session)
        call_with(cupti.free_session, session->session);
    if (session->host)
        call_with(cupti.free_host, session->host);
    free(session->availability);
    free(session->configuration);
    free(session->image);
}
