/* The process's parked calls, by their stack pointers. */
#include "preload/frames.h"

#define MAX_PARKED_SLOTS 256

static uint64_t *bucket_of(uintptr_t stack)
{
    return &process.parked[(stack * 0x9E3779B97F4A7C15U >> 32) % PARKED_BUCKETS];
}

static struct parked_call *call_at(uint64_t link)
{
    return (struct parked_call *)link;
}

static void push(uint64_t *list, struct parked_call *call)
{
    call->next = *list;
    *list = (uintptr_t)call;
}

static bool add_room(void)
{
    struct slot *slot = process.parked_slots < MAX_PARKED_SLOTS ? slot_add_bare() : NULL;
    if (!slot)
        return false;
    process.parked_slots++;
    for (size_t i = PARKED_IN_SLOT; i-- > 0;)
        push(&process.parked_free, (struct parked_call *)((uint8_t *)slot + LIVE_DATA_OFFSET) + i);
    return true;
}

struct parked_call *parked_find(uintptr_t stack, uint64_t start)
{
    struct parked_call *call = call_at(*bucket_of(stack));
    while (call && (call->frame.stack != stack || (start && call->frame.start != start)))
        call = call_at(call->next);
    return call;
}

void parked_remove(struct parked_call *call)
{
    uint64_t *link = bucket_of(call->frame.stack);
    while (call_at(*link) != call)
        link = &call_at(*link)->next;
    *link = call->next;
    __atomic_store_n(&call->state, PARKED_FREE, __ATOMIC_RELEASE);
    push(&process.parked_free, call);
}

static void give_up(struct slot *slot, struct parked_call *call)
{
    parked_remove(call);
    record_unwound(slot, &call->frame, call->depth);
}

bool parked_add(struct slot *slot, const struct live_frame *frame, uint32_t depth,
                enum parked_state state)
{
    /* Two calls cannot both be open at one address. So unwound ones never pile up. */
    struct parked_call *earlier = process.copies_stacks ? NULL : parked_find(frame->stack, 0);
    if (earlier && earlier->frame.start > frame->start) {
        record_unwound(slot, frame, depth);
        return true;
    }
    if (earlier)
        give_up(slot, earlier);
    if (!process.parked_free && !add_room())
        return false;
    const struct function *function = frame_function(frame);
    struct parked_call *call = call_at(process.parked_free);
    process.parked_free = call->next;
    *call = (struct parked_call){.thread = slot->live.thread,
                                 .stream = slot->index,
                                 .category = function->category,
                                 .depth = depth,
                                 .count = function->count,
                                 .frame = *frame};
    push(bucket_of(frame->stack), call);
    __atomic_store_n(&call->state, state, __ATOMIC_RELEASE);
    return true;
}

void parked_end_thread(struct slot *slot, bool all)
{
    for (size_t bucket = 0; process.parked_slots && bucket < PARKED_BUCKETS; bucket++) {
        for (struct parked_call *call = call_at(process.parked[bucket]), *next; call; call = next) {
            next = call_at(call->next);
            if (call->thread == slot->live.thread &&
                (all || is_on_own_stack(slot, call->frame.stack)))
                give_up(slot, call);
        }
    }
}

void parked_end_process(void)
{
    for (size_t bucket = 0; process.parked_slots && bucket < PARKED_BUCKETS; bucket++)
        for (struct parked_call *call = call_at(process.parked[bucket]); call;
             call = call_at(call->next))
            call->state = PARKED_UNWOUND;
}
