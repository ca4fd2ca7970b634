#include "analysis/mpi/traffic.h"

static bool is_in_range(const struct selection *selection, const struct process *process,
                        const struct mpi_call *call)
{
    return (selection->categories & CATEGORY_MPI) &&
           selection_has_time(selection, call->start_ns) &&
           selection_has_process(selection, process);
}

static struct filter_subject subject_of_call(const struct process *process,
                                             const struct mpi_call *call)
{
    struct filter_subject subject =
        subject_of(process, &(struct event){.site = &process->sites.items[call->site],
                                            .start_ns = call->start_ns,
                                            .duration_ns = call->end_ns - call->start_ns});
    subject.function = call->function;
    return subject;
}

bool selection_has_message(const struct selection *selection, const struct mpi_message *message)
{
    const struct mpi_part *part = message->send.process ? &message->send : &message->receive;
    if (!is_in_range(selection, part->process, &part->began))
        return false;
    if (!filter_restricts(selection->filter, FILTER_MESSAGES))
        return true;
    struct filter_subject subject = subject_of_call(part->process, &part->began);
    subject.fields[FIELD_SENDER] = message->sender;
    subject.fields[FIELD_RECEIVER] = message->receiver;
    subject.fields[FIELD_TAG] = message->tag;
    subject.fields[FIELD_COMMUNICATOR] = message->communicator;
    subject.fields[FIELD_VOLUME] = message->bytes;
    return filter_passes(selection->filter, FILTER_MESSAGES, &subject);
}

bool selection_has_member(const struct selection *selection,
                          const struct mpi_collective *collective, const struct mpi_member *member)
{
    if (!is_in_range(selection, member->part.process, &member->part.began))
        return false;
    if (!filter_restricts(selection->filter, FILTER_COLLECTIVES))
        return true;
    struct filter_subject subject = subject_of_call(member->part.process, &member->part.began);
    subject.fields[FIELD_ROOT] = member->root;
    subject.fields[FIELD_COMMUNICATOR] = collective->communicator;
    subject.fields[FIELD_VOLUME] = sum_known(member->bytes_sent, member->bytes_received);
    return filter_passes(selection->filter, FILTER_COLLECTIVES, &subject);
}

bool selection_has_mpi_call(const struct selection *selection, const struct process *process,
                            const struct mpi_call *call)
{
    if (!is_in_range(selection, process, call))
        return false;
    if (!filter_restricts(selection->filter, FILTER_CALLS))
        return true;
    struct filter_subject subject = subject_of_call(process, call);
    return filter_passes(selection->filter, FILTER_CALLS, &subject);
}
