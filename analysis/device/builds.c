/* The `builds` table, and advice on builds that fail, take long or are repeated. */
#include "report/opencl/opencl.h"

#define SLOW_BUILDS_NS 2000000000
#define SLOW_BUILDS_PERCENT 10 /* of the process's life */
#define LOG_LINES 3
#define LOG_LINE_WIDTH 200

enum { BUILD_SUCCESS = 0, BUILD_ERROR = -2, BUILD_IN_PROGRESS = -3 };

void build_logged(struct study *study, struct caller *caller, const struct fact *fact)
{
    const struct blob *part = map_get(&study->process->blobs, fact_field(fact, LOGGED_PART));
    if (part)
        text_add_span(&caller->log, (struct span){(const char *)part->raw.data, part->raw.size});
}

/* The lines that name an error, or else the first. A semicolon would start a line of the summary.
 */
static void add_log_lines(struct text *message, const char *log)
{
    struct span rest = span_of(log), line;
    bool names_errors = strcasestr(log, "error") != NULL;
    for (int shown = 0; shown < LOG_LINES && span_next(&rest, "\r\n", &line);) {
        if (names_errors && !span_matches_any(line, "*error*"))
            continue;
        line = text_fitting(line, LOG_LINE_WIDTH);
        text_separate(message, "; ");
        for (size_t i = 0; i < line.size; i++)
            if (line.data[i] == ';')
                text_add(message, "\xCD\xBE"); /* U+037E, which looks the same */
            else
                text_add_char(message, line.data[i]);
        shown++;
    }
}

static void add_failure(struct study *study, struct place *place, const struct device *device,
                        const struct event *event, const char *log)
{
    struct cost *cost = &place->costs[FAILED_BUILDS];
    cost->cost_ns = sum_of(cost->cost_ns, event->duration_ns);
    if (cost->count++ > 0)
        return;
    struct text message = {0};
    add_log_lines(&message, log);
    if (message.size == 0)
        text_add(&message, "The library gave no log");
    place->first_log = pool_adopt(&study->pool, text_take(&message));
    cost->device = device;
}

/* Only a source that is built again, with the same options and for the same device, is repeated. */
static void add_success(struct study *study, struct place *place, const struct device *device,
                        const struct fact *fact)
{
    uint64_t source = fact_field(fact, BUILT_SOURCE);
    if (!source)
        return;
    bool *seen = entry_at(&study->sources, source + (uintptr_t)device, sizeof *seen);
    struct cost *cost = &place->costs[*seen ? REPEATED_BUILDS : FIRST_BUILDS];
    *seen = true;
    /* A call that builds for several devices counts once. */
    if (fact_field(fact, BUILT_PLACE) == 0) {
        cost->count++;
        cost->cost_ns = sum_of(cost->cost_ns, fact->event->duration_ns);
    }
}

static void add_row(struct study *study, const struct fact *fact, const struct device *device,
                    const struct place *place, const char *log)
{
    const struct process *process = study->process;
    int status = (int)fact_field(fact, BUILT_STATUS);
    sqlite3_stmt *builds = database_inserter(study->database, "builds");
    INSERT(study->database, builds, PROCESS_CELLS(process), integer_cell(fact->tid),
           text_cell(device->name), text_cell(blob_text(process, fact_field(fact, BUILT_FUNCTION))),
           text_cell(blob_text(process, fact_field(fact, BUILT_OPTIONS))),
           integer_cell(fact->event->start_ns), integer_cell(fact->event->duration_ns),
           text_cell(status == BUILD_SUCCESS       ? "CL_BUILD_SUCCESS"
                     : status == BUILD_ERROR       ? "CL_BUILD_ERROR"
                     : status == BUILD_IN_PROGRESS ? "CL_BUILD_IN_PROGRESS"
                                                   : NULL),
           text_cell(place->site), text_cell(log));
    sqlite3_finalize(builds);
}

void build_add(struct study *study, struct caller *caller, const struct fact *fact)
{
    const struct event *event = fact->event;
    struct device *device = device_named(study, fact_field(fact, BUILT_DEVICE));
    struct place *place = place_of_fact(study, caller, fact);
    struct text log = {0};
    text_add_valid(&log, (struct span){caller->log.data, caller->log.size});
    if (fact_field(fact, BUILT_LOG_SIZE) > caller->log.size)
        text_printf(&log, "\n(%llu more bytes were not recorded)",
                    (unsigned long long)(fact_field(fact, BUILT_LOG_SIZE) - caller->log.size));
    text_free(&caller->log);
    if (fact_field(fact, BUILT_PLACE) == 0)
        *PUSH(study->builds) =
            (struct build){event->start_ns, event->start_ns + event->duration_ns};
    if (selection_has_time(study->selection, event->start_ns)) {
        /* Threads may build at once, and these come in the order of their ends. */
        cover_add(&device->builds, event->start_ns, event->start_ns + event->duration_ns, true);
        if (study->selection->categories & CATEGORY_GPU_TRACE)
            add_row(study, fact, device, place, text_string(&log));
        if ((int)fact_field(fact, BUILT_STATUS) == BUILD_ERROR)
            add_failure(study, place, device, event, text_string(&log));
        else
            add_success(study, place, device, fact);
    }
    text_free(&log);
}

int64_t builds_time_in(struct study *study, int64_t from_ns, int64_t until_ns)
{
    const struct build *builds = study->builds.items;
    size_t low = 0, high = study->builds.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (builds[middle].end_ns <= from_ns)
            low = middle + 1;
        else
            high = middle;
    }
    struct cover cover = {from_ns, 0};
    for (; low < study->builds.count && builds[low].start_ns < until_ns; low++)
        cover_add(&cover, builds[low].start_ns,
                  builds[low].end_ns < until_ns ? builds[low].end_ns : until_ns, true);
    return cover.total_ns;
}

static void advise_at(struct study *study, const struct place *place)
{
    const struct cost *failed = &place->costs[FAILED_BUILDS], *first = &place->costs[FIRST_BUILDS],
                      *repeated = &place->costs[REPEATED_BUILDS];
    if (failed->count)
        advise(study, "failed_build",
               format("%s failed for %s", counted(failed->count, "build", "builds").text,
                      failed->device->name),
               failed->cost_ns, format("%s", place->first_log), place, "builds");
    if (repeated->count)
        advise(study, "repeated_build",
               format("%s of a source already built",
                      counted(repeated->count, "build", "builds").text),
               repeated->cost_ns,
               format("Keep the cl_program, as the source, options and device were the same"),
               place, "builds");
    if (first->cost_ns >= SLOW_BUILDS_NS &&
        first->cost_ns >= study->wall_ns / 100 * SLOW_BUILDS_PERCENT)
        advise(
            study, "slow_build",
            format("%s from source", counted(first->count, "build", "builds").text), first->cost_ns,
            format(
                "Save CL_PROGRAM_BINARIES, and load them with clCreateProgramWithBinary next time"),
            place, "builds");
}

void builds_advise(struct study *study)
{
    EACH (place, study->places)
        advise_at(study, *place);
}
