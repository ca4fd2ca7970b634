/* The parts that `parallel_regions` is made of. */
#include "report/openmp/openmp.h"

#include "analysis/symbols/frames.h"

#define NEAR_LINES 4

static const char schema[] =
    "CREATE TABLE parallel_parts (process INTEGER, site_id INTEGER, interval INTEGER,"
    " thread INTEGER, count INTEGER, threads INTEGER, level INTEGER, tasks INTEGER,"
    " wall_ns INTEGER, work_ns INTEGER, imbalance_ns INTEGER, lock_ns INTEGER);"
    "CREATE TABLE parallel_stages (process INTEGER, site_id INTEGER, barrier TEXT, loop TEXT,"
    " schedule TEXT, iterations INTEGER, has_tasks INTEGER, imbalance_ns INTEGER);"
    "CREATE INDEX parallel_stages_by_site ON parallel_stages (process, site_id);"
    "CREATE TABLE parallel_sites (process INTEGER, site_id INTEGER, site TEXT,"
    " PRIMARY KEY (process, site_id)) WITHOUT ROWID";

void *openmp_begin(struct report *report)
{
    database_run(&report->database, "%s", schema);
    return report;
}

/* With no `file` where that is not known. */
static struct frame line_of(struct symbols *symbols, const struct site *site)
{
    struct frame *frame = site ? frame_of_site(symbols, site) : NULL;
    if (frame)
        frame_find_line(frame);
    return frame ? *frame : (struct frame){0};
}

/* GCC calls the function that it outlines from `solve` `solve._omp_fn.0`. The caller frees it. */
static char *name_outlined(const char *site)
{
    const char *suffix = site ? strstr(site, "._omp_fn.") : NULL;
    const char *place = suffix ? strrchr(site, '(') : NULL;
    if (!place || place < suffix)
        return site ? format("%s", site) : NULL;
    const char *clone = strstr(site, " [clone ");
    return format("%.*s %s", (int)((clone && clone < suffix ? clone : suffix) - site), site, place);
}

/*
 * The outlined function starts at the directive, or at the statement after it. The call is at the
 * directive, unless it was a jump.
 */
static char *name_region(struct symbols *symbols, const struct teams *teams,
                         const struct site *site)
{
    const struct site *caller = map_get(&teams->callers, (uintptr_t)site);
    const struct frame start = line_of(symbols, site), call = line_of(symbols, caller);
    const bool is_near = start.file && call.file && strcmp(start.file, call.file) == 0 &&
                         call.line <= start.line && call.line + NEAR_LINES > start.line;
    return name_outlined(symbols_site(symbols, caller && (is_near || !start.file) ? caller : site));
}

/* As OMP_SCHEDULE has it, such as `dynamic,4`. The caller frees it. */
static char *name_schedule(const struct stage_key *key)
{
    static const char *const names[] = OPENMP_SCHEDULE_NAMES;
    const int64_t schedule = key->schedule & ~(int64_t)SCHEDULE_AT_RUNTIME;
    struct text text = {0};
    if (!key->loop || schedule == SCHEDULE_UNKNOWN || schedule > SCHEDULE_SECTIONS)
        return NULL;
    text_printf(&text, "%s%s", key->schedule & SCHEDULE_AT_RUNTIME ? "runtime:" : "",
                names[schedule]);
    if (key->chunk > (schedule == SCHEDULE_STATIC ? 0 : 1) && schedule < SCHEDULE_AUTO)
        text_printf(&text, ",%lld", (long long)key->chunk);
    return text_take(&text);
}

/* Inside a region, the function's name is the compiler's, so a line goes without it. */
static char *name_place(struct symbols *symbols, const struct site *site)
{
    const struct frame frame = line_of(symbols, site);
    if (!frame.file)
        return site ? name_outlined(symbols_site(symbols, site)) : NULL;
    return format("%s:%d", span_base_name(span_of(frame.file)).data, frame.line);
}

static void add_stages(struct report *report, const struct process *process,
                       const struct teams *teams)
{
    sqlite3_stmt *stages = database_inserter(&report->database, "parallel_stages");
    EACH (entry, teams->stages) {
        const struct stage_sum *sum = entry->value;
        const struct stage_key *key = &sum->key;
        char *schedule OWNED = name_schedule(key);
        char *barrier OWNED = name_place(report->symbols, key->barrier);
        char *loop OWNED = name_place(report->symbols, key->loop);
        INSERT(&report->database, stages, integer_cell(process->number),
               integer_cell(key->region - process->sites.items), text_cell(barrier),
               text_cell(loop), text_cell(schedule),
               integer_cell(key->loop ? sum->iterations : UNKNOWN), integer_cell(key->has_tasks),
               integer_cell(sum->imbalance_ns));
    }
    sqlite3_finalize(stages);
}

void openmp_add_rows(struct report *report, const struct process *process,
                     const struct teams *teams)
{
    struct database *database = &report->database;
    struct map named = {0};
    if (teams->regions.count == 0)
        return;
    sqlite3_stmt *parts = database_inserter(database, "parallel_parts"),
                 *sites = database_inserter(database, "parallel_sites");
    EACH (entry, teams->regions) {
        const struct region_sum *sum = entry->value;
        const struct cell site = integer_cell(sum->key.site - process->sites.items);
        INSERT(database, parts, integer_cell(process->number), site,
               integer_cell(sum->key.interval), integer_cell(sum->key.thread),
               integer_cell(sum->count), integer_cell(sum->threads), integer_cell(sum->level),
               integer_cell(sum->tasks), integer_cell(sum->wall_ns), integer_cell(sum->work_ns),
               integer_cell(sum->imbalance_ns), integer_cell(sum->lock_ns));
        if (map_get(&named, (uintptr_t)sum->key.site))
            continue;
        char *name OWNED = name_region(report->symbols, teams, sum->key.site);
        INSERT(database, sites, integer_cell(process->number), site, text_cell(name));
        map_set(&named, (uintptr_t)sum->key.site, report);
    }
    map_clear(&named, NULL);
    sqlite3_finalize(parts);
    sqlite3_finalize(sites);
    add_stages(report, process, teams);
}
