/*
 * Python's and Java's locks, and futexes. No call takes them, so a thread gets lanes of its own for
 * its waits, and for the times in which it kept others waiting.
 */
#include "analysis/locks/handoffs.h"
#include "analysis/records/cursor.h"
#include "report/database/topic.h"
#include "report/viewer/timeline.h"

struct handoff_tracks {
    const struct shown_track *thread;
    struct shown_track *waits, *releases;
};

/* A bit for each kind that some thread waited for. */
static unsigned contended_kinds(struct database *database)
{
    unsigned kinds = 0;
    EACH_ROW (row, database, "SELECT DISTINCT kind FROM locks WHERE contended > 0")
        for (enum handoff_kind kind = HANDOFF_NONE + 1; kind < HANDOFF_KINDS; kind++)
            kinds |= (unsigned)span_is(span_of(row_text(row, 0)), handoff_kind_names[kind]) << kind;
    return kinds;
}

/* The first that is free from that time on, or NULL. */
static struct lane *free_lane(struct timeline *timeline, const struct shown_track *thread,
                              struct shown_track **shown, enum aspect aspect, int64_t from_ns)
{
    for (unsigned depth = 0;; depth++) {
        struct lane *lane = lane_beside(timeline, thread, shown, aspect, depth);
        if (!lane || lane->count == 0 || lane->items[lane->count - 1].end_ns <= from_ns)
            return lane;
    }
}

static void add_handoff(struct timeline *timeline, struct handoff_tracks *tracks,
                        const struct event *event, const struct handoff *handoff)
{
    const struct selection *selection = &timeline->report->translation.selection;
    const bool releases = handoff->is_release;
    const int64_t from_ns = releases ? handoff->held_from_ns : event->start_ns,
                  until_ns = event->start_ns + (releases ? 0 : event->duration_ns);
    if (until_ns <= from_ns || until_ns <= selection->from_ns || from_ns >= selection->until_ns)
        return;
    struct lane *lane =
        free_lane(timeline, tracks->thread, releases ? &tracks->releases : &tracks->waits,
                  releases ? ASPECT_RELEASES : ASPECT_WAITS, from_ns);
    struct piece *piece = lane ? lane_add_event(&timeline->lanes, lane, from_ns, until_ns) : NULL;
    if (!piece)
        return;
    char *category OWNED =
        format("%s/%llx", releases ? "held" : "awaited", (unsigned long long)handoff->lock);
    piece->name = timeline_name(timeline, category, handoff_kind_names[handoff->kind]);
    if (piece->count == 1)
        piece->details = details_of_site(
            timeline_site(timeline, event_stack_site(tracks->thread->track.process, event)));
}

static void add_process(struct timeline *timeline, const struct process *process, unsigned kinds)
{
    struct fact_layout *layouts OWNED = allocate((process->sites.count + 1) * sizeof *layouts);
    bool has_handoffs = false;
    EACH (site, process->sites) {
        struct fact_layout *layout = &layouts[site - process->sites.items];
        if (site->function && site->function->fact)
            *layout = fact_layout_of(site->function, handoff_facts);
        has_handoffs |= layout->kind;
    }
    if (!has_handoffs)
        return;
    struct scan scan = scan_of_categories(CATEGORY_THREADS);
    EACH_THREAD_RANGE (range, process) {
        struct thread_cursor cursor = cursor_begin(&scan, process, range);
        struct handoff_tracks tracks = {.thread = thread_of(timeline, process, cursor.tid)};
        const struct event *event = &cursor.event;
        struct handoff handoff;
        while (tracks.thread && cursor_next(&cursor, false))
            if (layouts[event->site_id].kind &&
                handoff_read(process, &layouts[event->site_id], event->values, event->start_ns,
                             &handoff) &&
                kinds >> handoff.kind & 1)
                add_handoff(timeline, &tracks, event, &handoff);
    }
    scan_end(&scan);
}

void add_handoff_lanes(struct timeline *timeline)
{
    const unsigned kinds = contended_kinds(&timeline->report->database);
    if (kinds)
        EACH_SELECTED (process, timeline->report)
            add_process(timeline, *process, kinds);
}
