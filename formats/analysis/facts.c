#include "formats/analysis/facts.h"

/* The fields are in the order of the enumerations in facts.h. */
static const struct {
    const char *api, *name, *fields[RECORD_MAX_VALUES];
} kinds[] = {
    [FACT_SENT] = {"mpi", "sent", {"peer", "tag", "bytes", "communicator"}},
    [FACT_COLLECTIVE] = {"mpi",
                         "collective",
                         {"function", "communicator", "root", "sent", "received"}},
    [FACT_ENQUEUED] = {"opencl",
                       "enqueued",
                       {"command", "function", "device", "type", "queue", "kernel", "global",
                        "local"}},
    [FACT_COMPLETED] = {"opencl",
                        "completed",
                        {"command", "status", "queued", "submit", "start", "end"}},
    [FACT_COUNTED] = {"opencl", "counted", {"command"}},
};

struct fact_layout fact_layout_of(const struct function *function)
{
    struct fact_layout layout = {FACT_UNKNOWN, {0}};
    for (size_t kind = FACT_UNKNOWN + 1; function->fact && kind < LENGTH(kinds); kind++) {
        if (strcmp(function->api, kinds[kind].api) != 0 ||
            strcmp(function->name, kinds[kind].name) != 0)
            continue;
        layout.kind = (enum fact_kind)kind;
        for (int field = 0; field < RECORD_MAX_VALUES; field++) {
            const char *name = kinds[kind].fields[field];
            layout.places[field] = (int8_t)(name ? function_parameter(function, name) : -1);
        }
    }
    return layout;
}
