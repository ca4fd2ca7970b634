#include "formats/analysis/traffic.h"

#include "formats/analysis/values.h"

const struct fact_kind traffic_facts[] = {
    [FACT_SENT] = {"mpi", "sent", {"peer", "tag", "bytes", "communicator"}},
    [FACT_COLLECTIVE] = {"mpi",
                         "collective",
                         {"function", "communicator", "root", "sent", "received"}},
    {0},
};

static int64_t sum_known(int64_t a, int64_t b)
{
    int64_t sum;
    return a == UNKNOWN || b == UNKNOWN || __builtin_add_overflow(a, b, &sum) ? UNKNOWN : sum;
}

static int64_t communicator_number(const struct process *process, uint64_t id)
{
    const struct communicator *communicator = map_get(&process->communicators, id);
    return communicator ? communicator->number : UNKNOWN;
}

static struct traffic_part describe(const struct fact *fact, struct filter_subject *subject)
{
    struct traffic_part part = {.count = 1, .total_ns = fact->event->duration_ns};
    const struct process *process = fact->process;
    int64_t *fields = subject->fields;
    if (fact->layout->kind == FACT_SENT) {
        part.key.communicator = communicator_number(process, fact_field(fact, SENT_COMMUNICATOR));
        part.key.peer = fields[FIELD_RECEIVER] = out_value(fact_field(fact, SENT_PEER));
        part.key.tag = fields[FIELD_TAG] = (int32_t)fact_field(fact, SENT_TAG);
        part.bytes_sent = out_value(fact_field(fact, SENT_BYTES));
        fields[FIELD_SENDER] = process->rank;
    } else {
        const char *function = blob_text(process, fact_field(fact, COLLECTIVE_FUNCTION));
        part.key.collective = subject->function = function ? function : "";
        part.key.communicator =
            communicator_number(process, fact_field(fact, COLLECTIVE_COMMUNICATOR));
        part.bytes_sent = out_value(fact_field(fact, COLLECTIVE_SENT));
        part.bytes_received = out_value(fact_field(fact, COLLECTIVE_RECEIVED));
        fields[FIELD_ROOT] = out_value(fact_field(fact, COLLECTIVE_ROOT));
    }
    fields[FIELD_COMMUNICATOR] = part.key.communicator;
    fields[FIELD_VOLUME] = sum_known(part.bytes_sent, part.bytes_received);
    return part;
}

void traffic_add(struct map *parts, const struct selection *selection, const struct fact *fact,
                 int64_t interval)
{
    struct filter_subject subject = subject_of(fact->process, fact->event);
    struct traffic_part part = describe(fact, &subject);
    if (!filter_passes(selection->filter,
                       part.key.collective ? FILTER_COLLECTIVES : FILTER_MESSAGES, &subject))
        return;
    part.key.site = fact->event->site_id;
    part.key.interval = interval;
    uint64_t hash = trace_hash(&part.key, sizeof part.key);
    struct traffic_part *sum;
    while ((sum = map_get(parts, hash)) && memcmp(&sum->key, &part.key, sizeof part.key) != 0)
        hash++;
    if (!sum) {
        map_set(parts, hash, memcpy(allocate(sizeof part), &part, sizeof part));
        return;
    }
    sum->count++;
    sum->total_ns = sum_known(sum->total_ns, part.total_ns);
    sum->bytes_sent = sum_known(sum->bytes_sent, part.bytes_sent);
    sum->bytes_received = sum_known(sum->bytes_received, part.bytes_received);
}
