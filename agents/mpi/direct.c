/*
 * Blocking sends and receives. From one's return to the next one's start another rank is usually
 * waiting, so the ordinary case is recorded here with as little as can be in between. A receive's
 * records are drafted before it is made, and a send's after. They are the same as those of calls.c,
 * which takes over wherever anything is unusual.
 */
#include "agents/mpi/mpi.h"
#include "preload/hiding.h"

/* All these functions have the same parameters, and a receive has a status too. */
enum { BUFFER, COUNT, TYPE, PEER, TAG, COMM, STATUS };

/* Of the message's fact. Its function and communicator come first, and are known beforehand. */
#define FIELDS 6
#define FIELDS_DRAFTED 2

bool direct_will_do(const struct mpi_parameters *at)
{
    bool sends = at->kind == SEND && at->dest == PEER && at->source < 0;
    bool receives = at->kind == RECEIVE && at->source == PEER && at->status == STATUS;
    return at->matters && at->comm == COMM && at->request < 0 && (sends || receives);
}

/* The records of a call and of its message, as far as they are written but not yet published. */
struct draft {
    uint64_t published; /* the buffer's, when it was begun */
    uint8_t *start, *end;
    uint64_t call[STATUS + 1], fact[FIELDS];
};

ALWAYS_INLINE bool has_room(const struct slot *slot, uint64_t published)
{
    return LIKELY(!(((uint32_t)published + slot->headroom) & HEADROOM_SPENT));
}

/* Unlike record_put_values, it leaves `previous` as it is. */
ALWAYS_INLINE uint8_t *put_differences(uint8_t *at, const uint64_t *previous,
                                       const uint64_t *values, unsigned from, unsigned until)
{
#pragma GCC unroll 8
    for (unsigned i = from; i < until; i++)
        at = varint_put(at, zigzag(values[i] - previous[i]));
    return at;
}

/* Writes all that the call's outcome cannot change. Room for any one record is room for both. */
ALWAYS_INLINE void draft_begin(struct draft *draft, struct slot *slot, uintptr_t stack,
                               uint32_t site, uint32_t fact_site, unsigned count)
{
    guard_set(stack);
    draft->published = slot->live.buffer.published;
    draft->start = draft->end = NULL;
    if (LIKELY(slot == own_slot()) && has_room(slot, draft->published)) {
        uint8_t *at = draft->start = (uint8_t *)slot + LIVE_DATA_OFFSET +
                                     slot->live.buffer.times_capacity +
                                     published_body(draft->published);
        at = put_differences(varint_put(at, site << 1), slot->history.values[0], draft->call, 0,
                             count);
        at = varint_put(varint_put(at, fact_site << 1 | 1), RECORD_SAME_TIME);
        draft->end = put_differences(at, slot->history.values[1], draft->fact, 0, FIELDS_DRAFTED);
    }
    guard_set(0);
}

/* False, with nothing done, if the thread has recorded anything since the draft was begun. */
ALWAYS_INLINE bool draft_publish(const struct draft *draft, struct slot *slot, uintptr_t stack,
                                 uint64_t start, uint64_t end, unsigned count)
{
    struct live_buffer *buffer = &slot->live.buffer;
    guard_set(stack);
    bool holds =
        LIKELY(draft->end) && LIKELY(slot == own_slot()) &&
        LIKELY(buffer->published == draft->published) && has_room(slot, draft->published) &&
        LIKELY(slot->live.depth == 1) && LIKELY(slot->live.frames[0].start == start) &&
        LIKELY((int64_t)(start - buffer->latest) >= 0) && LIKELY(end - start < SLOW_TICKS) &&
        LIKELY(!__atomic_load_n(&facts_unseen, __ATOMIC_RELAXED));
    if (holds) {
        uint8_t *times = (uint8_t *)slot + LIVE_DATA_OFFSET + published_times(draft->published);
        uint8_t *times_end = record_put_times(times, start - buffer->latest, end - start);
        uint8_t *body_end = put_differences(draft->end, slot->history.values[1], draft->fact,
                                            FIELDS_DRAFTED, FIELDS);
        memcpy(slot->history.values[0], draft->call, count * sizeof *draft->call);
        for (unsigned i = 0; i < FIELDS; i++)
            slot->history.values[1][i] = draft->fact[i];
        slot->history.start = start;
        slot->live.depth = 0;
        buffer->categories |= CATEGORY_MPI;
        buffer->latest = end;
        __atomic_store_n(&buffer->published,
                         draft->published + published_pack(0, (uint32_t)(times_end - times),
                                                           (uint32_t)(body_end - draft->start)),
                         __ATOMIC_RELEASE);
    }
    guard_set(0);
    return holds;
}

ALWAYS_INLINE void describe(struct draft *draft, struct envelope envelope)
{
    const uint64_t fields[] = {ENVELOPE_FIELDS(&envelope), 0};
    for (unsigned i = 1; i < FIELDS; i++)
        draft->fact[i] = fields[i - 1];
}

ALWAYS_INLINE word trace(struct mpi_function *entry, struct function *function, word *arguments,
                         struct origin origin, bool receives)
{
    const unsigned count = receives ? STATUS + 1 : STATUS;
    const struct site *site = ordinary_site(function, origin.address);
    const struct site *fact_site =
        ordinary_site(&mpi_facts[receives ? FACT_RECEIVED : FACT_SENT], origin.address);
    word comm = mpi_handle(arguments[COMM]), type = mpi_handle(arguments[TYPE]);
    struct communicator *communicator = site && fact_site ? communicator_find(comm) : NULL;
    if (!LIKELY(communicator) || (int)arguments[PEER] == mpi_abi.proc_null)
        return mpi_trace(entry, function, arguments, origin);

    struct slot *slot = calltap_thread.slot;
    struct envelope envelope = {communicator->id,
                                communicator_world_rank(communicator, (int)arguments[PEER]),
                                mpi_tag(arguments[TAG]), UNKNOWN_BYTES};
    struct draft draft;
    word own_status[MAX_STATUS_SIZE / sizeof(word)];
    for (unsigned i = 0; i < count; i++)
        draft.call[i] = i == TYPE ? type : i == COMM ? comm : arguments[i];
    if (receives) {
        if (arguments[STATUS] == mpi_abi.ignored_status)
            arguments[STATUS] = (word)memset(own_status, 0, sizeof own_status);
        draft.fact[0] = fact_name(entry);
        describe(&draft, envelope);
        draft_begin(&draft, slot, origin.stack, site->id, fact_site->id, count);
    }
    uint64_t start =
        frame_open(slot, 0, site->id, site->module + 1U, origin, draft.call, count, false);
    if (envelope.peer != NO_RANK)
        slot->live.frames[0].waits_for = (uint64_t)(receives ? WAIT_RECEIVE_FROM : WAIT_SEND_TO)
                                             << WAIT_KIND_SHIFT |
                                         (uint64_t)envelope.peer;

    uintptr_t outer = hiding_begin(origin, true);
    word returned = invoke(function->real, arguments, count);
    hiding_end(outer);

    uint64_t end = recorder_now();
    if (LIKELY((int)returned == 0)) {
        if (receives) {
            struct mpi_status status = mpi_status_at(arguments[STATUS], 0);
            describe(&draft, messages_arrival(envelope, communicator, &status));
        } else {
            struct own_work work = own_work_begin(false);
            envelope.bytes = mpi_bytes(
                entry->at.large_count ? arguments[COUNT] : (uint32_t)arguments[COUNT], type);
            own_work_end(work);
            draft.fact[0] = fact_name(entry);
            describe(&draft, envelope);
            draft_begin(&draft, slot, origin.stack, site->id, fact_site->id, count);
        }
        if (draft_publish(&draft, slot, origin.stack, start, end, count))
            return returned;
    }
    struct mpi_call call = {
        {function, origin, slot, start, .site = site->id, .mode = CALL_RECORDED},
        entry,
        &entry->at,
        arguments,
        comm,
        .communicator = communicator};
    mpi_leave(&call, draft.call, returned, true);
    return returned;
}

word direct_send(struct mpi_function *entry, struct function *function, word *arguments,
                 struct origin origin)
{
    return trace(entry, function, arguments, origin, false);
}

word direct_receive(struct mpi_function *entry, struct function *function, word *arguments,
                    struct origin origin)
{
    return trace(entry, function, arguments, origin, true);
}
