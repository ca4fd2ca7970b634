/* Gathers what the page's timeline shows. */
#include "report/viewer/timeline.h"

#include "common/hash.h"
#include "report/mpi/tracks.h"
#include "report/path/path.h"
#include "report/viewer/datasets.h"
#include "support/messages.h"

#include <math.h>

/* For all the runs of a page together. */
#define MAX_PIECES 600000
#define MAX_ARROWS 100000
#define MAX_ROWS 60000

#define MAX_DEPTH 32

static bool has_room(const struct timeline *timeline)
{
    return timeline->tracks.count + timeline->lanes.count < timeline->max_rows;
}

static uint64_t thread_key(const struct process *process, int64_t tid)
{
    return (uint64_t)process->number << 32 | (uint32_t)tid;
}

static struct shown_track *show_track(struct timeline *timeline, const struct track *track,
                                      enum aspect aspect)
{
    struct shown_track *shown = *PUSH(timeline->tracks) = allocate(sizeof *shown);
    *shown = (struct shown_track){*track, .index = timeline->tracks.count - 1, .aspect = aspect};
    shown->track.name = format("%s", track->name);
    shown->track.device = NULL;
    if (track->kind == TRACK_THREAD && aspect == ASPECT_EVENTS)
        map_set(&timeline->threads, thread_key(track->process, track->tid), shown);
    return shown;
}

/* A track is shown from its first event, so that empty ones do not crowd out others. */
static void begin_track(void *context, struct track *track)
{
    (void)context;
    track->state = allocate(sizeof(struct shown_track *));
}

static struct shown_track *shown_of(const struct track *track)
{
    return *(struct shown_track **)track->state;
}

static void end_track(void *context, const struct track *track)
{
    struct timeline *timeline = context;
    if (!shown_of(track) && timeline->tracks.count < timeline->max_rows / 6)
        show_track(timeline, track, ASPECT_EVENTS);
    else if (!shown_of(track))
        timeline->tracks_left_out++;
    else
        holds_end_thread(timeline, shown_of(track));
    free(track->state);
}

/* NULL, for an event that there is no room for. */
static inline struct lane *lane_at(struct timeline *timeline, const struct track *track,
                                   struct shown_track **shown, enum aspect aspect, unsigned depth)
{
    if (*shown && depth < (*shown)->lanes.count)
        return (*shown)->lanes.items[depth];
    if (depth >= MAX_DEPTH || !has_room(timeline)) {
        timeline->events_left_out++;
        return NULL;
    }
    if (!*shown)
        *shown = show_track(timeline, track, aspect);
    while ((*shown)->lanes.count <= depth)
        *PUSH((*shown)->lanes) = lanes_new(&timeline->lanes, track->kind == TRACK_COUNTER);
    return (*shown)->lanes.items[depth];
}

static inline struct lane *lane_of(struct timeline *timeline, const struct track *track,
                                   unsigned depth)
{
    return lane_at(timeline, track, track->state, ASPECT_EVENTS, depth);
}

struct lane *lane_beside(struct timeline *timeline, const struct shown_track *thread,
                         struct shown_track **shown, enum aspect aspect, unsigned depth)
{
    return lane_at(timeline, &thread->track, shown, aspect, depth);
}

/* Chance, in proportion to their lengths, keeps the long arrows and an even sample of the rest. */
static void add_arrow(struct timeline *timeline, const struct arrow *arrow, int64_t length_ns)
{
    struct heaviest *arrows = &timeline->arrows;
    double weight =
        (fabs((double)length_ns) + 1) / ((double)hash_bytes(&arrows->offered, sizeof(size_t)) + 1);
    if (heaviest_offer(arrows, weight) && arrow->from && arrow->to)
        heaviest_add(arrows, weight, memcpy(allocate(sizeof *arrow), arrow, sizeof *arrow));
}

const struct shown_track *thread_of(const struct timeline *timeline, const struct process *process,
                                    int64_t tid)
{
    return map_get(&timeline->threads, thread_key(process, tid));
}

size_t timeline_name(struct timeline *timeline, const char *category, const char *name)
{
    timeline->scratch.size = 0;
    text_add(&timeline->scratch, category);
    text_add(&timeline->scratch, " ");
    text_add(&timeline->scratch, name);
    return dictionary_index(&timeline->names, span_of(text_string(&timeline->scratch)));
}

static const char *category_of(const struct slice *slice)
{
    const char *patterns = slice->event ? slice->api->runs_own_code : NULL;
    return patterns && span_matches_any(span_of(slice->name), patterns) ? "own" : slice->category;
}

static void enter(void *context, const struct track *track, const struct slice *slice)
{
    struct timeline *timeline = context;
    const struct device_command *command = slice->command;
    struct lane *lane = lane_of(timeline, track, slice->depth);
    struct piece *piece =
        lane ? lane_add_event(&timeline->lanes, lane, slice->start_ns, slice->end_ns) : NULL;
    if (track->kind == TRACK_QUEUE && command->queued_ns != UNKNOWN)
        add_arrow(timeline,
                  &(struct arrow){thread_of(timeline, track->process, command->tid),
                                  shown_of(track), command->queued_ns, slice->start_ns,
                                  command->bytes, .tag = UNKNOWN},
                  command->duration_ns);
    if (piece)
        piece->name = timeline_name(timeline, category_of(slice), slice->name);
    if (piece && piece->count == 1)
        piece->details = describe_slice(timeline, track, slice);
    if (slice->event && shown_of(track))
        holds_follow(timeline, shown_of(track), slice);
}

static void add_value(void *context, const struct track *track, const struct reading *reading)
{
    struct timeline *timeline = context;
    struct lane *lane = lane_of(timeline, track, 0);
    if (!lane)
        return;
    shown_of(track)->has_intervals |= reading->end_ns > reading->start_ns;
    lane_add_value(&timeline->lanes, lane, reading->start_ns, reading->end_ns, reading->value);
}

static void add_message(void *context, const struct mpi_message *message)
{
    struct timeline *timeline = context;
    const struct mpi_part *send = &message->send, *receive = &message->receive;
    if (!send->process || !receive->process)
        return;
    add_arrow(timeline,
              &(struct arrow){thread_of(timeline, send->process,
                                        process_tid(send->process, send->began.thread)),
                              thread_of(timeline, receive->process,
                                        process_tid(receive->process, receive->ended.thread)),
                              send->began.start_ns, receive->ended.end_ns, message->bytes,
                              message->tag, true},
              receive->ended.end_ns - (send->began.start_ns < receive->ended.start_ns
                                           ? send->began.start_ns
                                           : receive->ended.start_ns));
}

static bool shrink(void *context, double share)
{
    struct timeline *timeline = context;
    bool had_arrows = heaviest_shrink(&timeline->arrows, share);
    return lanes_shrink(&timeline->lanes, share) || had_arrows;
}

static void timeline_free(struct timeline *timeline)
{
    EACH (shown, timeline->tracks) {
        free((char *)(*shown)->track.name);
        free((*shown)->lanes.items);
        free(*shown);
    }
    free(timeline->tracks.items);
    map_clear(&timeline->threads, NULL);
    map_clear(&timeline->sites, described_site_free);
    lanes_free(&timeline->lanes);
    dictionary_clear(&timeline->names, NULL);
    heaviest_free(&timeline->arrows);
    holds_free(&timeline->holds);
    details_free(&timeline->details);
    text_free(&timeline->scratch);
}

/* Where the graph cannot be made, the translation has left a note that says why. */
static int gather(struct timeline *timeline)
{
    struct report *report = timeline->report;
    if (report_open_run(report))
        return -1;
    struct path_model *model =
        database_integer(&report->database, "SELECT count(*) FROM path") > 0 &&
                report->run.processes.count > 0
            ? path_model_begin(report, NULL)
            : NULL;
    progress_step("drawing the timeline");
    holds_begin(timeline);
    int result = tracks_visit(report, &(struct track_visitor){timeline, .begin_track = begin_track,
                                                              .enter = enter, .value = add_value,
                                                              .end_track = end_track,
                                                              .wants_cut_calls = true});
    model = model ? path_model_finish(model, &(int){0}) : NULL;
    if (model)
        add_path_lane(timeline, model);
    path_model_free(model);
    add_sample_lanes(timeline);
    add_handoff_lanes(timeline);
    return result;
}

int pack_timeline(struct packer *packer)
{
    struct timeline timeline = {packer->report, .lanes.budget = MAX_PIECES / packer->runs,
                                .arrows.limit = MAX_ARROWS / packer->runs,
                                .max_rows = MAX_ROWS / packer->runs};
    int result = gather(&timeline);
    if (!result && timeline.tracks.count > 0) {
        messages_visit(packer->report, &(struct mpi_listener){&timeline, .message = add_message});
        heaviest_settle(&timeline.arrows);
        dataset_add(packer, "timeline", packer->room / 2,
                    &(struct dataset_maker){&timeline, timeline_write, shrink});
        text_add(&packer->contents, "\"timeline\":{},");
    }
    timeline_free(&timeline);
    return result;
}
