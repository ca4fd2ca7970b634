/* Writing the agent's facts. */
#include "agents/mpi/mpi.h"

#define UNSEEN_CHANNELS 32
/* Readers keep the other side's messages until they hear of these. */
#define MAX_UNSEEN 4096

struct function mpi_facts[MPI_FACT_KINDS];
unsigned facts_unseen;

static struct {
    struct channel {
        struct envelope envelope;
        uint64_t sent, received;
    } channels[UNSEEN_CHANNELS];
    unsigned messages;
    int lock;
} unseen;

static const char *prototype_of(enum mpi_fact_kind kind)
{
    switch (kind) {
#define CASE(kind, name, ...) \
    case FACT_##kind: \
        return "void " #name "(text function, " #__VA_ARGS__ ")";
        MPI_FACTS(CASE)
    default:
        return "";
    }
}

uint32_t fact_name(struct mpi_function *function)
{
    uint64_t known = __atomic_load_n(&function->name_blob, __ATOMIC_RELAXED);
    if (!LIKELY(known && known >> 32 == calltap_recorder.epoch)) {
        known = calltap_blob(function->at.name.data, function->at.name.size);
        known |= (uint64_t)calltap_recorder.epoch << 32;
        __atomic_store_n(&function->name_blob, known, __ATOMIC_RELAXED);
    }
    return (uint32_t)known;
}

void fact_record(enum mpi_fact_kind kind, const struct call *call, const uint64_t *values)
{
    if (!LIKELY(__atomic_load_n(&mpi_facts[kind].prototype, __ATOMIC_ACQUIRE))) {
        mpi_facts[kind].fact = true;
        calltap_describe(&mpi_facts[kind], &mpi_agent, prototype_of(kind));
    }
    calltap_fact(&mpi_facts[kind], call->mode == CALL_IGNORED ? NULL : call, values);
}

static void record_unseen(const struct mpi_call *call)
{
    for (const struct channel *channel = unseen.channels; channel < unseen.channels + facts_unseen;
         channel++)
        RECORD_FACT(FACT_UNSEEN, call, channel->envelope.communicator,
                    (uint64_t)(channel->envelope.peer + 1), (uint32_t)channel->envelope.tag,
                    channel->sent, channel->received);
    unseen.messages = 0;
    __atomic_store_n(&facts_unseen, 0, __ATOMIC_RELAXED);
}

void facts_catch_up(const struct mpi_call *call)
{
    if (LIKELY(!__atomic_load_n(&facts_unseen, __ATOMIC_RELAXED)))
        return;
    calltap_lock(&unseen.lock);
    record_unseen(call);
    calltap_unlock(&unseen.lock);
}

void fact_of_message(enum mpi_fact_kind kind, const struct mpi_call *call,
                     const struct envelope *envelope, uint32_t request)
{
    facts_catch_up(call);
    RECORD_FACT(kind, call, ENVELOPE_FIELDS(envelope), request);
}

static bool is_same_channel(const struct envelope *a, const struct envelope *b)
{
    return a->communicator == b->communicator && a->peer == b->peer && a->tag == b->tag;
}

void fact_of_unseen(const struct mpi_call *call, const struct envelope *envelope, bool sent)
{
    calltap_lock(&unseen.lock);
    if (facts_unseen == UNSEEN_CHANNELS || unseen.messages == MAX_UNSEEN)
        record_unseen(call);
    struct channel *channel = unseen.channels, *end = channel + facts_unseen;
    while (channel < end && !is_same_channel(&channel->envelope, envelope))
        channel++;
    if (channel == end) {
        *channel = (struct channel){.envelope = *envelope};
        __atomic_store_n(&facts_unseen, facts_unseen + 1, __ATOMIC_RELAXED);
    }
    ++*(sent ? &channel->sent : &channel->received);
    unseen.messages++;
    calltap_unlock(&unseen.lock);
}
