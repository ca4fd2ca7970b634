#include "launcher/gpu/gpu_sampler.h"

#include "common/clock.h"
#include "common/files.h"
#include "launcher/gpu/session.h"
#include "launcher/sampler/writer.h"
#include "support/messages.h"

#include <pthread.h>
#include <signal.h>

#define DRAIN_EVERY_NS 50000000
#define DRAINS_BETWEEN_FLUSHES 5

struct gpu_sampler {
    const struct gpu_samplers *all;
    const struct nvidia_gpu *gpu;
    struct gpu_session session;
    struct writer *writer;
    struct gpu_sample idle; /* the samples without activity that came last, as one */
    pthread_t thread;
    bool has_thread;
};

struct gpu_samplers {
    const struct control *control;
    nvidia_gpu_list gpus;
    VECTOR(struct gpu_sampler) samplers;
    bool stopping;
};

/* It frees `reason`. `gpu` is NULL for all. */
static void tell_unmeasured(struct writer *writer, const struct nvidia_gpu *gpu, char *reason)
{
    char *what OWNED =
        gpu ? format("the counters of GPU %zu", gpu->index) : format("the GPUs' counters");
    say("cannot read %s: %s", what, reason);
    writer_unmeasured(writer, what, true, reason);
    free(reason);
}

static void write_idle(struct gpu_sampler *sampler)
{
    if (sampler->idle.duration_ns > 0)
        writer_gpu_sample(sampler->writer, &sampler->idle);
    sampler->idle = (struct gpu_sample){0};
}

static void take(void *context, const struct gpu_sample *sample)
{
    struct gpu_sampler *sampler = context;
    struct gpu_sample *idle = &sampler->idle;
    if (sample->active_ns > 0 || sample->end_ns - sample->duration_ns != idle->end_ns)
        write_idle(sampler);
    if (sample->active_ns > 0)
        writer_gpu_sample(sampler->writer, sample);
    else
        *idle = (struct gpu_sample){sample->end_ns, idle->duration_ns + sample->duration_ns, 0,
                                    idle->read_bytes + sample->read_bytes,
                                    idle->written_bytes + sample->written_bytes};
}

static void *run_thread(void *argument)
{
    struct gpu_sampler *sampler = argument;
    bool was_recording = true, is_last = false;
    int error = 0;
    for (unsigned drains = 1; !is_last && !error; drains++) {
        nanosleep(&(struct timespec){0, DRAIN_EVERY_NS}, NULL);
        if ((is_last = __atomic_load_n(&sampler->all->stopping, __ATOMIC_ACQUIRE)))
            gpu_session_stop(&sampler->session);
        const bool is_recording = control_is_recording(sampler->all->control);
        error = gpu_session_drain(&sampler->session, was_recording || is_recording ? take : NULL,
                                  sampler);
        was_recording = is_recording;
        write_idle(sampler);
        if (drains % DRAINS_BETWEEN_FLUSHES == 0)
            writer_flush(sampler->writer);
    }
    if (error)
        tell_unmeasured(sampler->writer, sampler->gpu, cupti_problem(error));
    return NULL;
}

static void define_gpu(struct writer *writer, const struct nvidia_gpu *gpu)
{
    struct entry *entry = writer_define(writer, SAMPLED_GPU);
    entry_text(entry, gpu ? gpu->uuid : "");
    entry_text(entry, gpu ? gpu->name : "");
    entry_number(entry, gpu ? gpu->peak_bytes_per_second : 0);
}

static void start_sampling(struct gpu_sampler *sampler)
{
    int error = gpu_session_start(&sampler->session, sampler->gpu);
    if (error) {
        tell_unmeasured(sampler->writer, sampler->gpu, cupti_problem(error));
        return;
    }
    error = pthread_create(&sampler->thread, NULL, run_thread, sampler);
    sampler->has_thread = !error;
    if (error)
        tell_unmeasured(sampler->writer, sampler->gpu,
                        format("no thread could start: %s; raise `ulimit -u`", strerror(error)));
}

struct gpu_samplers *gpu_samplers_start(const char *run, const struct control *control,
                                        uint64_t max_size)
{
    struct gpu_samplers *all = allocate(sizeof *all);
    sigset_t every, mask;
    all->control = control;
    /* Signals are for the supervisor, and not for these threads or the driver's. */
    sigfillset(&every);
    pthread_sigmask(SIG_SETMASK, &every, &mask);
    char *problem = cupti_load(&all->gpus);
    /* Where none can be read, one file says why. */
    VECTOR_REACH(all->samplers, problem ? 1 : all->gpus.count);
    EACH (sampler, all->samplers) {
        sampler->all = all;
        sampler->gpu = problem ? NULL : &all->gpus.items[sampler - all->samplers.items];
        if (!(sampler->writer = writer_open(run, max_size)))
            continue;
        define_gpu(sampler->writer, sampler->gpu);
        writer_flush(sampler->writer);
        if (problem)
            tell_unmeasured(sampler->writer, NULL, format("%s", problem));
        else
            start_sampling(sampler);
    }
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    free(problem);
    return all;
}

void gpu_samplers_stop(struct gpu_samplers *all)
{
    if (!all)
        return;
    __atomic_store_n(&all->stopping, true, __ATOMIC_RELEASE);
    EACH (sampler, all->samplers) {
        if (sampler->has_thread)
            pthread_join(sampler->thread, NULL);
        gpu_session_close(&sampler->session);
        const struct anchor end = clock_anchor();
        if (sampler->writer)
            writer_close(sampler->writer, &end);
    }
    free(all->samplers.items);
    free(all->gpus.items);
    free(all);
}
