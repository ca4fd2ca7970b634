/* The replay on an ideal network: how far each rank gets ahead, by interval and by trace point. */
#include "report/efficiency/efficiency.h"

#include "report/path/path.h"

struct gain_key {
    int64_t process, interval;
    const struct region_scope *scope;
};

/* The main thread of a rank. */
struct observed {
    bool counts; /* until MPI_Finalize */
    double ahead_ns;
    struct gain_key key;
    double gain_ns, *sum_ns; /* of that key; the second is brought up to date when that changes */
};

struct ideal {
    const struct path_model *model;
    struct observed *lines;
    struct dictionary gains;
    bool *is_final; /* by activity */
};

static void apply(void *context, const struct activity *activity, struct effect *effect)
{
    struct ideal *ideal = context;
    effect->scale = activity->key.kind != ACTIVITY_NETWORK;
    ideal->is_final[activity->id] = span_is(span_of(activity->key.name), "MPI_Finalize");
}

static void store_gain(const struct observed *line)
{
    if (line->sum_ns)
        *line->sum_ns = line->gain_ns;
}

static void observe(void *context, const struct activity *activity, int64_t time_ns,
                    double replayed_ns)
{
    struct ideal *ideal = context;
    struct observed *line = &ideal->lines[activity->key.line];
    line->counts &=
        !ideal->is_final[activity->id] && time_ns <= ideal->model->graph.window.until_ns;
    if (!line->counts)
        return;
    const struct gain_key key = {
        line->key.process, interval_at(ideal->model->report->translation.interval_ns, time_ns),
        activity->key.region};
    if (!line->sum_ns || key.interval != line->key.interval || key.scope != line->key.scope) {
        store_gain(line);
        line->key = key;
        line->sum_ns = dictionary_value(&ideal->gains, KEY_OF(key), sizeof *line->sum_ns);
        line->gain_ns = *line->sum_ns;
    }
    line->gain_ns += (double)time_ns - replayed_ns - line->ahead_ns;
    line->ahead_ns = (double)time_ns - replayed_ns;
}

static bool is_outermost_of_its_name(const struct region_scope *scope)
{
    const struct region_scope *outer = scope->outer;
    while (outer && outer->name != scope->name)
        outer = outer->outer;
    return scope->name && !outer;
}

static void add_rows(struct database *database, const struct dictionary *gains)
{
    sqlite3_stmt *parts = database_inserter(database, "time_parts");
    const struct cell zero = integer_cell(0);
    EACH (entry, *gains) {
        struct gain_key key;
        memcpy(&key, entry->key.data, sizeof key);
        /* The last row is that of all the time. */
        for (const struct region_scope *scope = key.scope;; scope = scope->outer) {
            if (!scope || is_outermost_of_its_name(scope))
                INSERT(database, parts, integer_cell(key.process), integer_cell(key.interval),
                       text_cell(scope ? scope->name : NULL), zero, zero, zero, zero, zero, zero,
                       real_cell(*(const double *)entry->value));
            if (!scope)
                break;
        }
    }
    sqlite3_finalize(parts);
}

void replay_ideal_network(struct path_model *model)
{
    struct database *database = &model->report->database;
    const struct graph *graph = &model->graph;
    struct observed *lines OWNED = allocate(graph->lines.count * sizeof *lines);
    bool *is_final OWNED = allocate(graph->activities.count);
    int64_t *main_tids OWNED =
        allocate((model->report->run.processes.count + 1) * sizeof *main_tids);
    struct ideal ideal = {model, lines, .is_final = is_final};
    EACH_ROW (row, database, "SELECT process, main_tid FROM time_processes")
        main_tids[row_integer(row, 0)] = row_integer(row, 1);
    EACH (line, graph->lines)
        if (line->process && line->process->rank != UNKNOWN &&
            line->tid == main_tids[line->process->number])
            lines[line - graph->lines.items] =
                (struct observed){true, .key.process = line->process->number};
    if (path_model_replay(model, &(struct change){apply, &ideal, .observe = observe}, 1) == 0) {
        for (size_t i = 0; i < graph->lines.count; i++)
            store_gain(&lines[i]);
        add_rows(database, &ideal.gains);
        database_run(database, "UPDATE time_processes SET is_replayed = 1"
                               " WHERE process IN (SELECT process FROM ranks)");
    }
    dictionary_clear(&ideal.gains, free);
}
