/*
 * A thread's open calls, where they do not simply return in order. A call that the thread is no
 * longer inside was either unwound, or is suspended on a fiber and may return on any thread. It is
 * recorded as unwound only when its part of the stack has been used again. Until then it is parked.
 *
 * A thread takes another call's frame off its slot only under frames_lock, and under that lock a
 * thread that the call has moved to may empty the frame.
 */
#include "preload/frames.h"
#include "preload/valgrind.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/futex.h>

/* Calls this close together are taken to be on one stack, since no fiber's is smaller. */
#define SMALLEST_STACK 2048

static bool on_signal_stack(void)
{
    stack_t stack;
    return sigaltstack(NULL, &stack) == 0 && (stack.ss_flags & SS_ONSTACK);
}

bool stack_has_left(uintptr_t earlier, uintptr_t stack)
{
    return earlier <= stack && !on_signal_stack();
}

/* ---- Whether a call's return address is still on its stack, where the machine puts it there ----
 */

static bool checks_return_addresses(void)
{
    return RETURN_ADDRESS_IS_ON_STACK && !process.copies_stacks && !process.under_valgrind;
}

/* Only for a stack that is sure to be mapped. */
static bool is_seen_overwritten(const struct slot *slot, uint32_t depth, uintptr_t stack)
{
    return slot->stack_is_exact && is_on_own_stack(slot, stack) && checks_return_addresses() &&
           (uint32_t)((const uintptr_t *)stack)[-1] != slot->return_addresses[depth];
}

/* The kernel compares the word, since another thread may be freeing that stack. Nobody is woken. */
static bool is_overwritten(const struct slot *slot, uint32_t depth)
{
    uintptr_t address = slot->live.frames[depth].stack - sizeof address;
    return checks_return_addresses() &&
           syscall(SYS_futex, address, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, address,
                   slot->return_addresses[depth]) < 0 &&
           (errno == EAGAIN || errno == EFAULT);
}

/* ---- Taking the frames of other calls off ---- */

struct removal {
    struct slot *slot;
    uintptr_t low, high; /* a part of the stack that is in use, up to the present call */
};

static enum parked_state guess_state(const struct removal *removal, uintptr_t stack)
{
    bool same_stack =
        removal->high - stack < SMALLEST_STACK ||
        (is_on_own_stack(removal->slot, stack) && is_on_own_stack(removal->slot, removal->high));
    return stack <= removal->high && same_stack ? PARKED_UNWOUND : PARKED_SUSPENDED;
}

static void remove_locked(const struct removal *removal)
{
    struct slot *slot = removal->slot;
    uint32_t depth = --slot->live.depth;
    struct live_frame *frame = &slot->live.frames[depth];
    if (!frame->site)
        return;
    const struct function *function = frame_function(frame);
    for (uint32_t outs = function->narrow_outs | function->wide_outs; outs; outs &= outs - 1)
        frame->values[__builtin_ctz(outs)] = 0;
    bool unwound =
        (!process.copies_stacks && frame->stack > removal->low && frame->stack <= removal->high) ||
        is_overwritten(slot, depth);
    if (!unwound && parked_add(slot, frame, depth, guess_state(removal, frame->stack)))
        return;
    if (!unwound)
        NOTE_ONCE("it had no room for more calls that are suspended on fibers: those have no "
                  "duration");
    record_unwound(slot, frame, depth);
}

static void remove_in_section(void *removal)
{
    calltap_lock(&process.frames_lock);
    remove_locked(removal);
    calltap_unlock(&process.frames_lock);
}

__attribute__((noinline)) static void remove_innermost(struct slot *slot, uintptr_t stack)
{
    struct removal removal = {slot, (uintptr_t)&removal, stack};
    calltap_thread.driver_stack = 0;
    if (__atomic_load_n(&slot->live.frames[slot->live.depth - 1].site, __ATOMIC_ACQUIRE))
        calltap_section(remove_in_section, &removal);
    else
        slot->live.depth--;
}

static bool is_inside(const struct slot *slot, uint32_t depth, uintptr_t stack)
{
    uintptr_t outer = __atomic_load_n(&slot->live.frames[depth].stack, __ATOMIC_RELAXED);
    if (outer <= stack)
        return outer && on_signal_stack();
    /* Fibers whose stacks lie one below the other look nested, and would use up the frames. */
    return !is_seen_overwritten(slot, depth, outer) &&
           (depth + 1 < LIVE_FRAMES || is_on_own_stack(slot, stack));
}

void frames_before_call(struct slot *slot, uintptr_t stack)
{
    while (slot->live.depth > 0 && !is_inside(slot, slot->live.depth - 1, stack))
        remove_innermost(slot, stack);
}

/* ---- Returning ---- */

/* For a call whose frame is not in the slot of the thread that it returns on. */
struct search {
    const struct function *function;
    uintptr_t stack;
    uint64_t start;          /* 0 for the latest of that function and stack */
    struct slot *first_slot; /* NULL for any */
    struct live_frame *copy; /* may be NULL */
    bool found;
};

static bool is_sought(const struct search *search, const struct live_frame *frame)
{
    return frame->site && frame->stack == search->stack &&
           (search->start ? frame->start == search->start
                          : frame_function(frame) == search->function);
}

static struct live_frame *find_in_slot(const struct search *search, struct slot *slot,
                                       struct live_frame *best)
{
    uint32_t depth = __atomic_load_n(&slot->live.depth, __ATOMIC_ACQUIRE);
    for (struct live_frame *frame = slot->live.frames; frame < slot->live.frames + depth; frame++)
        if (is_sought(search, frame) && (!best || frame->start > best->start))
            best = frame;
    return best;
}

static void take_frame(void *context)
{
    struct search *search = context;
    calltap_lock(&process.frames_lock);
    struct parked_call *parked = parked_find(search->stack, search->start);
    struct live_frame *frame = parked && is_sought(search, &parked->frame) ? &parked->frame : NULL;
    if (search->first_slot)
        frame = find_in_slot(search, search->first_slot, frame);
    for (struct slot *slot = search->first_slot ? NULL : slots_first(); slot; slot = slot->next)
        frame = find_in_slot(search, slot, frame);
    search->found = frame != NULL;
    if (frame && search->copy)
        *search->copy = *frame;
    if (parked && frame == &parked->frame) {
        parked_remove(parked);
    } else if (frame) {
        frame->hides = 0;
        __atomic_store_n(&frame->stack, 0, __ATOMIC_RELAXED);
        __atomic_store_n(&frame->site, 0, __ATOMIC_RELEASE);
    }
    calltap_unlock(&process.frames_lock);
}

/* Some coroutines share one stack, and copy their part away while they are suspended. */
static void admit_mistake(void)
{
    process.copies_stacks = true;
    NOTE_ONCE("a call on a coroutine returned after it had been taken for unwound: such calls have "
              "no duration");
}

static void close_own(struct slot *slot, uint32_t depth, uintptr_t stack)
{
    while (slot->live.depth > depth + 1)
        remove_innermost(slot, stack);
    slot->live.depth = depth;
}

bool frames_close(struct slot *slot, const struct call *call)
{
    if (call->depth >= LIVE_FRAMES)
        return true;
    if (LIKELY(slot == call->slot && slot->live.depth > call->depth &&
               slot->live.frames[call->depth].start == call->start &&
               slot->live.frames[call->depth].stack == call->origin.stack)) {
        close_own(slot, call->depth, call->origin.stack);
        return true;
    }
    if (call->mode != CALL_RECORDED)
        return true;
    struct search search = {
        .stack = call->origin.stack, .start = call->start, .first_slot = call->slot};
    calltap_section(take_frame, &search);
    if (!search.found)
        admit_mistake();
    return search.found;
}

const struct live_frame *frames_find_own(const struct slot *slot, const struct function *function,
                                         uintptr_t stack)
{
    const struct search search = {.function = function, .stack = stack};
    return slot && slot->live.depth > 0 && is_sought(&search, slot->live.frames) ? slot->live.frames
                                                                                 : NULL;
}

bool frames_close_by_stack(struct slot *slot, const struct function *function, uintptr_t stack,
                           struct live_frame *frame)
{
    struct search search = {.function = function, .stack = stack, .copy = frame};
    if (LIKELY(frames_find_own(slot, function, stack))) {
        *frame = slot->live.frames[0];
        close_own(slot, 0, stack);
        return true;
    }
    calltap_section(take_frame, &search);
    /* In a forked child, it may be the parent's call. */
    if (!search.found && calltap_recorder.epoch == 1)
        admit_mistake();
    return search.found;
}

/* ---- Ends ---- */

void frames_end_thread(struct slot *slot)
{
    struct removal removal = {slot, slot->stack_low, slot->stack_high};
    if (slot->live.depth == 0 && !process.parked_slots)
        return;
    calltap_lock(&process.frames_lock);
    while (slot->live.depth > 0)
        remove_locked(&removal);
    parked_end_thread(slot, false);
    calltap_unlock(&process.frames_lock);
}

void frames_end_process(struct slot *slot)
{
    /* A call stays pending when the process exits inside its library, as MPI_Abort does. */
    bool in_library = slot && slot->live.depth > 0 && slot->live.frames[0].hides;
    calltap_lock(&process.frames_lock);
    while (slot && slot->live.depth > 0 && !in_library)
        remove_locked(&(struct removal){slot, 0, UINTPTR_MAX});
    if (slot)
        parked_end_thread(slot, true);
    parked_end_process();
    calltap_unlock(&process.frames_lock);
}
