/* Trace points are own code. The regions that a prediction asks for are followed, as scopes. */
#include "analysis/path/builder.h"

#include "analysis/records/values.h"

enum { BEGINS = 1, ENDS };

static bool classify(const struct graph_request *request, const struct function *function,
                     struct role *role)
{
    if (strcmp(function->api, "user") != 0)
        return false;
    role->action = strcmp(function->name, "begun") == 0    ? BEGINS
                   : strcmp(function->name, "region") == 0 ? ENDS
                                                           : 0;
    role->relevance =
        role->action && request->wanted && function->prototype.count > 0 ? ALWAYS : NEVER;
    return true;
}

/* A region's record comes at its end, and spans all the code in it. */
static void enter(struct builder *builder, struct thread_line *thread)
{
    (void)builder;
    thread->line.current = NULL;
}

static void leave(struct builder *builder, struct thread_line *thread)
{
    struct graph *graph = builder->lines.graph;
    struct line *line = &thread->line;
    line_advance(&builder->lines, line, thread->call.end_ns);
    EACH (record, thread->call.records) {
        const char *name = record->role->topic == &regions_path_topic
                               ? blob_text(line->process, record->values[0])
                               : NULL;
        if (!name || !span_matches_any(span_of(name), builder->request->wanted))
            continue;
        if (record->role->action == ENDS) {
            line->region = line->region ? line->region->outer : NULL;
            continue;
        }
        const struct region_scope key = {graph_text(graph, name), line->region};
        line->region =
            memcpy(dictionary_value(&graph->regions, KEY_OF(key), sizeof key), &key, sizeof key);
    }
}

const struct path_topic regions_path_topic = {classify, enter, .leave = leave};
