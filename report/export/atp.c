/*
 * CodeXL's application trace. A section lists each thread's id, its number of lines and then the
 * lines, so the run is read once to count them, and once more for each section.
 */
#include "analysis/records/values.h"
#include "report/export/atp_names.h"
#include "report/export/export.h"
#include "report/tracks/tracks.h"
#include "support/messages.h"

enum section { SECTION_CALLS, SECTION_TIMES, SECTION_MARKERS, SECTIONS };

struct atp_thread {
    int64_t tid, calls, regions;
};

struct atp {
    struct report *report;
    struct output *output;
    struct text *text, value;
    enum section section;
    VECTOR(struct atp_thread) threads; /* by the number of their tracks */
    struct map tids, numbers;          /* `numbers` is by function */
    VECTOR(bool) open;                 /* for each open slice: whether it is a region */
    int64_t calls, regions;
};

static bool is_call(const struct slice *slice)
{
    return slice->event && slice->api->paradigm == PARADIGM_OPENCL;
}

static bool is_region(const struct slice *slice)
{
    return slice->event && slice->api->has_regions;
}

/* The format has no quoting, so the characters that its reader looks for become `instead`. */
static void add_word(struct atp *atp, struct span word, const char *reserved, const char *instead)
{
    struct text printable = {0};
    text_add_printable(&printable, word);
    for (size_t i = 0; i < printable.size; i++)
        if (strchr(reserved, printable.data[i]))
            text_add(atp->text, instead);
        else
            text_add_char(atp->text, printable.data[i]);
    text_add(atp->text, printable.size ? "" : "NULL");
    text_free(&printable);
}

static void add_value(struct atp *atp)
{
    add_word(atp, (struct span){atp->value.data, atp->value.size}, "=();/*", "_");
    atp->value.size = 0;
}

static void add_parameter(struct atp *atp, const struct track *track, const struct event *event,
                          unsigned index)
{
    if (index < event->site->function->prototype.count)
        text_add_parameter(&atp->value, track->process, event->site->function, index,
                           event->values[index]);
    add_value(atp);
}

/* CL_SUCCESS = clFinish ( 0x5581 ) */
static void add_call(struct atp *atp, const struct track *track, const struct slice *slice)
{
    const struct event *event = slice->event;
    if (!slice->pending && !(event->flags & RECORD_UNWOUND))
        text_add_result(&atp->value, track->process, event->site->function, event->result);
    add_value(atp);
    text_add(atp->text, " = ");
    add_word(atp, span_of(slice->name), " =();/*", "_");
    text_add(atp->text, " ( ");
    for (unsigned i = 0; i < event->site->function->prototype.count; i++) {
        text_add(atp->text, i ? ";" : "");
        add_parameter(atp, track, event, i);
    }
    text_add(atp->text, " )\n");
}

static void add_time(struct atp *atp, int64_t time_ns)
{
    text_printf(atp->text, "%-20lld ", time_ns > 0 ? (long long)time_ns : 0);
}

static void add_sizes(struct atp *atp, const char *sizes)
{
    text_add(atp->text, " {");
    add_word(atp, span_of(sizes), "x", ",");
    text_add(atp->text, "}");
}

/* The trace does not say which context a queue is of, so all are context 0. */
static void add_command(struct atp *atp, const struct track *track, const struct slice *slice)
{
    const struct device_command *command = slice->command;
    const struct atp_command *known = atp_command_of(slice->name);
    if (!known || command->start_ns == UNKNOWN || command->duration_ns == UNKNOWN)
        return;
    text_printf(atp->text, "%-7d CL_COMMAND_%-28s ", known->number, known->name);
    add_time(atp, command->queued_ns);
    add_time(atp, command->submit_ns == UNKNOWN ? command->queued_ns : command->submit_ns);
    add_time(atp, command->start_ns);
    add_time(atp, command->start_ns + command->duration_ns);
    text_printf(atp->text, "%-9lld ", command->queue > 0 ? (long long)command->queue : 0);
    add_parameter(atp, track, slice->event, 0);
    text_add(atp->text, " 0 0x0 ");
    add_word(atp, span_of(command->device), " ", "_");
    if (command->kernel) {
        text_add_char(atp->text, ' ');
        add_parameter(atp, track, slice->event, 1);
        text_add_char(atp->text, ' ');
        add_word(atp, span_of(command->kernel), " ", "_");
        add_sizes(atp, command->global_size);
        add_sizes(atp, command->local_size);
    } else if (known->has_bytes && command->bytes != UNKNOWN) {
        text_printf(atp->text, " %lld", (long long)command->bytes);
    }
}

static void add_times(struct atp *atp, const struct track *track, const struct slice *slice)
{
    uintptr_t key = (uintptr_t)slice->event->site->function;
    if (!map_get(&atp->numbers, key))
        map_set(&atp->numbers, key, (void *)(intptr_t)(atp_function_number(slice->name) + 1));
    text_printf(atp->text, "%-4d ", (int)(intptr_t)map_get(&atp->numbers, key) - 1);
    add_word(atp, span_of(slice->name), " =();/*", "_");
    text_add_char(atp->text, ' ');
    add_time(atp, slice->start_ns);
    add_time(atp, slice->end_ns);
    if (slice->command)
        add_command(atp, track, slice);
    text_add_char(atp->text, '\n');
}

static void count(void *context, const struct track *track, const struct slice *slice)
{
    struct atp *atp = context;
    VECTOR_REACH(atp->threads, track->number + 1);
    struct atp_thread *thread = &atp->threads.items[track->number];
    if (!thread->tid && (is_call(slice) || is_region(slice)))
        thread->tid = unique_id(&atp->tids, track->tid);
    thread->calls += is_call(slice);
    thread->regions += is_region(slice);
    atp->calls += is_call(slice);
    atp->regions += is_region(slice);
}

static void begin_track(void *context, struct track *track)
{
    struct atp *atp = context;
    VECTOR_REACH(atp->threads, track->number + 1);
    const struct atp_thread *thread = &atp->threads.items[track->number];
    int64_t lines = atp->section == SECTION_MARKERS ? 2 * thread->regions : thread->calls;
    if (lines > 0)
        text_printf(atp->text, "%lld\n%lld\n", (long long)thread->tid, (long long)lines);
}

static void enter(void *context, const struct track *track, const struct slice *slice)
{
    struct atp *atp = context;
    bool is_marker = *PUSH(atp->open) = atp->section == SECTION_MARKERS && is_region(slice);
    if (is_marker) {
        text_add(atp->text, "clBeginPerfMarker ");
        add_word(atp, span_of(slice->name), " ", "&nbsp;");
        text_add_char(atp->text, ' ');
        add_time(atp, slice->start_ns);
        text_add(atp->text, "Default\n");
    } else if (atp->section == SECTION_CALLS && is_call(slice)) {
        add_call(atp, track, slice);
    } else if (atp->section == SECTION_TIMES && is_call(slice)) {
        add_times(atp, track, slice);
    }
    output_drain(atp->output);
}

static void leave(void *context, const struct track *track, int64_t time_ns)
{
    struct atp *atp = context;
    (void)track;
    if (atp->open.items[--atp->open.count])
        text_printf(atp->text, "clEndPerfMarker %lld\n", time_ns > 0 ? (long long)time_ns : 0);
}

static void add_header(struct atp *atp)
{
    char *command OWNED =
        database_text(&atp->report->database, "SELECT value FROM meta WHERE key = 'command'");
    struct span arguments = span_of(command), program = {0}, rest;
    span_next(&arguments, " ", &program);
    text_add(atp->text, "TraceFileVersion=3.2\nProfilerVersion=" VERSION "\nApplication=");
    text_add_printable(atp->text, program);
    text_add(atp->text, "\nApplicationArgs=");
    if (span_next(&arguments, "", &rest))
        text_add_printable(atp->text, rest);
    text_add(atp->text, "\nWorkingDirectory=\nUserTimer=False\nOS Version=Linux\nDisplayName=");
    text_add_printable(atp->text, span_of(atp->report->directory));
    text_add(atp->text, "\nCLExcludedAPIs=\n");
}

static int add_sections(struct atp *atp)
{
    static const char *const titles[SECTIONS] = {"ocl API Trace", "ocl Timestamp", "Perfmarker"};
    if (atp->calls == 0)
        return fail("%s has no OpenCL calls, which are what atp holds (try --format perfetto)",
                    atp->report->directory);
    add_header(atp);
    for (; atp->section < (atp->regions ? SECTIONS : SECTION_MARKERS); atp->section++) {
        text_printf(atp->text, "=====%s Output=====\n", titles[atp->section]);
        if (tracks_visit(atp->report, &(struct track_visitor){atp, &atp->output->error,
                                                              .begin_track = begin_track,
                                                              .enter = enter, .leave = leave}))
            return -1;
    }
    return 0;
}

int export_atp(struct report *report, struct output *output)
{
    struct atp atp = {report, output, .text = &output->buffer};
    int result = tracks_visit(report, &(struct track_visitor){&atp, .enter = count})
                     ? -1
                     : add_sections(&atp);
    text_free(&atp.value);
    free(atp.threads.items);
    free(atp.open.items);
    map_clear(&atp.tids, NULL);
    map_clear(&atp.numbers, NULL);
    return result;
}
