/*
 * Trace points are own code. The regions that a prediction asks for are followed, as scopes. In a
 * run with ranks all are, for their efficiencies.
 */
#include "analysis/path/builder.h"

#include "analysis/records/values.h"

enum { BEGINS = 1, ENDS };

static bool follows_all(const struct graph_request *request)
{
    return !request->wanted && request->run->processes.count > 0 &&
           request->run->processes.items[0]->run_has_ranks;
}

static bool classify(const struct graph_request *request, const struct function *function,
                     struct role *role)
{
    if (strcmp(function->api, "user") != 0)
        return false;
    role->action = strcmp(function->name, "begun") == 0    ? BEGINS
                   : strcmp(function->name, "region") == 0 ? ENDS
                                                           : 0;
    role->spans_code = role->action == ENDS;
    role->relevance =
        role->action && (request->wanted || follows_all(request)) && function->prototype.count > 0
            ? ALWAYS
            : NEVER;
    return true;
}

static void leave(struct builder *builder, struct thread_line *thread)
{
    struct graph *graph = builder->lines.graph;
    struct line *line = &thread->line;
    EACH (record, thread->call.records) {
        const char *name = record->role->topic == &regions_path_topic
                               ? blob_text(line->process, record->values[0])
                               : NULL;
        if (!name || (builder->request->wanted &&
                      !span_matches_any(span_of(name), builder->request->wanted)))
            continue;
        if (record->role->action == ENDS) {
            line->region = line->region && line->region->name ? line->region->outer : line->region;
            continue;
        }
        struct region_scope scope = line->region ? *line->region : (struct region_scope){0};
        scope.name = graph_text(graph, name);
        scope.outer = line->region;
        line->region = graph_scope(graph, scope);
    }
}

const struct path_topic regions_path_topic = {classify, .leave = leave};
