/* The calls that leave recorder.h's path: nested, filtered, interrupting, or with no room. */
#include "preload/runtime.h"

#include <signal.h>

#define MAX_POLL_TIME (UINT32_MAX / 2)

static bool on_signal_stack(void)
{
    stack_t stack;
    return sigaltstack(NULL, &stack) == 0 && (stack.ss_flags & SS_ONSTACK);
}

/* Whether the call whose stack pointer was `earlier` has been left without returning. */
static bool is_unwound(uintptr_t earlier, uintptr_t stack)
{
    return earlier <= stack && !on_signal_stack();
}

/* ---- Tallies ---- */

static void raise_to(uint64_t *highest, uint64_t value)
{
    uint64_t old = *highest;
    while (old < value && !__atomic_compare_exchange_n(highest, &old, value, true, __ATOMIC_RELAXED,
                                                       __ATOMIC_RELAXED))
        continue;
}

static void add(uint64_t *sum, uint64_t value, bool shared)
{
    if (shared)
        __atomic_fetch_add(sum, value, __ATOMIC_RELEASE);
    else
        __atomic_store_n(sum, *sum + value, __ATOMIC_RELEASE);
}

static void count_omission(struct slot *slot, enum omission why)
{
    if (process.live) {
        add(&(slot ? slot->live.omitted : process.live->omitted)[why], 1, !slot);
    } else if (process.unfiled) {
        add(&process.unfiled->calls, 1, true);
    } else {
        add(&process.unwritten_calls, 1, true);
        add(&runtime.control->unwritten_calls, 1, true);
    }
}

void calltap_note_once(uint32_t *noted_in, const char *text)
{
    uint32_t pid = (uint32_t)process.birth.pid;
    if (__atomic_load_n(noted_in, __ATOMIC_RELAXED) != pid &&
        __atomic_exchange_n(noted_in, pid, __ATOMIC_RELAXED) != pid)
        calltap_note(text);
}

/* Without a slot, the process's own tallies take the call. */
static void tally(struct slot *slot, const struct record *record, enum omission why)
{
    uint32_t function = process.site_functions[record->site];
    bool shared = !slot || function >= LIVE_THREAD_TALLIES;
    struct tally *sums = shared ? (struct tally *)((uint8_t *)process.live + LIVE_TALLIES_OFFSET)
                                : slot->live.tallies;
    sums += function;
    if (!(record->flags & RECORD_UNWOUND)) {
        uint64_t duration = record->end > record->start ? record->end - record->start : 0;
        raise_to(&sums->shortest_inverted, ~duration);
        raise_to(&sums->longest, duration);
        add(&sums->total, duration, shared);
    }
    if (record->flags & RECORD_FAILED)
        add(&sums->errors, 1, shared);
    add(&sums->count, 1, shared);
    count_omission(slot, why);
}

/* ---- Storing. The guard is set. ---- */

static bool extend_polls(struct slot *slot, const struct record *record)
{
    struct live_buffer *buffer = &slot->live.buffer;
    struct poll_run *run = slot->polls;
    uint64_t span = record->end - slot->history.start;
    if (!run || span > MAX_POLL_TIME || record->start < buffer->latest ||
        record->end < record->start || run->count == UINT32_MAX)
        return false;
    uint32_t duration = (uint32_t)(record->end - record->start);
    buffer->latest = record->end;
    run->span = (uint32_t)span;
    run->total += duration;
    run->shortest = duration < run->shortest ? duration : run->shortest;
    run->longest = duration > run->longest ? duration : run->longest;
    SIGNAL_FENCE();
    run->count++;
    return true;
}

/* Returns OMISSION_COUNT, or why the record is not stored. */
static enum omission store(struct slot *slot, struct record *record, uint32_t category)
{
    struct live_buffer *buffer = &slot->live.buffer;
    bool poll = record->flags & RECORD_POLLS;
    /* A first poll is a plain record. The second starts a run, which the others join. */
    bool repeats = poll && slot->polls_site == record->site &&
                   slot->polls_published == buffer->published &&
                   record->end - record->start <= MAX_POLL_TIME;
    if (repeats && extend_polls(slot, record))
        return OMISSION_COUNT;
    if (!repeats)
        record->flags &= ~(uint32_t)RECORD_POLLS;
    enum omission why = slot_make_room(slot);
    if (why != OMISSION_COUNT)
        return why;
    buffer->categories |= category;
    uint8_t *end =
        record_append(buffer, (uint8_t *)slot + LIVE_DATA_OFFSET, &slot->history, record);
    if (poll) {
        slot->polls = repeats ? (struct poll_run *)end - 1 : NULL;
        slot->polls_site = record->site;
        slot->polls_published = buffer->published;
    }
    return OMISSION_COUNT;
}

static void store_call(struct slot *slot, struct record *record, uint32_t category, bool kept)
{
    enum omission why = !kept && record->end - record->start < process.threshold
                            ? OMITTED_THRESHOLD
                            : store(slot, record, category);
    if (why != OMISSION_COUNT)
        tally(slot, record, why);
}

static void drop_frame(struct slot *slot)
{
    uint32_t depth = --slot->live.depth;
    struct live_frame *frame = &slot->live.frames[depth];
    calltap_thread.driver_stack = 0;
    if (!frame->site)
        return;
    const struct function *function = process.functions[process.site_functions[frame->site]];
    for (uint32_t outs = function->narrow_outs | function->wide_outs; outs; outs &= outs - 1)
        frame->values[__builtin_ctz(outs)] = 0;
    store_call(slot,
               &(struct record){.site = frame->site,
                                .flags = RECORD_UNWOUND,
                                .depth = depth,
                                .start = frame->start,
                                .end = frame->start,
                                .values = frame->values,
                                .count = function->count},
               function->category, true);
}

void calls_drop_unwound(struct slot *slot, uintptr_t stack)
{
    while (slot->live.depth > 0 && is_unwound(slot->live.frames[slot->live.depth - 1].stack, stack))
        drop_frame(slot);
}

/* ---- Entering ---- */

static bool holds(const struct module *module, uintptr_t address)
{
    return address - module->start < module->end - module->start;
}

/*
 * Whether a library makes this call inside one of its traced functions. A callback is the program's
 * own code: it is in the executable, or in the module that made the outer call.
 */
static bool is_inner(const struct slot *slot, uintptr_t address)
{
    uint32_t hides = 0;
    for (uint32_t depth = slot ? slot->live.depth : 0; depth > 0 && !hides; depth--)
        hides = slot->live.frames[depth - 1].hides;
    return hides && !holds(&process.program, address) &&
           !holds(&process.modules[hides - 1], address);
}

/* Decides how the call is recorded. Returns its site when it needs a frame, and else NULL. */
static const struct site *classify(struct call *call)
{
    uintptr_t guard = calltap_thread.guard, address = call->origin.address;
    call->inner =
        guard == GUARD_RUNTIME || (calltap_thread.own_work && !holds(&process.program, address));
    if (call->inner || !process_start())
        return NULL;
    /* A handler that left by longjmp has left the guard set. */
    bool interrupting = guard && !is_unwound(guard, call->origin.stack);
    struct slot *slot = own_slot();
    if (!interrupting) {
        guard_set(call->origin.stack);
        /* Its record was not published, but the next one's differences would count from it. */
        if (slot && guard)
            slot_seal(slot);
        if (slot)
            calls_drop_unwound(slot, call->origin.stack);
        guard_set(0);
    }
    call->inner = is_inner(slot, address);
    if ((call->inner && !runtime.settings.nested && !call->function->never_hidden) ||
        !agent_is_chosen(call->function->agent, &runtime.settings) || !calltap_is_recording())
        return NULL;

    const struct site *site = process_attach() ? site_find(call->function, address) : NULL;
    if (!site) {
        count_omission(NULL, OMITTED_UNCOUNTED);
        return NULL;
    }
    if (!site->id && !call->function->opaque)
        return NULL;
    call->site = runtime.settings.stacks ? stack_site(site, call->origin) : site->id;
    call->slot = interrupting ? NULL : thread_slot();
    if (!call->slot) {
        call->mode = site->id ? CALL_TALLIED : CALL_IGNORED;
        return NULL;
    }
    call->mode = site->id ? CALL_RECORDED : CALL_HIDING;
    call->depth = call->slot->live.depth;
    return site;
}

void calltap_enter(struct call *call, struct function *function, struct origin origin,
                   const word *arguments, uint64_t *values)
{
    const struct site *site = ordinary_site(function, origin.address);
    *call = (struct call){.function = function, .origin = origin};
    if (LIKELY(site)) {
        call->slot = calltap_thread.slot;
        call->site = site->id;
        call->mode = CALL_RECORDED;
    } else {
        site = classify(call);
    }
    if (call_is_counted(call))
        values_before_call(function, arguments, values);
    if (site && call->depth < LIVE_FRAMES)
        call->start = frame_open(call->slot, call->depth, call->site,
                                 function->opaque ? site->module + 1U : 0, origin.stack, values,
                                 call->site ? function->count : 0, false);
    else if (call->mode != CALL_IGNORED)
        call->start = recorder_now();
}

void calltap_waits_for(const struct call *call, enum wait_kind kind, uint64_t object)
{
    if (call->mode == CALL_RECORDED && call->depth < LIVE_FRAMES)
        call->slot->live.frames[call->depth].waits_for = (uint64_t)kind << WAIT_KIND_SHIFT | object;
}

/* ---- Leaving ---- */

/* False when the frame is gone: a switch of stacks had it taken for unwound, and recorded. */
static bool close_frame(const struct call *call)
{
    struct live_thread *live = &call->slot->live;
    if (call->depth >= LIVE_FRAMES)
        return true;
    if (live->depth <= call->depth || live->frames[call->depth].start != call->start)
        return false;
    while (live->depth > call->depth + 1)
        drop_frame(call->slot);
    live->depth = call->depth;
    return true;
}

static void leave_unusual(struct call *call, const uint64_t *values, uint64_t result,
                          uint32_t flags)
{
    struct record record = {.site = call->site,
                            .flags = flags | (call->inner ? RECORD_INNER : 0),
                            .depth = call->depth,
                            .start = call->start,
                            .end = call->end,
                            .result = result,
                            .values = values,
                            .count = call->function->count};
    if (call->mode == CALL_TALLIED) {
        if (process.live)
            tally(NULL, &record, calltap_thread.guard ? OMITTED_SIGNAL : OMITTED_WRITE);
    } else if (call->slot != own_slot()) {
        /* It returns in a forked child too, but it is the parent's call. */
        call->mode = CALL_IGNORED;
    } else {
        guard_set(call->origin.stack);
        if (close_frame(call) && call->mode == CALL_RECORDED)
            store_call(call->slot, &record, call->function->category, call->kept);
        guard_set(0);
    }
}

void calltap_leave(struct call *call, const word *arguments, uint64_t *values, uint64_t result,
                   uint32_t flags)
{
    const struct function *function = call->function;
    if (call->mode == CALL_IGNORED)
        return;
    call->end = recorder_now();
    uint32_t outs = call->mode == CALL_RECORDED ? function->narrow_outs | function->wide_outs : 0;
    if (outs)
        values_after_call(function, arguments, values, flags & RECORD_FAILED);
    if (!(flags | result | call->depth) && call->mode == CALL_RECORDED &&
        call->slot == own_slot() && call->slot->live.frames[0].start == call->start) {
        for (; outs; outs &= outs - 1)
            call->slot->live.frames[0].values[__builtin_ctz(outs)] = values[__builtin_ctz(outs)];
        if (LIKELY(
                frame_store(call->origin.stack, call->end, function->category, function->count))) {
            call->slot->history.start = call->start;
            return;
        }
    }
    leave_unusual(call, values, result, flags);
}

void calltap_leave_frame(struct function *function, uintptr_t stack, uint64_t end, uint64_t result,
                         uint32_t flags, uint64_t last_value)
{
    struct slot *slot = own_slot();
    if (!slot || slot->live.depth == 0 || slot->live.frames[0].stack != stack)
        return;
    struct live_frame frame = slot->live.frames[0];
    struct call call = {function,   {0, stack},           slot, frame.start, end,
                        frame.site, .mode = CALL_RECORDED};
    if (last_value)
        frame.values[function->count - 1] = last_value;
    leave_unusual(&call, frame.values, result, flags);
}

bool calltap_begin_span(struct call *call, struct function *function, struct origin origin)
{
    *call = (struct call){.function = function, .origin = origin};
    classify(call);
    call->start = call->end = recorder_now();
    return call_is_counted(call);
}

void calltap_end_span(const struct call *call, const uint64_t *values)
{
    struct record record = {.site = call->site,
                            .start = call->start,
                            .end = call->end,
                            .values = values,
                            .count = call->function->count};
    if (call->mode == CALL_TALLIED || calltap_thread.guard) {
        tally(NULL, &record, calltap_thread.guard ? OMITTED_SIGNAL : OMITTED_WRITE);
        return;
    }
    guard_set((uintptr_t)&record);
    store_call(call->slot, &record, call->function->category, true);
    guard_set(0);
}

void calltap_fact(struct function *fact, const struct call *call, const uint64_t *values)
{
    if (!process_start())
        return;
    const struct site *site = calltap_thread.guard || !process_attach()
                                  ? NULL
                                  : site_find(fact, call ? call->origin.address : NO_ADDRESS);
    struct slot *slot = site ? thread_slot() : NULL;
    if (!slot) {
        count_omission(NULL, OMITTED_FACT);
        return;
    }
    struct record record = {.site = site->id, .fact = true, .values = values, .count = fact->count};
    record.end = call ? call->end : recorder_now();
    record.start = call ? call->start : record.end;
    guard_set((uintptr_t)&record);
    if (store(slot, &record, fact->category) != OMISSION_COUNT)
        count_omission(slot, OMITTED_FACT);
    guard_set(0);
}
