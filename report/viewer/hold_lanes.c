/* The locks that a thread holds. Each has the first lane that is free when it is taken. */
#include "analysis/locks/names.h"
#include "report/viewer/datasets.h"
#include "report/viewer/timeline.h"

/* In a process where no thread waited for a lock, shorter holds are no news. */
#define NOTABLE_HOLD_NS 100000

void holds_begin(struct timeline *timeline)
{
    EACH_ROW (row, &timeline->report->database,
              "SELECT DISTINCT process FROM locks WHERE contended > 0")
        map_set(&timeline->holds.contended, (uint64_t)row_integer(row, 0), timeline);
}

static void forget_process(struct holds *holds)
{
    map_clear(&holds->names, NULL);
    free(holds->calls);
}

const struct lock_call *lock_call_at(struct holds *holds, const struct process *process,
                                     const struct event *event)
{
    if (holds->process != process) {
        forget_process(holds);
        holds->process = process;
        holds->calls = allocate(process->sites.count * sizeof *holds->calls);
        holds->least_ns = map_get(&holds->contended, process->number) ? 0 : NOTABLE_HOLD_NS;
    }
    struct known_call *known = &holds->calls[event->site_id];
    if (!known->is_known)
        *known = (struct known_call){lock_call_of(event->site->function), true};
    return &known->call;
}

static size_t name_of(struct timeline *timeline, const struct hold *hold)
{
    struct holds *holds = &timeline->holds;
    uintptr_t known = (uintptr_t)map_get(&holds->names, hold->address);
    if (!known) {
        struct text name = {0};
        char *category OWNED =
            format("held/%u.%llx", holds->process->number, (unsigned long long)hold->address);
        text_add_lock(&name, timeline->report->symbols,
                      process_module_at(holds->process, hold->address, hold->raw_time),
                      hold->address);
        known = 1 + timeline_name(timeline, category, text_string(&name));
        map_set(&holds->names, hold->address, (void *)known);
        text_free(&name);
    }
    return known - 1;
}

static void end_hold(struct timeline *timeline, const struct shown_track *thread, unsigned depth,
                     int64_t until_ns)
{
    struct holds *holds = &timeline->holds;
    struct hold hold = holds->open[depth];
    holds->open[depth].site = NULL;
    if (until_ns - hold.from_ns < holds->least_ns)
        return;
    struct lane *lane = lane_beside(timeline, thread, &holds->shown, ASPECT_HOLDS, depth);
    if (!lane || (lane->count > 0 && lane->items[lane->count - 1].end_ns > hold.from_ns))
        return;
    struct piece *piece = lane_add_event(&timeline->lanes, lane, hold.from_ns, until_ns);
    if (piece)
        piece->name = name_of(timeline, &hold);
    if (piece && piece->count == 1)
        piece->details = details_of_site(timeline_site(timeline, hold.site));
}

static void release(struct timeline *timeline, const struct shown_track *thread, uint64_t address,
                    int64_t time_ns)
{
    const struct hold *open = timeline->holds.open;
    for (unsigned depth = MAX_HELD; depth-- > 0;) {
        if (open[depth].site && open[depth].address == address) {
            end_hold(timeline, thread, depth, time_ns);
            return;
        }
    }
}

static void take(struct timeline *timeline, const struct hold *hold)
{
    struct hold *open = timeline->holds.open, *end = open + MAX_HELD;
    while (open < end && open->site)
        open++;
    if (open < end)
        *open = *hold;
    else
        timeline->events_left_out++;
}

void holds_follow(struct timeline *timeline, const struct shown_track *thread,
                  const struct slice *slice)
{
    const struct event *event = slice->event;
    const struct lock_call *call = lock_call_at(&timeline->holds, thread->track.process, event);
    timeline->holds.is_stuck |= slice->pending;
    if (call->action != LOCK_TAKE && call->action != LOCK_RELEASE && call->action != LOCK_CONDITION)
        return;
    const uint64_t address = lock_address(call, event->values);
    const bool got_it =
        call->action == LOCK_CONDITION ||
        (call->action == LOCK_TAKE && !(event->flags & (RECORD_FAILED | RECORD_UNWOUND)));
    if (call->action != LOCK_TAKE)
        release(timeline, thread, address, slice->start_ns);
    if (got_it && !slice->pending)
        take(timeline, &(struct hold){event_stack_site(thread->track.process, event), address,
                                      event->start, slice->end_ns});
}

/* Otherwise a lock that seems still to be held was let go by a call that is not in the trace. */
void holds_end_thread(struct timeline *timeline, const struct shown_track *thread)
{
    struct holds *holds = &timeline->holds;
    const struct selection *selection = &timeline->report->translation.selection;
    for (unsigned depth = 0; depth < MAX_HELD; depth++) {
        if (holds->open[depth].site && !selection->filter &&
            process_has_every_call(holds->process) &&
            (holds->is_stuck || selection->until_ns < thread->track.end_ns))
            end_hold(timeline, thread, depth,
                     selection->until_ns < thread->track.end_ns ? selection->until_ns
                                                                : thread->track.end_ns);
        holds->open[depth].site = NULL;
    }
    holds->shown = NULL;
    holds->is_stuck = false;
}

void holds_free(struct holds *holds)
{
    forget_process(holds);
    map_clear(&holds->contended, NULL);
}
