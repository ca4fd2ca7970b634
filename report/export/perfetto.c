/* Perfetto's protobuf: one sequence of TracePackets, with TrackEvents and interned strings. */
#include "report/export/export.h"
#include "report/tracks/tracks.h"
#include "support/dictionary.h"

/* Arguments seldom repeat for long, so the interned strings start afresh after this many. */
#define MAX_INTERNED 65536
#define PROCESS_UUIDS (1ULL << 32)

/* The numbers of fields, message by message, as in perfetto_trace.proto. */
enum { TRACE_PACKET = 1 };
enum {
    PACKET_TIMESTAMP = 8,
    PACKET_SEQUENCE = 10,
    PACKET_EVENT = 11,
    PACKET_INTERNED = 12,
    PACKET_FLAGS = 13,
    PACKET_TRACK = 60,
};
enum {
    TRACK_UUID = 1,
    TRACK_NAME = 2,
    TRACK_PROCESS = 3,
    TRACK_OF_THREAD = 4,
    TRACK_PARENT = 5,
    TRACK_OF_COUNTER = 8,
};
enum { PROCESS_PID = 1, PROCESS_NAME = 6 };
enum { THREAD_PID = 1, THREAD_TID = 2, THREAD_NAME = 5 };
enum {
    EVENT_CATEGORY = 3,
    EVENT_ANNOTATION = 4,
    EVENT_TYPE = 9,
    EVENT_NAME = 10,
    EVENT_TRACK = 11,
    EVENT_VALUE = 44,
    EVENT_FLOW = 47,
};
enum { ANNOTATION_NAME = 1, ANNOTATION_INTEGER = 4, ANNOTATION_STRING = 17 };
enum { INTERNED_ID = 1, INTERNED_TEXT = 2 };

enum event_type { SLICE_BEGIN = 1, SLICE_END, INSTANT, COUNTER };
enum sequence_flag { STATE_CLEARED = 1, NEEDS_STATE = 2 };
enum wire_type { WIRE_VARINT, WIRE_FIXED64, WIRE_BYTES };

enum interned { CATEGORIES, EVENT_NAMES, ANNOTATION_NAMES, STRINGS, DICTIONARIES };
static const unsigned dictionary_fields[DICTIONARIES] = {1, 2, 3, 29};

struct perfetto {
    struct report *report;
    struct output *output;
    struct text packet, event, interned, inner, entry;
    struct dictionary dictionaries[DICTIONARIES];
    bool has_state;
    struct details details;
    struct map pids;
    int64_t pid;
};

static void put_varint(struct text *message, uint64_t value)
{
    uint8_t *at = (uint8_t *)text_room(message, VARINT_MAX);
    message->size += (size_t)(varint_put(at, value) - at);
}

static void put_integer(struct text *message, unsigned field, uint64_t value)
{
    put_varint(message, field << 3 | WIRE_VARINT);
    put_varint(message, value);
}

static void put_fixed(struct text *message, unsigned field, const void *eight_bytes)
{
    put_varint(message, field << 3 | WIRE_FIXED64);
    text_add_span(message, (struct span){eight_bytes, 8});
}

static void put_bytes(struct text *message, unsigned field, struct span bytes)
{
    put_varint(message, field << 3 | WIRE_BYTES);
    put_varint(message, bytes.size);
    text_add_span(message, bytes);
}

/* It leaves `inner` empty. */
static void put_message(struct text *message, unsigned field, struct text *inner)
{
    put_bytes(message, field, (struct span){inner->data, inner->size});
    inner->size = 0;
}

static uint64_t intern(struct perfetto *perfetto, enum interned which, struct span text)
{
    struct dictionary *names = &perfetto->dictionaries[which];
    size_t known = names->count, id = dictionary_index(names, text) + 1;
    if (id > known) {
        put_integer(&perfetto->entry, INTERNED_ID, id);
        put_bytes(&perfetto->entry, INTERNED_TEXT, text);
        put_message(&perfetto->interned, dictionary_fields[which], &perfetto->entry);
    }
    return id;
}

static void forget_interned(struct perfetto *perfetto)
{
    for (int i = 0; i < DICTIONARIES; i++)
        dictionary_clear(&perfetto->dictionaries[i], NULL);
    perfetto->has_state = false;
}

static void end_packet(struct perfetto *perfetto, unsigned field)
{
    struct text *packet = &perfetto->packet;
    put_integer(packet, PACKET_SEQUENCE, 1);
    put_integer(packet, PACKET_FLAGS, NEEDS_STATE | (perfetto->has_state ? 0 : STATE_CLEARED));
    perfetto->has_state = true;
    if (perfetto->interned.size > 0)
        put_message(packet, PACKET_INTERNED, &perfetto->interned);
    put_message(packet, field, &perfetto->event);
    put_message(&perfetto->output->buffer, TRACE_PACKET, packet);
    output_drain(perfetto->output);
    if (perfetto->dictionaries[STRINGS].count >= MAX_INTERNED)
        forget_interned(perfetto);
}

static void end_event(struct perfetto *perfetto, const struct track *track, enum event_type type,
                      int64_t time_ns)
{
    put_integer(&perfetto->event, EVENT_TYPE, type);
    put_integer(&perfetto->event, EVENT_TRACK, track->number);
    put_integer(&perfetto->packet, PACKET_TIMESTAMP, time_ns > 0 ? (uint64_t)time_ns : 0);
    end_packet(perfetto, PACKET_EVENT);
}

static void begin_process(void *context, const struct process *process)
{
    struct perfetto *perfetto = context;
    char *title OWNED = process_title(process, true);
    perfetto->pid = unique_id(&perfetto->pids, (int64_t)process->pid);
    put_integer(&perfetto->event, TRACK_UUID, PROCESS_UUIDS + process->number);
    put_integer(&perfetto->inner, PROCESS_PID, (uint64_t)perfetto->pid);
    put_bytes(&perfetto->inner, PROCESS_NAME, span_of(title));
    put_message(&perfetto->event, TRACK_PROCESS, &perfetto->inner);
    end_packet(perfetto, PACKET_TRACK);
}

static void begin_track(void *context, struct track *track)
{
    struct perfetto *perfetto = context;
    struct text *descriptor = &perfetto->event, *inner = &perfetto->inner;
    put_integer(descriptor, TRACK_UUID, track->number);
    if (track->kind == TRACK_THREAD) {
        bool is_main = track->tid == (int64_t)track->process->pid;
        put_integer(inner, THREAD_PID, (uint64_t)perfetto->pid);
        /* Pids and tids are one set of numbers here, as they are to the kernel. */
        put_integer(inner, THREAD_TID,
                    (uint64_t)(is_main ? perfetto->pid : unique_id(&perfetto->pids, track->tid)));
        put_bytes(inner, THREAD_NAME, span_of(track->name));
        put_message(descriptor, TRACK_OF_THREAD, inner);
    } else {
        put_integer(descriptor, TRACK_PARENT, PROCESS_UUIDS + track->process->number);
        put_bytes(descriptor, TRACK_NAME, span_of(track->name));
    }
    if (track->kind == TRACK_COUNTER)
        put_message(descriptor, TRACK_OF_COUNTER, inner);
    end_packet(perfetto, PACKET_TRACK);
}

/* With the details at hand. `flow` may be UNKNOWN. */
static void describe(struct perfetto *perfetto, const char *category, const char *name,
                     int64_t flow)
{
    const struct details *details = &perfetto->details;
    struct text *event = &perfetto->event, *annotation = &perfetto->inner;
    put_integer(event, EVENT_CATEGORY, intern(perfetto, CATEGORIES, span_of(category)));
    put_integer(event, EVENT_NAME, intern(perfetto, EVENT_NAMES, span_of(name)));
    for (size_t i = 0; i < details->count; i++) {
        const struct cell *cell = &details->cells[i];
        put_integer(annotation, ANNOTATION_NAME,
                    intern(perfetto, ANNOTATION_NAMES, span_of(details->names[i])));
        if (cell->type == CELL_INTEGER)
            put_integer(annotation, ANNOTATION_INTEGER, (uint64_t)cell->integer);
        else
            put_integer(annotation, ANNOTATION_STRING, intern(perfetto, STRINGS, cell->text));
        put_message(event, EVENT_ANNOTATION, annotation);
    }
    if (flow != UNKNOWN)
        put_fixed(event, EVENT_FLOW, &flow);
}

static void enter(void *context, const struct track *track, const struct slice *slice)
{
    struct perfetto *perfetto = context;
    details_of_slice(&perfetto->details, perfetto->report, track, slice);
    describe(perfetto, slice->category, slice->name, slice->command ? slice->command->id : UNKNOWN);
    end_event(perfetto, track, SLICE_BEGIN, slice->start_ns);
}

static void leave(void *context, const struct track *track, int64_t time_ns)
{
    end_event(context, track, SLICE_END, time_ns);
}

static void add_endpoint(void *context, const struct track *track, const struct endpoint *endpoint)
{
    struct perfetto *perfetto = context;
    if (endpoint->kind == ENDPOINT_COLLECTIVE)
        return;
    details_of_endpoint(&perfetto->details, endpoint);
    describe(perfetto, "message", endpoint->kind == ENDPOINT_SEND ? "send" : "receive",
             endpoint->id);
    end_event(perfetto, track, INSTANT, endpoint->time_ns);
}

static void add_value(void *context, const struct track *track, const struct reading *reading)
{
    struct perfetto *perfetto = context;
    put_fixed(&perfetto->event, EVENT_VALUE, &reading->value);
    end_event(perfetto, track, COUNTER, reading->start_ns);
}

int export_perfetto(struct report *report, struct output *output)
{
    struct perfetto perfetto = {report, .output = output};
    int result = tracks_visit(
        report, &(struct track_visitor){&perfetto, &output->error, begin_process, begin_track,
                                        enter, leave, add_endpoint, .value = add_value});
    struct text *texts[] = {&perfetto.packet, &perfetto.event, &perfetto.interned, &perfetto.inner,
                            &perfetto.entry};
    for (size_t i = 0; i < LENGTH(texts); i++)
        text_free(texts[i]);
    forget_interned(&perfetto);
    details_free(&perfetto.details);
    map_clear(&perfetto.pids, NULL);
    return result;
}
