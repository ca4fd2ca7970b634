/* The calls that leave recorder.h's path: nested, filtered, interrupting, or with no room. */
#include "preload/frames.h"

#define MAX_POLL_TIME (UINT32_MAX / 2)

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

void calltap_count_dropped(enum omission why)
{
    if (process_start())
        count_omission(NULL, why);
}

bool calltap_is_first(uint32_t *last_process)
{
    uint32_t pid = (uint32_t)process.birth.pid;
    return __atomic_load_n(last_process, __ATOMIC_RELAXED) != pid &&
           __atomic_exchange_n(last_process, pid, __ATOMIC_RELAXED) != pid;
}

void calltap_holds_too_many(void)
{
    NOTE_ONCE("a thread held over 32 locks at once; `pending` cannot name it as the holder of the "
              "others");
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

void record_unwound(struct slot *slot, const struct live_frame *frame, uint32_t depth)
{
    const struct function *function = frame_function(frame);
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

/* ---- Entering ---- */

static bool holds(const struct module *module, uintptr_t address)
{
    return code_address(address) - module->start < module->end - module->start;
}

/*
 * Whether a library makes this call inside one of its traced functions. The executable, and the
 * module that made the outer call, are the program's however they were reached.
 */
static bool is_inner(const struct slot *slot, uintptr_t address)
{
    uint32_t depth = slot ? slot->live.depth : 0, hides = 0;
    while (depth > 0 && !hides)
        hides = slot->live.frames[--depth].hides;
    if (!hides || hides == HIDES_NO_MORE || holds(&process.program, address) ||
        holds(&process.modules[hides - 1], address))
        return false;
    const struct function *outer = frame_function(&slot->live.frames[depth]);
    return !outer || !outer->agent->is_library_code ||
           outer->agent->is_library_code(code_address(address));
}

/* Forgets what a longjmp, an exception or a switch of stacks has left. False inside a record. */
static bool catch_up(struct slot *slot, uintptr_t stack)
{
    uintptr_t guard = calltap_thread.guard;
    if (guard && !stack_has_left(guard, stack))
        return false;
    if (slot) {
        guard_set(stack);
        /* Its record was not published, but the next one's differences would count from it. */
        if (guard)
            slot_seal(slot);
        if (slot->live.depth)
            frames_before_call(slot, stack);
    }
    guard_set(0);
    return true;
}

static bool is_own_work(struct origin origin)
{
    if (calltap_thread.own_work && stack_has_left(calltap_thread.own_work, origin.stack))
        calltap_thread.own_work = 0;
    return calltap_thread.own_work && !holds(&process.program, origin.address);
}

bool calltap_is_hidden(struct origin origin)
{
    return calltap_thread.guard || is_own_work(origin) ||
           is_drivers_own(code_address(origin.address)) || !catch_up(own_slot(), origin.stack) ||
           is_inner(own_slot(), origin.address);
}

/* Decides how the call is recorded. Returns its site when it needs a frame, and else NULL. */
static const struct site *classify(struct call *call)
{
    const struct origin origin = call->origin;
    call->inner = calltap_thread.guard == GUARD_RUNTIME || is_own_work(origin);
    if (call->inner || !process_start())
        return NULL;
    /* A site is the instruction before a return address. */
    if (code_address(origin.address) == callback_return_address)
        call->origin.address = callback_that_jumped(origin.stack) + 1;
    uintptr_t address = call->origin.address;
    struct slot *slot = own_slot();
    bool interrupting = !catch_up(slot, origin.stack);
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
    call->site = runtime.settings.stacks       ? stack_site(site, origin)
                 : site->function & IN_WRAPPER ? near_stack_site(site, origin)
                                               : site->id;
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
    if (site && call->depth < LIVE_FRAMES) {
        /* The agent may have moved the site away from the real return address. */
        if (RETURN_ADDRESS_IS_ON_STACK)
            origin.address = ((const uintptr_t *)origin.stack)[-1];
        call->start = frame_open(call->slot, call->depth, call->site,
                                 function->opaque ? site->module + 1U : 0, origin, values,
                                 call->site ? function->count : 0, false);
    } else if (call->mode != CALL_IGNORED) {
        if (site)
            NOTE_ONCE("its calls were nested over 8 deep; the deeper ones are in the trace only if "
                      "they returned");
        call->start = recorder_now();
    }
}

void calltap_expect_wait(struct call *call)
{
    if (call->mode == CALL_RECORDED && !runtime.settings.stacks)
        call->stack_site =
            (uint16_t)spare_stack_site(call->function, call->origin, call->site, recorder_now());
}

void calltap_waits_for(const struct call *call, enum wait_kind kind, uint64_t object)
{
    if (call->mode == CALL_RECORDED && call->depth < LIVE_FRAMES)
        call->slot->live.frames[call->depth].waits_for = (uint64_t)kind << WAIT_KIND_SHIFT | object;
}

/* ---- Leaving ---- */

/* With -g, a call's own site has its stack. */
static bool may_need_stack(const struct record *record)
{
    return !LIKELY(record->end - record->start < SLOW_TICKS) && !runtime.settings.stacks;
}

/* In the slot of the thread that the call has returned on, which is the result. The guard is set.
 */
static struct slot *store_returned(const struct function *function, struct record *record,
                                   bool kept)
{
    struct slot *slot = own_slot() ? own_slot() : thread_slot();
    if (slot)
        store_call(slot, record, function->category, kept);
    else
        tally(NULL, record, OMITTED_WRITE);
    return slot;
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
    } else if (call->slot->epoch != calltap_recorder.epoch) {
        /* It returns in a forked child too, but it is the parent's call. */
        call->mode = CALL_IGNORED;
    } else {
        if (call->mode == CALL_RECORDED && may_need_stack(&record))
            record.stack_site =
                slow_stack_site(call->function, call->origin, &record, call->stack_site);
        guard_set(call->origin.stack);
        if (frames_close(own_slot(), call) && call->mode == CALL_RECORDED &&
            !(call->slot = store_returned(call->function, &record, call->kept)))
            call->mode = CALL_TALLIED;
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
        if (LIKELY(frame_store(call->origin.stack, call->end, function->category, function->count,
                               0))) {
            call->slot->history.start = call->start;
            return;
        }
    }
    leave_unusual(call, values, result, flags);
}

static void fill_from_frame(struct record *record, struct function *function,
                            const struct live_frame *frame)
{
    record->site = frame->site;
    record->start = frame->start;
    if (RETURN_ADDRESS_IS_ON_STACK && may_need_stack(record))
        record->stack_site = slow_stack_site(
            function, (struct origin){((const uintptr_t *)frame->stack)[-1], frame->stack}, record,
            0);
}

void calltap_leave_frame(struct function *function, uintptr_t stack, uint64_t end, uint64_t result,
                         uint32_t flags, uint64_t last_value)
{
    struct live_frame frame;
    if (!calltap_recorder.epoch)
        return;
    struct record record = {.flags = flags,
                            .end = end,
                            .result = result,
                            .values = frame.values,
                            .count = function->count};
    guard_set(stack);
    /* The call stays pending while its stack is taken, since the process may end meanwhile. */
    const struct live_frame *own = frames_find_own(own_slot(), function, stack);
    if (own)
        fill_from_frame(&record, function, own);
    if (frames_close_by_stack(own_slot(), function, stack, &frame)) {
        if (last_value)
            frame.values[function->count - 1] = last_value;
        if (!own)
            fill_from_frame(&record, function, &frame);
        store_returned(function, &record, false);
    }
    guard_set(0);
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
    if (call && fact->takes_stack)
        record.stack_site = call->kept ? spare_stack_site(fact, call->origin, site->id, record.end)
                                       : slow_stack_site(fact, call->origin, &record, 0);
    guard_set((uintptr_t)&record);
    if (store(slot, &record, fact->category) != OMISSION_COUNT)
        count_omission(slot, OMITTED_FACT);
    guard_set(0);
}
