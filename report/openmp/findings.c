/* Advice on parallel regions, and on the code between them. */
#include "report/openmp/openmp.h"

#include "report/findings/effects.h"
#include "report/path/path.h"

#include <math.h>

#define SHORTEST_ADVISED_RUN_NS 50000000
#define NOTABLE 0.02        /* of the run */
#define REGIONS_WEIGHED 6   /* the most wasteful */
#define FUNCTIONS_WEIGHED 3 /* of serial code */

#define SMALL_WORK_NS 50000 /* of a thread in a region */
#define MUCH_OVERHEAD 0.3   /* of the threads' time there */
#define CHUNK_NS 10000      /* makes what a dynamic schedule costs for each chunk small */
#define CHUNKS_PER_THREAD 8
#define USES_REGIONS 0.05 /* of a process's time; with less, OpenMP is a detail of a library */

const struct rule openmp_rules[] = {
    {"uneven_region", FIX_EFFECTS, .explains_waits = true, .least_share = 0.04,
     .help = "OpenMP threads wait for the slowest of their team, and not because of a lock or "
             "a message. The saving is that of even shares up to each barrier. When ranks are "
             "compared, a region counts as its threads' mean, so only a rank with more work is "
             "an `imbalance`"},
    {"small_region", FIX_EFFECTS, .least_share = 0.04,
     .help = "Each thread of a region has under 50 µs of work, and three tenths of the time is "
             "overhead. The saving is that of running it on one thread, or where that would be "
             "slower, of not forking it each time"},
    {"serial_code", FIX_EFFECTS, .least_share = 0.05,
     .help = "A function runs between the regions, in a program that spends a twentieth of its "
             "time in regions. The saving is that of sharing it among all the threads"},
    {0},
};

/* One directive, in all processes. */
struct region {
    struct path_model *model;
    const char *site;
    struct map sites; /* by their pointers */
    int64_t process;  /* that loses most in it */
    int64_t processes, threads, count;
    double wall_ns, work_ns, imbalance_ns, overhead_ns, all_ns;
};

static bool is_in_region(const struct region *region, const struct activity *activity)
{
    const struct region_scope *scope = activity->key.region;
    return scope && scope->parallel && map_get(&region->sites, (uintptr_t)scope->parallel);
}

static bool is_work_in_region(const void *region, const struct activity *activity)
{
    return is_in_region(region, activity) && is_shareable(activity);
}

/* ---- Uneven regions ---- */

/* A chunk is long enough to be worth fetching, and short enough to even out. */
static void add_dynamic(struct text *text, const struct region *region, int64_t iterations)
{
    const double each_ns = region->work_ns / (double)region->count / (double)iterations;
    const int64_t most = iterations / region->threads / CHUNKS_PER_THREAD;
    int64_t chunk = 1;
    while ((double)chunk * each_ns < CHUNK_NS && 2 * chunk <= most)
        chunk *= 2;
    text_add(text, "dynamic");
    if (chunk > 1)
        text_printf(text, ",%lld", (long long)chunk);
}

static void advise_on_loop(struct text *text, const struct region *region, const char *loop,
                           const char *schedule, int64_t iterations)
{
    const bool at_runtime = strchr(schedule, ':');
    const char *kind = at_runtime ? strchr(schedule, ':') + 1 : schedule;
    if (strcmp(kind, "sections") == 0) {
        text_add(text, "its sections differ in length: split the longest");
    } else if (iterations <= region->threads) {
        text_printf(text,
                    "the loop at %s has only %s iterations: divide the work more finely, as "
                    "with collapse",
                    loop, brief_count(iterations).text);
    } else if (strcmp(kind, "dynamic") == 0) {
        text_printf(text,
                    "the loop at %s is dynamic already: split its longest iterations, or put "
                    "them first",
                    loop);
    } else {
        text_printf(text, "the loop at %s has the schedule %s: try %s", loop, kind,
                    at_runtime ? "OMP_SCHEDULE=" : "schedule(");
        if (strncmp(kind, "dynamic", strlen("dynamic")) == 0)
            text_add(text, "dynamic");
        else
            add_dynamic(text, region, iterations);
        text_add(text, at_runtime ? "" : ")");
    }
}

/* By the part of the region, up to one barrier, that has most of the imbalance. */
static void advise(struct text *text, const struct region *region)
{
    EACH_ROW (row, &region->model->report->database,
              "SELECT barrier, loop, schedule, max(iterations), has_tasks FROM parallel_stages"
              " JOIN parallel_sites USING (process, site_id) WHERE site = %Q GROUP BY 1, 2, 3, 5"
              " ORDER BY total(imbalance_ns) DESC LIMIT 1",
              region->site) {
        text_add(text, "; ");
        if (row_integer(row, 4))
            text_add(text,
                     "they run out of tasks: make more and shorter ones, and make them early");
        else if (row_text(row, 1) && row_text(row, 2))
            advise_on_loop(text, region, row_text(row, 1), row_text(row, 2), row_integer(row, 3));
        else
            text_printf(text,
                        "if the work%s%s is a loop, try schedule(dynamic), and else share it out",
                        row_text(row, 0) ? " before the barrier at " : "",
                        row_text(row, 0) ? row_text(row, 0) : "");
    }
}

static void name_slowest(struct text *text, const struct region *region)
{
    struct report *report = region->model->report;
    const int64_t rank = report->run.processes.items[region->process - 1]->rank;
    EACH_ROW (row, &report->database,
              "SELECT thread, max(work) * (count(*) - 1) > 1.2 * (total(work) - max(work)) FROM"
              " (SELECT thread, total(work_ns) AS work FROM parallel_parts JOIN parallel_sites"
              " USING (process, site_id) WHERE site = %Q AND process = %lld GROUP BY 1)",
              region->site, (long long)region->process) {
        if (row_integer(row, 1) == 1)
            text_printf(text, "thread %lld", (long long)row_integer(row, 0));
        else
            text_add(text, "one thread or another");
    }
    if (rank != UNKNOWN)
        text_printf(text, " of rank %lld", (long long)rank);
}

/* What all threads run alike is not the cause. */
static void add_uneven(const struct region *region)
{
    struct path_model *model = region->model;
    path_rows rows = path_rows_of(model, false, is_work_in_region, region);
    const struct path_row *cause = NULL;
    double most_ns = 0;
    EACH (row, rows) {
        double excess_ns =
            row->path_ns - row->total_ns / (double)(region->threads * region->processes);
        cause = excess_ns > most_ns ? row : cause;
        most_ns = fmax(most_ns, excess_ns);
    }
    if (cause) {
        struct text message = {0};
        char *code OWNED = describe_row(cause->kind, &cause->label);
        name_slowest(&message, region);
        text_printf(&message, " takes longest, in %s; its threads wait for %.0f%% of their time",
                    code, 100 * region->imbalance_ns / region->all_ns);
        advise(&message, region);
        finding_add(model->report,
                    &(struct finding){region->process, "uneven_region", region->site,
                                      (int64_t)region->imbalance_ns, text_string(&message),
                                      region->site, "parallel_regions", code});
        EACH (activity, model->graph.activities)
            if (is_in_region(region, *activity))
                finding_affects(model->report, *activity, (struct effect){1, .evens = true});
        text_free(&message);
    }
    path_rows_free(&rows);
}

/* ---- Small regions ---- */

/* On one thread, nothing of the runtime is left. In a larger region, its barriers are. */
static void add_small(const struct region *region)
{
    struct path_model *model = region->model;
    const bool pays = region->work_ns > region->wall_ns;
    char *message OWNED = format(
        "it runs %s times, with %s of work each time, and takes %s on %lld threads; %s",
        brief_count(region->count / region->processes).text,
        brief_duration(region->work_ns / (double)region->count).text,
        brief_duration(region->wall_ns / (double)region->count).text, (long long)region->threads,
        pays ? "make one region of many, outside the loop that runs it"
             : "remove its directive, or move that to an outer loop. An `if` clause saves less");
    finding_add(model->report, &(struct finding){region->process, "small_region", region->site,
                                                 (int64_t)region->overhead_ns, message,
                                                 region->site, "parallel_regions", region->site});
    EACH (item, model->graph.activities) {
        const struct activity *activity = *item;
        if (!is_in_region(region, activity))
            continue;
        if (pays && span_matches_any(span_of(activity->key.name), "omp_fork,omp_idle"))
            finding_affects(model->report, activity, (struct effect){.scale = 0});
        else if (!pays)
            finding_affects(model->report, activity,
                            (struct effect){is_shareable(activity) ? (double)region->threads : 0,
                                            .evens = true});
    }
}

static void judge_region(struct region *region)
{
    struct report *report = region->model->report;
    const double notable_ns = NOTABLE * (double)region->model->wall_ns * (double)region->threads;
    const bool is_small =
        region->work_ns < SMALL_WORK_NS * (double)region->count * (double)region->threads &&
        region->overhead_ns > MUCH_OVERHEAD * region->all_ns;
    EACH_ROW (row, &report->database, "SELECT process, site_id FROM parallel_sites WHERE site = %Q",
              region->site) {
        const struct process *process = report->run.processes.items[row_integer(row, 0) - 1];
        map_set(&region->sites, (uintptr_t)&process->sites.items[row_integer(row, 1)], region);
    }
    if (is_small && region->overhead_ns > notable_ns)
        add_small(region);
    else if (!is_small && region->imbalance_ns > notable_ns)
        add_uneven(region);
    map_clear(&region->sites, NULL);
}

static void find_in_regions(struct path_model *model)
{
    EACH_ROW (
        row, &model->report->database,
        "SELECT site, heaviest(process, imbalance_ns + overhead_ns), count(*), max(threads),"
        " sum(count), total(wall_ns), total(work_ns), total(imbalance_ns), total(overhead_ns),"
        " total(work_ns + imbalance_ns + overhead_ns + lock_ns) FROM parallel_regions"
        " JOIN (SELECT process FROM time_processes WHERE is_whole) USING (process)"
        " WHERE threads > 1 AND count > 0 AND site NOT NULL GROUP BY 1"
        " ORDER BY total(imbalance_ns + overhead_ns) DESC LIMIT %d",
        REGIONS_WEIGHED)
        if (row_integer(row, 1) != UNKNOWN)
            judge_region(&(struct region){model,
                                          row_text(row, 0),
                                          {0},
                                          row_integer(row, 1),
                                          row_integer(row, 2),
                                          row_integer(row, 3),
                                          row_integer(row, 4),
                                          sqlite3_column_double(row, 5),
                                          sqlite3_column_double(row, 6),
                                          sqlite3_column_double(row, 7),
                                          sqlite3_column_double(row, 8),
                                          sqlite3_column_double(row, 9)});
}

/* ---- Serial code ---- */

struct serial_process {
    int64_t main_tid, threads, cpus;
};

struct serial_search {
    const struct path_model *model;
    struct map processes; /* by number */
};

static const struct serial_process *serial_process_of(const struct serial_search *search,
                                                      const struct activity *activity)
{
    return activity->key.process ? map_get(&search->processes, activity->key.process->number)
                                 : NULL;
}

/*
 * A call such as a join or a lock is slow for what another thread does. No directive can share out
 * the Python or Java around a library's regions.
 */
static bool is_serial(const void *context, const struct activity *activity)
{
    const struct serial_search *search = context;
    const struct serial_process *process = serial_process_of(search, activity);
    const struct activity_key *key = &activity->key;
    const struct label *label = &search->model->labels[activity->id];
    return process && search->model->graph.lines.items[key->line].tid == process->main_tid &&
           !(key->region && key->region->parallel) && label->function && !label->is_managed &&
           (key->kind == ACTIVITY_CODE || key->kind == ACTIVITY_BLOCKED);
}

static void add_serial(struct path_model *model, const struct serial_search *search,
                       const struct path_row *row)
{
    const struct activity *longest = row->activities.items[0];
    EACH (activity, row->activities)
        longest = (*activity)->path_ns > longest->path_ns ? *activity : longest;
    const int64_t idle = serial_process_of(search, longest)->threads - 1;
    char *code OWNED = describe_row(row->kind, &row->label);
    char *message OWNED = format(
        "it takes %s outside the parallel regions, while %lld %s idle; %s",
        brief_duration(row->path_ns).text, (long long)idle, idle == 1 ? "thread is" : "threads are",
        row->kind == ACTIVITY_CODE ? "run it in parallel too"
                                   : "let all take a part in it, or let them work meanwhile");
    finding_add(model->report, &(struct finding){longest->key.process->number, "serial_code", code,
                                                 (int64_t)(row->path_ns * (double)idle), message,
                                                 row->label.site, "efficiency", code});
    EACH (activity, row->activities) {
        const struct serial_process *process = serial_process_of(search, *activity);
        const bool lacks_cpus = row->kind == ACTIVITY_CODE && process->cpus != UNKNOWN &&
                                process->cpus < process->threads;
        finding_affects(
            model->report, *activity,
            (struct effect){.scale = 1 / (double)(lacks_cpus ? process->cpus : process->threads)});
    }
}

/* After a delayed start, this much may have been in a region that began unrecorded. */
static double time_before_first_fork(const struct path_model *model)
{
    if (!model->report->run.was_paused)
        return 0;
    return (double)(model->wall_ns -
                    database_integer(
                        &model->report->database,
                        "SELECT coalesce(max(wall_ns), 0) FROM (SELECT total(wall_ns) AS"
                        " wall_ns FROM time_parts WHERE region IS NULL GROUP BY process)"));
}

static void find_serial_code(struct path_model *model)
{
    struct serial_search search = {.model = model};
    EACH_ROW (row, &model->report->database,
              "SELECT process, main_tid, threads, cpus FROM time_processes t WHERE is_whole AND"
              " threads > 1 AND process IN (SELECT process FROM (SELECT process, total(wall_ns) AS"
              "  inside_ns FROM parallel_regions WHERE level = 1 AND threads > 1 GROUP BY 1)"
              " JOIN (SELECT process, total(wall_ns - mpi_ns) AS all_ns FROM time_parts"
              "  WHERE region IS NULL GROUP BY 1) USING (process) WHERE inside_ns > %f * all_ns)",
              USES_REGIONS)
        *(struct serial_process *)map_value(&search.processes, (uint64_t)row_integer(row, 0),
                                            sizeof(struct serial_process)) =
            (struct serial_process){row_integer(row, 1), row_integer(row, 2), row_integer(row, 3)};
    const double unsure_ns = time_before_first_fork(model);
    path_rows rows = path_rows_of(model, false, is_serial, &search);
    EACH (row, rows)
        if (row - rows.items < FUNCTIONS_WEIGHED &&
            row->path_ns > NOTABLE * (double)model->wall_ns + 2 * unsure_ns)
            add_serial(model, &search, row);
    path_rows_free(&rows);
    map_clear(&search.processes, free);
}

void openmp_add_findings(void *state)
{
    struct report *report = state;
    struct path_model *model = report->model;
    if (!model || !model->graph.has_teams || model->wall_ns < SHORTEST_ADVISED_RUN_NS ||
        database_integer(&report->database,
                         "SELECT count(*) FROM findings WHERE rule = 'deadlock'") > 0)
        return;
    find_crowded_teams(model);
    if (model->has_gaps)
        return;
    find_in_regions(model);
    find_serial_code(model);
}
