/* What the changes that a user names would do to the wall time. */
#include "report/path/path.h"

#include "analysis/symbols/own_code.h"
#include "support/directories.h"
#include "support/messages.h"

#define NAMES_SUGGESTED 4

struct predicting {
    const struct path_model *model;
    const struct prediction *prediction;
    bool *matched; /* by speed-up */
    bool has_network;
};

static bool site_is_in(struct symbols *symbols, const struct site *site, const char *patterns)
{
    struct stack *stack = site ? stack_of_site(symbols, site) : NULL;
    return stack && stack_has_function(symbols, stack, patterns);
}

static bool matches(const struct path_model *model, const struct activity_key *key,
                    const char *patterns)
{
    struct symbols *symbols = model->report->symbols;
    for (const struct region_scope *region = key->region; region; region = region->outer)
        if (region->name && span_matches_any(span_of(region->name), patterns))
            return true;
    if (key->stack)
        return stack_has_function(symbols, key->stack, patterns);
    /* Code with no samples is in a function if the calls on both its sides are. */
    if (!key->name)
        return site_is_in(symbols, key->site, patterns) &&
               site_is_in(symbols, key->previous, patterns);
    bool is_launch =
        key->kind == ACTIVITY_CALL && model->graph.lines.items[key->line].tid == UNKNOWN;
    return (!is_launch && span_matches_any(span_of(key->name), patterns)) ||
           site_is_in(symbols, key->site, patterns);
}

static void apply(void *context, const struct activity *activity, struct effect *effect)
{
    struct predicting *predicting = context;
    const struct prediction *prediction = predicting->prediction;
    for (size_t i = 0; i < prediction->speed_ups.count; i++) {
        if (!matches(predicting->model, &activity->key, prediction->speed_ups.items[i].patterns))
            continue;
        effect->scale /= prediction->speed_ups.items[i].factor;
        predicting->matched[i] = true;
    }
    effect->evens = prediction->balanced;
    predicting->has_network |= activity->key.kind == ACTIVITY_NETWORK;
    if (prediction->ideal_network && activity->key.kind == ACTIVITY_NETWORK)
        effect->scale = 0;
}

static int refuse_pattern(const struct path_model *model, const char *patterns)
{
    struct suggestion suggestion = {.typed = span_of(patterns)};
    struct text longest = {0};
    path_rows rows = path_rows_of(model, false, NULL, NULL);
    struct map named = {0};
    bool has_samples = false;
    EACH (row, rows) {
        const char *name = row->kind == ACTIVITY_CODE ? row->label.function : row->label.name;
        has_samples |= row->activities.items[0]->key.stack != NULL;
        if (!name || !row->activities.items[0]->key.process)
            continue;
        suggestion_consider(&suggestion, name);
        if (named.count < NAMES_SUGGESTED && !map_get(&named, (uintptr_t)name)) {
            text_printf(&longest, "%s%s", named.count == 0 ? "the path has " : ", ", name);
            map_set(&named, (uintptr_t)name, row);
        }
    }
    fail("%s has no time in a function, kernel, region or call '%s' (%s)", model->report->directory,
         patterns,
         suggestion_text(
             &suggestion, "",
             has_samples
                 ? text_string(&longest)
                 : "it has no samples, which name functions: record it with `calltap profile`"));
    text_free(&longest);
    map_clear(&named, NULL);
    path_rows_free(&rows);
    return -1;
}

static int check(const struct predicting *predicting)
{
    const struct path_model *model = predicting->model;
    const struct prediction *prediction = predicting->prediction;
    bool has_peers = model->graph.has_teams;
    for (size_t i = 0; i < prediction->speed_ups.count; i++)
        if (!predicting->matched[i])
            return refuse_pattern(model, prediction->speed_ups.items[i].patterns);
    EACH (line, model->graph.lines)
        has_peers |= line->peers != PEERS_NONE;
    if (prediction->balanced && !has_peers)
        say("warning: --balanced changes nothing, as no ranks or threads are seen to share work");
    if (prediction->ideal_network && !predicting->has_network)
        say("warning: --ideal-network changes nothing, as the run has no messages");
    return 0;
}

int report_predict(struct report *report, struct prediction *prediction)
{
    struct text wanted = {0};
    int error;
    if (report_open_run(report))
        return -1;
    if (report->run.processes.count == 0)
        return fail("%s has no process, and so nothing to replay (see `calltap report`)",
                    report->directory);
    EACH (speed_up, prediction->speed_ups) {
        text_separate(&wanted, ",");
        text_add(&wanted, speed_up->patterns);
    }
    progress_begin("predicting");
    struct path_model *model = path_model_finish(
        path_model_begin(report, wanted.size ? text_string(&wanted) : NULL), &error);
    bool *matched OWNED = allocate(prediction->speed_ups.count);
    struct predicting predicting = {model, prediction, .matched = matched};
    struct change change = {apply, &predicting,
                            .balances = prediction->balanced ? BALANCE_RANKS | BALANCE_THREADS : 0};
    if (model)
        error = graph_replay(&model->graph, &change, 1);
    progress_end();
    int result =
        !model || error
            ? fail("cannot use a temporary file in %s: %s (make room there, or set TMPDIR)",
                   temporary_directory(), strerror(-error))
            : check(&predicting);
    if (model && result == 0) {
        prediction->wall_ns = model->wall_ns;
        prediction->predicted_ns = model->wall_ns - (model->graph.end_ns - change.predicted_ns);
        prediction->is_doubtful = path_is_doubtful(model);
    }
    path_model_free(model);
    text_free(&wanted);
    return result ? result : report_check(report);
}
