/* One process's OpenCL records, each handed to the file that makes sense of it. */
#include "common/hash.h"
#include "report/opencl/opencl.h"

#include <stdio.h>

const struct fact_kind opencl_facts[] = {
    [ENQUEUED] = {"opencl",
                  "enqueued",
                  {"command", "device", "queue", "in_order", "kernel", "global", "local",
                   "resources", "function", "blocking", "direction", "bytes", "to_queued",
                   "to_submit", "to_start", "to_end"}},
    [COMPLETED] = {"opencl",
                   "completed",
                   {"command", "status", "queued", "submit", "start", "end", "to_queued",
                    "to_submit", "to_start", "to_end"}},
    [COUNTED] = {"opencl", "counted", {"command"}},
    [DEVICE] = {"opencl",
                "device",
                {"name", "type", "vendor", "units", "local_memory", "major", "minor", "gpu",
                 "occupancy"}},
    [BUILT] = {"opencl",
               "built",
               {"function", "device", "place", "options", "source", "status", "log_size"}},
    [LOGGED] = {"opencl", "logged", {"part"}},
    [MISSED] = {"opencl", "missed", {"command"}},
    {0},
};

/* What the records of one site are. */
struct meaning {
    bool ours;
    struct fact_layout layout;
    struct lifetime_role lifetime;
    enum wait_role wait;
};

void *entry_at(struct map *map, uint64_t key, size_t size)
{
    void *entry = map_get(map, key);
    if (!entry)
        map_set(map, key, entry = allocate(size));
    return entry;
}

struct device *device_named(struct study *study, uint64_t blob)
{
    const char *name = blob_text(study->process, blob);
    name = name ? name : "";
    EACH (device, study->devices)
        if ((*device)->name == name || strcmp((*device)->name, name) == 0)
            return *device;
    const struct cover empty = {INT64_MIN, 0};
    struct device *device = *PUSH(study->devices) =
        pool_adopt(&study->pool, allocate(sizeof *device));
    *device = (struct device){.name = name,
                              .units = UNKNOWN,
                              .local_memory = UNKNOWN,
                              .shift = UNKNOWN,
                              .builds = empty,
                              .kernels = empty,
                              .transfers = empty,
                              .busy = empty,
                              .first_ns = UNKNOWN};
    return device;
}

static const char *keep(struct study *study, const char *text)
{
    return text ? pool_adopt(&study->pool, format("%s", text)) : NULL;
}

struct place *place_of(struct study *study, const struct event *event)
{
    VECTOR_REACH(study->places_by_site, event->site_id + 1);
    struct place **place = &study->places_by_site.items[event->site_id];
    if (*place)
        return *place;
    const char *site = symbols_site(study->report->symbols, event->site);
    const struct function *function = event->site->function;
    char *text OWNED = format("%s %s", function->name, site ? site : "");
    *place = entry_at(&study->places_by_text, hash_text(text), sizeof **place);
    if (!(*place)->function) {
        **place = (struct place){.function = function->name, .site = keep(study, site)};
        *PUSH(study->places) = *place;
    }
    return *place;
}

struct place *place_of_fact(struct study *study, const struct caller *caller,
                            const struct fact *fact)
{
    bool follows = caller->latest.site && caller->latest.start_ns == fact->event->start_ns;
    return place_of(study, follows ? &caller->latest : fact->event);
}

struct brief counted(int64_t count, const char *one, const char *many)
{
    struct brief brief;
    snprintf(brief.text, sizeof brief.text, "%.14s %.16s", brief_count(count).text,
             count == 1 ? one : many);
    return brief;
}

const char *fact_text(struct study *study, const struct fact *fact, int field)
{
    struct text text = {0};
    if (!fact_field(fact, field))
        return NULL;
    text_add_parameter(&text, fact->process, fact->event->site->function,
                       (unsigned)fact->layout->places[field], fact_field(fact, field));
    const char *kept = text.size ? keep(study, text_string(&text)) : NULL;
    text_free(&text);
    return kept;
}

void advise(struct study *study, const char *rule, char *subject, int64_t cost_ns, char *message,
            const struct place *place, const char *evidence)
{
    const char *site = place ? place->site : NULL;
    char *whole OWNED = site ? format("%s; %s in %s", message, place->function, site) : NULL;
    finding_add(study->report, &(struct finding){study->process->number, rule, subject, cost_ns,
                                                 whole ? whole : message, site, evidence});
    free(subject);
    free(message);
}

static void take_fact(struct study *study, struct caller *caller, const struct fact *fact)
{
    struct command *command;
    switch (fact->layout->kind) {
    case ENQUEUED:
        command = command_enqueued(study, fact, place_of_fact(study, caller, fact));
        command->call_index = caller->calls;
        habits_follow_command(study, caller, command, fact_field(fact, ENQUEUED_IN_ORDER));
        if (fact_field(fact, ENQUEUED_STEPS))
            command_completed(study, fact);
        break;
    case COMPLETED:
        command_completed(study, fact);
        break;
    case COUNTED:
        command_counted(study, fact);
        break;
    case DEVICE:
        device_describe(study, fact);
        break;
    case LOGGED:
        build_logged(study, caller, fact);
        break;
    case BUILT:
        build_add(study, caller, fact);
        break;
    case MISSED:
        study->has_all_commands &= !fact_field(fact, MISSED_COMMAND);
        study->has_all_calls = false;
        break;
    default:
        break;
    }
}

static void take(struct study *study, const struct meaning *meaning, const struct step *step)
{
    const struct event *event = &step->event;
    struct caller *caller = entry_at(&study->callers, step->thread, sizeof *caller);
    if (event->site->function->fact) {
        take_fact(study, caller, &(struct fact){step->process, step->tid, &meaning->layout, event});
        return;
    }
    caller->calls++;
    caller->latest = *event;
    habits_follow_call(study, caller, event->flags & RECORD_FAILED ? BREAKS_RUN : meaning->wait,
                       event);
    if (event->flags & RECORD_FAILED)
        failure_of_call(study, event);
    else if (!(event->flags & RECORD_UNWOUND))
        objects_follow(study, &meaning->lifetime, event);
}

static bool is_ours(const struct function *function)
{
    return function && strcmp(function->api, "opencl") == 0;
}

static void read_records(struct study *study)
{
    const struct process *process = study->process;
    struct meaning *meanings OWNED = allocate((process->sites.count + 1) * sizeof *meanings);
    EACH (site, process->sites)
        if (is_ours(site->function))
            meanings[site - process->sites.items] =
                (struct meaning){true, fact_layout_of(site->function, opencl_facts),
                                 lifetime_role_of(site->function), wait_role_of(site->function)};
    struct selection chunks = WHOLE_RUN;
    chunks.categories = CATEGORY_GPU_TRACE | CATEGORY_GPU_PROFILE;
    struct walk *walk = walk_new(&chunks, BY_END);
    walk_add_process(walk, process);
    for (const struct step *step; (step = walk_next(walk));)
        if (meanings[step->event.site_id].ours)
            take(study, &meanings[step->event.site_id], step);
    walk_free(walk);
}

static bool has_all_calls(const struct report *report, const struct process *process)
{
    bool all = report->run.damage.count == 0 && !process->omitted[OMITTED_UNCOUNTED];
    EACH (tally, process->tallies)
        all &= !is_ours(tally->function);
    return all;
}

static void free_caller(void *caller)
{
    text_free(&((struct caller *)caller)->log);
    free(caller);
}

static void study_free(struct study *study)
{
    struct map *maps[] = {&study->places_by_text, &study->shapes_by_hash, &study->sources,
                          &study->queues,         &study->objects,        &study->failures_by_key};
    for (size_t i = 0; i < LENGTH(maps); i++)
        map_clear(maps[i], free);
    void *vectors[] = {study->devices.items, study->places.items, study->places_by_site.items,
                       study->shapes.items,  study->batch.items,  study->builds.items,
                       study->failures.items};
    for (size_t i = 0; i < LENGTH(vectors); i++)
        free(vectors[i]);
    map_clear(&study->callers, free_caller);
    pool_free(&study->pool);
}

void study_process(struct opencl *opencl, const struct process *process)
{
    struct report *report = opencl->report;
    struct study study = {opencl,           report,
                          opencl->database, &report->translation.selection,
                          process,          .has_all_calls = has_all_calls(report, process)};
    bool uses_opencl = false;
    EACH (function, process->functions)
        uses_opencl |= is_ours(*function);
    if (!uses_opencl)
        return;
    database_run(study.database,
                 "CREATE TEMP TABLE spool (untimed, start_ns INTEGER, command BLOB)");
    study.wall_ns = database_integer(
        study.database, "SELECT wall_ns FROM process_time WHERE process = %u", process->number);
    study.has_all_commands = report->run.damage.count == 0 && !process->omitted[OMITTED_FACT];
    study.spool = database_inserter(study.database, "spool");
    read_records(&study);
    commands_finish(&study);
    sqlite3_finalize(study.spool);
    devices_sweep(&study);
    shapes_finish(&study);
    if (study.selection->categories & CATEGORY_GPU_TRACE) {
        failures_advise(&study);
        builds_advise(&study);
        habits_advise(&study);
        objects_advise(&study);
    }
    database_run(study.database, "DROP TABLE spool");
    study_free(&study);
}
