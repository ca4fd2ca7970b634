#include "analysis/records/selection.h"

const struct category_name category_names[] = {
    {"cpu", CATEGORY_CPU},
    {"mpi", CATEGORY_MPI},
    {"os", CATEGORY_OS},
    {"gputrace", CATEGORY_GPU_TRACE},
    {"gpuprof", CATEGORY_GPU_PROFILE},
    {"threads", CATEGORY_THREADS},
    {"user", CATEGORY_USER},
    {NULL, 0},
};

bool selection_has_process(const struct selection *selection, const struct process *process)
{
    return !(selection->left_out && selection->left_out[process->number]) &&
           (!selection->host || strcmp(selection->host, process->host) == 0);
}

bool selection_has_chunk(const struct selection *selection, const struct process *process,
                         const struct chunk_header *header)
{
    const uint32_t device = CATEGORY_GPU_TRACE | CATEGORY_GPU_PROFILE;
    /* A command may be enqueued before the time asked for, and its end recorded after it. */
    if ((header->categories & device) && (selection->categories & device))
        return true;
    return (header->categories & selection->categories) &&
           timebase_ns(&process->timebase, header->latest) >= selection->from_ns &&
           timebase_ns(&process->timebase, header->earliest) < selection->until_ns;
}

struct filter_subject subject_of(const struct process *process, const struct event *event)
{
    struct filter_subject subject = {.api = event->site->function->api,
                                     .function = event->site->function->name};
    for (int field = 0; field < FIELD_COUNT; field++)
        subject.fields[field] = UNKNOWN;
    subject.fields[FIELD_PROCESS] = process->rank;
    if (process->rank == UNKNOWN && !process->run_has_ranks)
        subject.fields[FIELD_PROCESS] = process->number;
    subject.fields[FIELD_START] = event->start_ns;
    if (!(event->flags & RECORD_UNWOUND)) {
        subject.fields[FIELD_END] = event->start_ns + event->duration_ns;
        subject.fields[FIELD_DURATION] = event->duration_ns;
    }
    return subject;
}

bool selection_has_call(const struct selection *selection, const struct process *process,
                        const struct event *event)
{
    const struct function *function = event->site->function;
    if (function->fact || !(function->category & selection->categories) ||
        !selection_has_time(selection, event->start_ns))
        return false;
    if (!filter_restricts(selection->filter, FILTER_CALLS))
        return true;
    struct filter_subject subject = subject_of(process, event);
    return filter_passes(selection->filter, FILTER_CALLS, &subject);
}
