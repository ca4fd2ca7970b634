/* Building the graph for a report, and naming its activities. */
#include "report/path/path.h"

#include "analysis/symbols/own_code.h"
#include "report/cpu/cpu.h"
#include "support/messages.h"

#define DOUBTFUL_CPU_WAIT 0.1 /* of the path */

const char *const activity_kind_names[] = {
    [ACTIVITY_CODE] = "code",         [ACTIVITY_KERNEL] = "kernel",
    [ACTIVITY_TRANSFER] = "transfer", [ACTIVITY_CALL] = "call",
    [ACTIVITY_NETWORK] = "network",   [ACTIVITY_BLOCKED] = "blocked",
    [ACTIVITY_CPU_WAIT] = "cpu_wait",
};

struct commands {
    struct report *report;
    sqlite3_stmt *rows;
};

static bool next_command(void *context, struct path_command *command)
{
    struct commands *commands = context;
    sqlite3_stmt *row = commands->rows;
    if (!database_next(&commands->report->database, row))
        return false;
    *command = (struct path_command){commands->report->run.processes.items[row_integer(row, 0) - 1],
                                     row_text(row, 1),
                                     row_text(row, 2),
                                     row_integer(row, 3),
                                     row_integer(row, 4),
                                     row_integer(row, 5),
                                     row_integer(row, 6),
                                     row_integer(row, 7),
                                     row_integer(row, 8)};
    return true;
}

static sqlite3_stmt *select_commands(struct report *report)
{
    return database_prepare(&report->database,
                            "SELECT * FROM (SELECT process, coalesce(kernel, '?'), site, 1, tid, "
                            "queue, queued_ns, start_ns, duration_ns FROM dispatches"
                            " UNION ALL SELECT process, coalesce(function, '?'), site, 0, tid, "
                            "queue, queued_ns, start_ns, duration_ns FROM transfers)"
                            " WHERE process BETWEEN 1 AND %lld AND start_ns >= 0 AND duration_ns "
                            ">= 0 AND start_ns + duration_ns <= %lld"
                            " AND abs(queued_ns) < %!.0f ORDER BY start_ns, queued_ns",
                            (long long)report->run.processes.count, (long long)report->run.end_ns,
                            MAX_TIME_NS);
}

/* ---- Labels ---- */

static struct own_code own_code_at(struct symbols *symbols, const struct site *site)
{
    struct stack *stack = site ? stack_of_site(symbols, site) : NULL;
    return stack ? own_code_of(symbols, stack) : (struct own_code){0};
}

static const char *keep(struct path_model *model, char *text)
{
    const char *kept = graph_text(&model->graph, text);
    free(text);
    return kept;
}

/* A slow call has a second site, with its stack. Most tables know it by its first. */
static void name_as_in_tables(struct path_model *model, const struct process *process,
                              const struct site *site, const char *names[2])
{
    struct symbols *symbols = model->report->symbols;
    if (!site)
        return;
    names[0] =
        graph_text(&model->graph,
                   symbols_site(symbols, site->plain ? &process->sites.items[site->plain] : site));
    names[1] = graph_text(&model->graph, symbols_wait_site(symbols, site));
}

/* Own code that no sample fell into. */
static struct label label_between(struct path_model *model, const struct activity_key *key)
{
    struct own_code before = own_code_at(model->report->symbols, key->previous),
                    after = own_code_at(model->report->symbols, key->site);
    const struct own_code *nearest = before.site ? &before : &after;
    struct label label = {
        .site = nearest->site, .function = nearest->function, .is_managed = nearest->is_managed};
    if (key->kind == ACTIVITY_CODE && (before.site || after.site))
        label.name = keep(model, format("from %s to %s", before.site ? before.site : "the start",
                                        after.site ? after.site : "the end"));
    else if (key->kind == ACTIVITY_CODE)
        label.name = key->process->program;
    return label;
}

static struct label label_of(struct path_model *model, const struct activity_key *key)
{
    struct symbols *symbols = model->report->symbols;
    if (!key->process)
        return (struct label){.name = "starting and ending the program"};
    if (key->stack) {
        struct own_code own = own_code_of(symbols, key->stack);
        return (struct label){key->kind == ACTIVITY_CODE ? own.function : NULL,
                              own.site,
                              own.function,
                              own.callee,
                              .caller = own.caller,
                              .is_managed = own.is_managed};
    }
    if (!key->name)
        return label_between(model, key);
    if (model->graph.lines.items[key->line].tid == UNKNOWN)
        return (struct label){
            key->kind == ACTIVITY_CALL ? keep(model, format("launch of %s", key->name)) : key->name,
            .site = key->enqueued_at, .call_sites = {key->enqueued_at}};
    struct own_code own = own_code_at(symbols, key->site);
    /* `Thread.sleep` says more than the call of libc's that it is made of. */
    const bool is_libcs = key->site && key->site->function->category == CATEGORY_THREADS;
    struct label label = {key->name,
                          own.site,
                          own.function,
                          own.callee_is_managed && is_libcs ? own.callee : NULL,
                          .caller = own.caller,
                          .is_managed = own.is_managed};
    name_as_in_tables(model, key->process, key->site, label.call_sites);
    return label;
}

static bool is_launching(const struct path_model *model, const struct activity_key *key)
{
    return model->has_ranks && (!key->process || key->process->rank == UNKNOWN ||
                                span_matches_any(span_of(key->name), "MPI_Init*,MPI_Finalize"));
}

bool is_crowding(const struct path_model *model, const struct activity *activity)
{
    return activity->key.kind == ACTIVITY_CPU_WAIT && !is_launching(model, &activity->key);
}

static void find_labels(struct path_model *model)
{
    struct graph *graph = &model->graph;
    model->labels = allocate(graph->activities.count * sizeof *model->labels);
    EACH (item, graph->activities) {
        const struct activity_key *key = &(*item)->key;
        struct label label = (*item)->parts.count ? (struct label){0} : label_of(model, key);
        model->labels[(*item)->id] = (struct label){
            graph_text(graph, label.name),
            graph_text(graph, label.site),
            graph_text(graph, label.function),
            graph_text(graph, label.callee),
            graph_text(graph, label.caller),
            .call_sites = {graph_text(graph, label.call_sites[0]), label.call_sites[1]},
            .is_managed = label.is_managed};
        name_as_in_tables(model, key->process, key->lock, model->labels[(*item)->id].lock_sites);
        if (is_crowding(model, *item))
            model->cpu_wait_ns += (*item)->path_ns;
        if ((*item)->path_ns > 0 && is_launching(model, key))
            model->launch_ns += (*item)->path_ns;
    }
}

/* The time that is both recorded and selected. False where the first is not known. */
static bool find_window(const struct report *report, struct window *window)
{
    const struct selection *selection = &report->translation.selection;
    bool is_known = run_recorded_window(&report->run, report->run.processes.items[0]->host, window);
    *window = window_narrowed(*window, selection->from_ns, selection->until_ns);
    return is_known;
}

struct path_model *path_model_begin(struct report *report, const char *wanted)
{
    const struct translation *translation = &report->translation;
    struct path_model *model = allocate(sizeof *model);
    struct commands commands = {report, select_commands(report)};
    model->report = report;
    EACH (process, report->run.processes)
        model->has_ranks |= (*process)->rank != UNKNOWN;
    struct window window;
    model->has_gaps = !find_window(report, &window);
    model->wall_ns = window_overlap(window, 0, report->run.end_ns);
    graph_begin(&model->graph,
                &(struct graph_request){&report->run, &translation->selection, window,
                                        report_sample_symbols(report), translation->jobs, wanted,
                                        next_command, &commands});
    return model;
}

struct path_model *path_model_finish(struct path_model *model, int *error)
{
    progress_step("following the critical path");
    if ((*error = graph_finish(&model->graph))) {
        path_model_free(model);
        return NULL;
    }
    model->has_gaps |= model->report->run.damage.count > 0;
    find_labels(model);
    return model;
}

void path_model_free(struct path_model *model)
{
    if (!model)
        return;
    graph_free(&model->graph);
    free(model->labels);
    free(model);
}

int path_model_replay(struct path_model *model, struct change *changes, size_t count)
{
    const size_t total = count + model->deferred_count;
    struct change *all OWNED = allocate(total * sizeof *all);
    for (size_t i = 0; i < total; i++)
        all[i] = i < count ? changes[i] : model->deferred[i - count];
    const int error = total > 0 ? graph_replay(&model->graph, all, total) : 0;
    for (size_t i = 0; i < total; i++)
        (i < count ? &changes[i] : &model->deferred[i - count])->predicted_ns =
            error ? UNKNOWN : all[i].predicted_ns;
    model->deferred_count = 0;
    return error;
}

bool path_is_doubtful(const struct path_model *model)
{
    return model->cpu_wait_ns > DOUBTFUL_CPU_WAIT * (double)model->wall_ns;
}
