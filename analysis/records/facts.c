#include "analysis/records/facts.h"

struct fact_layout fact_layout_of(const struct function *function, const struct fact_kind *kinds)
{
    struct fact_layout layout = {0};
    for (int kind = 1; function->fact && kinds && kinds[kind].name; kind++) {
        if (strcmp(function->api, kinds[kind].api) != 0 ||
            strcmp(function->name, kinds[kind].name) != 0)
            continue;
        layout.kind = kind;
        for (int field = 0; field < RECORD_MAX_VALUES; field++) {
            const char *name = kinds[kind].fields[field];
            layout.indexes[field] = (int8_t)(name ? function_parameter(function, name) : -1);
        }
    }
    return layout;
}
