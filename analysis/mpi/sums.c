#include "analysis/mpi/sums.h"

#include "analysis/mpi/facts.h"
#include "analysis/mpi/traffic.h"
#include "analysis/records/aggregate.h"
#include "analysis/records/values.h"
#include "support/dictionary.h"

/* Past this many, the sums go to the listener. */
#define MAX_SUMS(processes) (16384 + 64 * (processes))

struct summing {
    const struct selection *selection;
    int64_t interval_ns;
    const struct traffic_listener *listener;
    size_t max_sums;
    struct dictionary sums;
};

static void emit_sums(struct summing *summing)
{
    EACH (entry, summing->sums)
        summing->listener->sum(summing->listener->context, entry->value);
    dictionary_clear(&summing->sums, free);
}

static struct traffic_sum sum_of(const struct summing *summing, enum traffic_kind kind,
                                 const struct process *process, const struct mpi_call *call)
{
    return (struct traffic_sum){{.kind = kind,
                                 .function = call->function,
                                 .process = process,
                                 .interval = interval_at(summing->interval_ns, call->start_ns),
                                 .thread = call->thread,
                                 .site = call->site},
                                .count = 1,
                                .total_ns = call->end_ns - call->start_ns};
}

static void add(struct summing *summing, const struct traffic_sum *part)
{
    struct traffic_sum *sum = dictionary_value(&summing->sums, KEY_OF(part->key), sizeof *sum);
    if (sum->count == 0) {
        *sum = *part;
        if (summing->sums.count > summing->max_sums)
            emit_sums(summing);
        return;
    }
    sum->count++;
    sum->unmatched += part->unmatched;
    sum->bytes_sent = sum_known(sum->bytes_sent, part->bytes_sent);
    sum->bytes_received = sum_known(sum->bytes_received, part->bytes_received);
    sum->total_ns = sum_known(sum->total_ns, part->total_ns);
    sum->wait_ns = sum_known(sum->wait_ns, part->wait_ns);
}

static bool wants(void *context, const struct process *process)
{
    return selection_has_process(((struct summing *)context)->selection, process);
}

static int64_t size_class_of(int64_t bytes)
{
    return bytes <= 1 || bytes > INT64_MAX / 2 ? bytes
                                               : 2LL << (63 - __builtin_clzll((uint64_t)bytes - 1));
}

static void add_message(void *context, const struct mpi_message *message)
{
    struct summing *summing = context;
    bool sent = message->send.process;
    const struct mpi_part *part = sent ? &message->send : &message->receive;
    if (!(sent || message->unmatched) || !selection_has_message(summing->selection, message))
        return;
    struct traffic_sum sum =
        sum_of(summing, sent ? TRAFFIC_MESSAGE : TRAFFIC_STRAY, part->process, &part->began);
    sum.key.communicator = message->communicator;
    sum.key.peer = sent ? message->receiver : message->sender;
    sum.key.tag = (int32_t)message->tag;
    sum.key.size_class = size_class_of(message->bytes);
    sum.bytes_sent = message->bytes;
    sum.unmatched = message->unmatched;
    add(summing, &sum);
}

static void add_collective(void *context, const struct mpi_collective *collective)
{
    struct summing *summing = context;
    for (size_t i = 0; collective->moves_data && i < collective->count; i++) {
        const struct mpi_member *member = &collective->members[i];
        const struct mpi_part *part = &member->part;
        if (!selection_has_member(summing->selection, collective, member))
            continue;
        struct traffic_sum sum = sum_of(summing, TRAFFIC_COLLECTIVE, part->process, &part->began);
        sum.key.communicator = collective->communicator;
        sum.bytes_sent = member->bytes_sent;
        sum.bytes_received = member->bytes_received;
        sum.wait_ns = member->wait_ns;
        if (part->ended.start_ns != part->began.start_ns)
            sum.total_ns += part->ended.end_ns - part->ended.start_ns;
        add(summing, &sum);
    }
}

static void add_wait(void *context, const struct mpi_wait *wait)
{
    static const enum traffic_kind kinds[] = {[LATE_SENDER] = TRAFFIC_LATE_SENDER,
                                              [LATE_MEMBER] = TRAFFIC_LATE_MEMBER,
                                              [LATE_RECEIVER] = TRAFFIC_LATE_RECEIVER};
    struct summing *summing = context;
    if (!selection_has_mpi_call(summing->selection, wait->process, &wait->call))
        return;
    struct traffic_sum sum = sum_of(summing, kinds[wait->kind], wait->process, &wait->call);
    sum.key.site = wait->call.stack_site;
    sum.key.peer = wait->cause->rank;
    sum.key.cause = wait->cause;
    sum.key.cause_site = wait->late_call.site;
    sum.wait_ns = wait->wait_ns;
    add(summing, &sum);
}

static void count_call(struct summing *summing, enum traffic_kind kind,
                       const struct process *process, const struct mpi_call *call)
{
    struct traffic_sum sum = sum_of(summing, kind, process, call);
    if (selection_has_mpi_call(summing->selection, process, call))
        add(summing, &sum);
}

static void add_leak(void *summing, const struct process *process, const struct mpi_call *call)
{
    count_call(summing, TRAFFIC_LEAK, process, call);
}

static void add_guess(void *summing, const struct process *process, const struct mpi_call *call)
{
    count_call(summing, TRAFFIC_GUESS, process, call);
}

static void add_access(struct summing *summing, const struct mpi_fact *fact)
{
    const struct process *process = fact->raw.process;
    struct traffic_sum sum = sum_of(
        summing, fact->kind == FACT_FILED ? TRAFFIC_FILE : TRAFFIC_ONE_SIDED, process, &fact->call);
    sum.key.peer = mpi_number(fact, MPI_PEER);
    sum.key.path = blob_text(process, mpi_field(fact, MPI_PATH));
    sum.bytes_sent = mpi_number(fact, MPI_SENT);
    sum.bytes_received = mpi_number(fact, MPI_RECEIVED);
    if (selection_has_mpi_call(summing->selection, process, &fact->call))
        add(summing, &sum);
}

static void add_fact(void *context, const struct mpi_fact *fact)
{
    struct summing *summing = context;
    const struct process *process = fact->raw.process;
    bool finished = fact->kind == FACT_FINISHED;
    if (fact->kind == FACT_ACCESSED || fact->kind == FACT_FILED)
        add_access(summing, fact);
    else if (finished || fact->kind == FACT_BEGAN)
        summing->listener->rank(
            summing->listener->context,
            &(struct rank_reading){
                process, finished, finished ? fact->call.start_ns : fact->call.end_ns,
                (int64_t)(mpi_field(fact, MPI_CPU_NS) & INT64_MAX),
                mpi_number(fact, MPI_PREEMPTED_NS), blob_text(process, mpi_field(fact, MPI_CPUS))});
}

void mpi_sum_traffic(const struct run *run, const struct selection *selection, int64_t interval_ns,
                     const struct traffic_listener *listener)
{
    struct summing summing = {selection, interval_ns, listener,
                              .max_sums = MAX_SUMS(run->processes.count)};
    mpi_match(run, &(struct mpi_listener){&summing, add_message, add_collective, add_wait, add_leak,
                                          add_fact, .wants = wants, .guess = add_guess});
    emit_sums(&summing);
}
