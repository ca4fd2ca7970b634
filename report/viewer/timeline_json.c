/* The timeline's dataset. Each lane is a few columns of numbers, which compress well. */
#include "report/viewer/datasets.h"
#include "report/viewer/timeline.h"

struct writer {
    const struct timeline *timeline;
    struct text *json;
    struct dictionary names, details; /* those that are still in use */
};

static void add_integer(struct writer *writer, int64_t value)
{
    json_add_integer(writer->json, "", value);
    text_add_char(writer->json, ',');
}

static void add_real(struct writer *writer, double value)
{
    struct cell cell = real_cell(value);
    text_add_json(writer->json, &cell);
    text_add_char(writer->json, ',');
}

static void begin_column(struct writer *writer, const char *name)
{
    json_close(writer->json, "],");
    text_printf(writer->json, "\"%s\":[", name);
}

static void add_events(struct writer *writer, const struct lane *lane)
{
    begin_column(writer, "names");
    EACH (piece, *lane)
        add_integer(writer, (int64_t)dictionary_index(
                                &writer->names, writer->timeline->names.items[piece->name].key));
    begin_column(writer, "details");
    EACH (piece, *lane)
        if (piece->count == 1)
            add_integer(writer,
                        (int64_t)dictionary_index(&writer->details, span_of(piece->details)));
    begin_column(writer, "busy");
    EACH (piece, *lane)
        if (piece->count > 1)
            add_integer(writer, piece->busy_ns);
    begin_column(writer, "longest");
    EACH (piece, *lane)
        if (piece->count > 1)
            add_integer(writer, piece->longest_ns);
}

static void add_values(struct writer *writer, const struct lane *lane)
{
    begin_column(writer, "values");
    EACH (piece, *lane) {
        add_real(writer, piece->last);
        if (piece->count > 1) {
            add_real(writer, piece->low);
            add_real(writer, piece->high);
        }
    }
}

static void add_lane(struct writer *writer, const struct lane *lane)
{
    json_add_integer(writer->json, "{\"resolution\":", lane->resolution_ns);
    text_add(writer->json, ",\"gaps\":[");
    EACH (piece, *lane)
        add_integer(writer, piece->start_ns - (piece == lane->items ? 0 : piece[-1].end_ns));
    begin_column(writer, "lengths");
    EACH (piece, *lane)
        add_integer(writer, piece->end_ns - piece->start_ns);
    begin_column(writer, "counts");
    EACH (piece, *lane)
        add_integer(writer, piece->count);
    (lane->of_values ? add_values : add_events)(writer, lane);
    json_close(writer->json, "]},");
}

static void add_track(struct writer *writer, const struct shown_track *shown)
{
    static const char *const kinds[] = {
        [TRACK_THREAD] = "thread", [TRACK_QUEUE] = "queue", [TRACK_COUNTER] = "counter"};
    static const char *const aspects[] = {[ASPECT_SAMPLES] = "samples",
                                          [ASPECT_HOLDS] = "holds",
                                          [ASPECT_RELEASES] = "releases",
                                          [ASPECT_WAITS] = "waits"};
    const struct track *track = &shown->track;
    struct text *json = writer->json;
    json_add_text(json, "{\"kind\":", shown->aspect ? aspects[shown->aspect] : kinds[track->kind]);
    json_add_integer(json, ",\"process\":", track->process->number);
    json_add_text(json, ",\"name\":", track->name);
    json_add_integer(json, ",\"tid\":", track->tid);
    text_add(json, shown->has_intervals ? ",\"hasIntervals\":true" : "");
    json_add_integer(json, ",\"start\":", track->start_ns);
    json_add_integer(json, ",\"end\":", track->end_ns);
    text_add(json, ",\"lanes\":[");
    EACH (lane, shown->lanes)
        add_lane(writer, *lane);
    json_close(json, "]},");
}

static void add_process(struct text *json, const struct process *process)
{
    char *title OWNED = process_title(process, false);
    json_add_integer(json, "{\"number\":", process->number);
    json_add_text(json, ",\"title\":", title);
    json_add_text(json, ",\"host\":", process->host);
    json_add_integer(json, ",\"pid\":", (int64_t)process->pid);
    json_add_integer(json, ",\"job\":", process->job);
    json_add_integer(json, ",\"rank\":", process->rank);
    json_add_integer(json, ",\"start\":", process->start_ns);
    json_add_integer(json, ",\"end\":", process->last_known_ns);
    text_add(json, "},");
}

static void add_arrow(struct text *json, const struct arrow *arrow)
{
    json_add_integer(json, "[", (int64_t)arrow->from->index);
    json_add_integer(json, ",", arrow->from_ns);
    json_add_integer(json, ",", (int64_t)arrow->to->index);
    json_add_integer(json, ",", arrow->to_ns - arrow->from_ns);
    json_add_integer(json, ",", arrow->is_message);
    json_add_integer(json, ",", arrow->bytes);
    json_add_integer(json, ",", arrow->tag);
    text_add(json, "],");
}

void timeline_write(void *context, struct text *json)
{
    const struct timeline *timeline = context;
    struct writer writer = {timeline, .json = json};
    const struct process *last = NULL;
    json_add_integer(json, "{\"tracksLeftOut\":", timeline->tracks_left_out);
    json_add_integer(json, ",\"eventsLeftOut\":", timeline->events_left_out);
    json_add_integer(json, ",\"arrowsInAll\":", (int64_t)timeline->arrows.offered);
    text_add(json, ",\"processes\":[");
    EACH (shown, timeline->tracks) {
        if ((*shown)->aspect != ASPECT_EVENTS)
            continue;
        if ((*shown)->track.process != last)
            add_process(json, (*shown)->track.process);
        last = (*shown)->track.process;
    }
    begin_column(&writer, "tracks");
    EACH (shown, timeline->tracks)
        add_track(&writer, *shown);
    begin_column(&writer, "path");
    if (timeline->path)
        add_lane(&writer, timeline->path);
    begin_column(&writer, "arrows");
    EACH (arrow, timeline->arrows)
        add_arrow(json, arrow->thing);
    begin_column(&writer, "names");
    EACH (name, writer.names) {
        json_add_text(json, "", name->key.data);
        text_add(json, ",");
    }
    begin_column(&writer, "details");
    EACH (details, writer.details)
        text_printf(json, "%s,", details->key.data);
    begin_column(&writer, "idle");
    EACH_ROW (row, &timeline->report->database,
              "SELECT DISTINCT api || ' ' || function FROM sites WHERE activity = 'idle'") {
        json_add_text(json, "", row_text(row, 0));
        text_add(json, ",");
    }
    json_close(json, "]}");
    dictionary_clear(&writer.names, NULL);
    dictionary_clear(&writer.details, NULL);
}
