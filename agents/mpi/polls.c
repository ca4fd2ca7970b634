/*
 * Fruitless polls. Programs make millions a second, often from a few sites in turn, and reading the
 * clock twice takes as long as one of them. So each site has one record, which is updated in place,
 * and while polls come rapidly only a sample of them is timed.
 */
#include "agents/mpi/polls.h"

#define POLLING_THREADS 64 /* later ones record their polls as they do any call */
#define BATCH 251          /* polls between samples; a prime, so that each site gets its turn */
#define MAX_RUN_TIME (UINT32_MAX / 4)

/* Polls are rapid when they come within about a microsecond of each other. */
#define RAPID_TICKS (3000 >> TSC_SHIFT)

bool polls_hide_nothing AT_START;
__thread struct polling *mpi_polling;
static struct polling threads[POLLING_THREADS];

ALWAYS_INLINE struct polling *polling_of(const struct slot *slot)
{
    return LIKELY(slot) && LIKELY(slot->index < POLLING_THREADS) ? &threads[slot->index] : NULL;
}

void polls_before_leave(const struct call *call)
{
    struct slot *slot = call->slot;
    struct polling *polling =
        call->mode == CALL_RECORDED && slot == own_slot() ? polling_of(slot) : NULL;
    if (!polling || call->depth > 0 || polls_hide_nothing)
        return;
    guard_set(call->origin.stack);
    bool follows_poll = polling_is_open(polling, slot);
    if (!follows_poll || polling->sites[POLLING_SITES - 1].address)
        memset(polling->sites, 0, sizeof polling->sites);
    /* The recorder takes it for the second poll from its site, and so begins a run. */
    if (follows_poll || polling->streak >= BATCH) {
        slot->polls = NULL;
        slot->polls_site = call->site;
        slot->polls_published = slot->live.buffer.published;
    }
    polling->published = slot->live.buffer.published;
    guard_set(0);
}

void polls_after_leave(const struct call *call)
{
    struct slot *slot = call->slot;
    struct polling *polling =
        call->mode == CALL_RECORDED && slot == own_slot() ? polling_of(slot) : NULL;
    if (!polling || call->depth > 0 || polls_hide_nothing)
        return;
    guard_set(call->origin.stack);
    uint64_t published = slot->live.buffer.published;
    bool stored = slot->polls_published == published && published != polling->published;
    if (!stored || published_sequence(published) != published_sequence(polling->published))
        memset(polling->sites, 0, sizeof polling->sites);
    struct polled *site = polling->sites;
    while (site->address)
        site++;
    if (stored && slot->polls)
        *site =
            (struct polled){call->origin.address, call->function, slot->polls, slot->polls->total};
    /* The first poll after other work is slow, and would be a poor sample. */
    mpi_polling = polling;
    polling->untimed = 0;
    polling->since = 0;
    polling->timed_end = call->end;
    polling->published = published;
    polling->epoch = stored ? calltap_recorder.epoch : 0;
    guard_set(0);
}

/* The last run's span covers them all, since the times of later records count from its end. */
static void add_timed(struct polling *polling, struct slot *slot, struct polled *site,
                      uint64_t start, uint64_t end)
{
    struct poll_run *run = site->run;
    uint32_t duration = (uint32_t)(end - start);
    uint64_t period = (end - polling->timed_end) / (polling->since + 1);
    slot->polls->span = (uint32_t)(end - slot->history.start);
    slot->live.buffer.latest = polling->timed_end = end;
    run->total += duration;
    run->shortest = duration < run->shortest ? duration : run->shortest;
    run->longest = duration > run->longest ? duration : run->longest;
    SIGNAL_FENCE();
    run->count++;
    site->typical = duration;
    /* The polls of a batch cannot have taken longer than the batch. */
    for (site = polling->sites; site < polling->sites + POLLING_SITES; site++)
        site->typical = site->typical < period ? site->typical : (uint32_t)period;
    polling->streak = period >= RAPID_TICKS && (polling->since || polling->streak < BATCH)
                          ? 0
                          : polling->streak + (polling->streak < BATCH);
    /* A poll that moves much data takes long, and must not be missed. */
    polling->untimed = polling->since = polling->streak == BATCH && period < RAPID_TICKS &&
                                                calltap_recorder.uses_tsc &&
                                                !__atomic_load_n(&requests_heavy, __ATOMIC_RELAXED)
                                            ? BATCH - 1
                                            : 0;
}

ALWAYS_INLINE struct polled *open_site(struct polling *polling, const struct slot *slot,
                                       const struct function *function, uintptr_t address)
{
    if (!polling || !polling_is_open(polling, slot) ||
        !LIKELY(
            !((calltap_thread.own_work | slot->live.depth | calltap_recorder.control->restricted) |
              calltap_thread.guard)))
        return NULL;
    return polling_site(polling, function, address);
}

/* Of a poll that was not timed, and has just returned. */
static uint64_t guess_start(uint32_t typical)
{
    const struct slot *slot = own_slot();
    uint64_t start = recorder_now() - typical;
    return slot && start < slot->live.buffer.latest ? slot->live.buffer.latest : start;
}

word mpi_poll(struct mpi_function *entry, struct function *function, word *arguments,
              struct origin origin)
{
    struct slot *slot = own_slot();
    struct polling *polling = polling_of(slot);
    struct polled *site = open_site(polling, slot, function, origin.address);
    if (!site || !LIKELY(entry->at.matters))
        return mpi_trace(entry, function, arguments, origin);

    struct mpi_call call;
    call.function = entry;
    call.at = &entry->at;
    call.arguments = arguments;
    completions_save(&call);
    uint64_t start = LIKELY(polling->untimed) ? 0 : recorder_now();
    calltap_thread.own_work = origin.stack;
    word returned = invoke(function->real, arguments, 6);
    calltap_thread.own_work = 0;
    uint64_t end = start ? recorder_now() : 0;

    guard_set(origin.stack);
    bool joins = LIKELY(!(int)returned) && LIKELY(*(const int *)arguments[entry->at.found] == 0) &&
                 LIKELY(slot == own_slot()) && polling_is_open(polling, slot);
    if (LIKELY(joins && !start)) {
        polling_add_untimed(polling, site);
    } else if (joins && end >= start && start >= slot->live.buffer.latest &&
               end - slot->history.start < MAX_RUN_TIME && site->run->total < MAX_RUN_TIME) {
        add_timed(polling, slot, site, start, end);
    } else {
        guard_set(0);
        polling->epoch = 0;
        return mpi_record_poll(&call, function, origin, returned,
                               start ? start : guess_start(site->typical));
    }
    guard_set(0);
    completions_release(&call);
    return returned;
}

word poll_record_quick(struct mpi_function *entry, struct function *function, word *arguments,
                       struct origin origin, const struct quick_poll *poll)
{
    struct mpi_call call = {.function = entry, .at = &entry->at, .arguments = arguments};
    call.saved.handles = &poll->request;
    call.saved.count = entry->at.requests >= 0;
    call.saved.serial = poll->serial;
    call.saved.has_statuses = poll->has_status;
    if (mpi_polling)
        mpi_polling->epoch = 0;
    return mpi_record_poll(&call, function, origin, poll->returned, guess_start(poll->typical));
}
