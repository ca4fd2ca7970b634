/* Filling the database: the parts that sums are made of, and then every table. */
#include "report/calls/call_stacks.h"
#include "report/database/building.h"
#include "report/database/shares.h"
#include "report/mpi/parts.h"
#include "support/messages.h"

static const char schema[] =
    "CREATE TABLE sites (process INTEGER, site_id INTEGER, api TEXT, function TEXT, site TEXT,"
    " activity TEXT, PRIMARY KEY (process, site_id)) WITHOUT ROWID;"
    "CREATE TABLE wait_sites (process INTEGER, site_id INTEGER, wait_site TEXT, wait_stack TEXT,"
    " PRIMARY KEY (process, site_id)) WITHOUT ROWID;"
    "CREATE TABLE call_parts (process INTEGER, tid INTEGER, site_id INTEGER, interval INTEGER,"
    " count INTEGER, errors INTEGER, total_ns INTEGER, min_ns INTEGER, max_ns INTEGER,"
    " inner_ns INTEGER, records INTEGER, histogram BLOB);"
    "CREATE TABLE notes (kind TEXT, gaps INTEGER, text TEXT);";

struct builder {
    struct report *report;
    struct database *database;
    sqlite3_stmt *sites, *call_parts;
    struct thread_times *thread_times;
};

static void add_calls(void *context, const struct call_part *part)
{
    struct builder *builder = context;
    struct cell histogram = {.type = part->histogram.data ? CELL_BYTES : CELL_EMPTY,
                             .text = {(const char *)part->histogram.data, part->histogram.size}};
    INSERT(builder->database, builder->call_parts, integer_cell(part->process->number),
           integer_cell(part->tid), integer_cell(part->site), integer_cell(part->interval),
           integer_cell(part->count), integer_cell(part->errors), integer_cell(part->total_ns),
           integer_cell(part->min_ns), integer_cell(part->max_ns), integer_cell(part->inner_ns),
           integer_cell(part->records), histogram);
}

/* Tallies have no times, threads or sites, so they are in only what asks for none. */
static void add_tallies(struct builder *builder, const struct process *process,
                        const struct site *site)
{
    const struct selection *selection = &builder->report->translation.selection;
    const struct timebase *timebase = &process->timebase;
    if (site->address || !selection_has_all_time(selection) ||
        filter_restricts(selection->filter, FILTER_CALLS))
        return;
    EACH (tally, process->tallies) {
        bool timed = tally->shortest <= tally->longest;
        if (tally->function == site->function)
            add_calls(builder,
                      &(struct call_part){
                          .process = process,
                          .tid = UNKNOWN,
                          .site = (uint32_t)(site - process->sites.items),
                          .interval = UNKNOWN,
                          .count = (int64_t)tally->count,
                          .errors = (int64_t)tally->errors,
                          .total_ns =
                              timed ? timebase_duration(timebase, (int64_t)tally->total) : UNKNOWN,
                          .min_ns = timed ? timebase_duration(timebase, (int64_t)tally->shortest)
                                          : UNKNOWN,
                          .max_ns = timed ? timebase_duration(timebase, (int64_t)tally->longest)
                                          : UNKNOWN,
                      });
    }
}

static void add_sites(struct builder *builder, const struct process *process)
{
    uint32_t categories = builder->report->translation.selection.categories;
    EACH (site, process->sites) {
        const struct function *function = site->function;
        if (!function || !(function->fact || function->category & categories))
            continue;
        INSERT(builder->database, builder->sites, integer_cell(process->number),
               integer_cell(site - process->sites.items), text_cell(function->api),
               text_cell(function->name), text_cell(symbols_site(builder->report->symbols, site)),
               text_cell(activity_of(function)));
        add_tallies(builder, process, site);
    }
}

/* Sorting on several threads leaves equal rows in any order, which would decide ties in most sums.
 */
static void create_tables(struct report *report, bool sums)
{
    const unsigned helpers = report->translation.jobs > 1 ? report->translation.jobs : 0;
    EACH_TABLE (table) {
        if (table->streamed || sums != (table->source != NULL))
            continue;
        if (table->is_whole)
            database_run(&report->database, "PRAGMA threads = %u", helpers);
        table_create(table, &report->database);
        if (table->is_whole)
            database_run(&report->database, "PRAGMA threads = 0");
    }
}

/* Without `states`, no topic listens. */
static void sum_calls(struct builder *builder, struct selection selection, bool stores_sums,
                      void *const *states)
{
    const struct translation *translation = &builder->report->translation;
    struct aggregation aggregation = {&selection, translation->interval_ns, translation->jobs,
                                      builder, .calls = stores_sums ? add_calls : NULL};
    for (size_t i = 0; states && topics[i]; i++)
        *PUSH(aggregation.listeners) = (struct listening){&topics[i]->listener, states[i]};
    if (states)
        *PUSH(aggregation.listeners) =
            (struct listening){&thread_times_listener, builder->thread_times};
    aggregate(&builder->report->run, &aggregation);
    free(aggregation.listeners.items);
}

/* Shares have the sums of calls, but not what listeners take. None of those takes MPI's facts. */
static void sum_with_shares(struct builder *builder, void *const *states)
{
    struct report *report = builder->report;
    struct selection listened = report->translation.selection, remainder = shares_remainder(report);
    listened.categories &= ~(uint32_t)CATEGORY_MPI;
    shares_copy(report, "call_parts");
    sum_calls(builder, remainder, true, report->shares.count ? NULL : states);
    if (report->shares.count)
        sum_calls(builder, listened, false, states);
}

void report_build_share(struct report *report)
{
    struct database *database = &report->database;
    database_run(database, "%s", schema);
    struct builder builder = {report, database,
                              .call_parts = database_inserter(database, "call_parts")};
    sum_calls(&builder, report->translation.selection, true, NULL);
    sqlite3_finalize(builder.call_parts);
    mpi_parts_fill(report);
}

void report_build(struct report *report)
{
    struct database *database = &report->database;
    size_t count = 0;
    while (topics[count])
        count++;
    void **states OWNED = allocate(count * sizeof *states);
    database_run(database, "%s", schema);
    struct builder builder = {report, database, database_inserter(database, "sites"),
                              database_inserter(database, "call_parts"),
                              thread_times_begin(report)};
    for (size_t i = 0; i < count; i++)
        states[i] = topics[i]->begin ? topics[i]->begin(report) : report;
    create_tables(report, false);
    progress_begin("translating");
    sum_with_shares(&builder, states);
    progress_step("resolving symbols");
    EACH_SELECTED (process, report) {
        add_sites(&builder, *process);
        progress_update((*process)->number, report->run.processes.count);
    }
    add_process_rows(report);
    add_call_stacks(report);
    thread_times_fill(builder.thread_times);
    for (size_t i = 0; i < count; i++)
        if (topics[i]->fill_first)
            topics[i]->fill_first(states[i]);
    for (size_t i = 0; i < count; i++)
        if (topics[i]->fill)
            topics[i]->fill(states[i]);
    add_thread_routines(report);
    progress_step("summing tables");
    create_tables(report, true);
    for (size_t i = 0; i < count; i++)
        if (topics[i]->finish)
            topics[i]->finish(states[i]);
    add_notes(report);
    progress_end();
    sqlite3_finalize(builder.sites);
    sqlite3_finalize(builder.call_parts);
}
