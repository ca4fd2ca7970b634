/* Finding a fact, and its fields, by their names. */
#ifndef CALLTAP_ANALYSIS_RECORDS_FACTS_H
#define CALLTAP_ANALYSIS_RECORDS_FACTS_H

#include "formats/trace/decoder.h"

/* In a list of kinds, the first is empty, and the last has no name. */
struct fact_kind {
    const char *api, *name, *fields[RECORD_MAX_VALUES];
};

/* Where a trace has each field of a kind. */
struct fact_layout {
    int kind;                          /* its index in the list; 0 when it is none of them */
    int8_t indexes[RECORD_MAX_VALUES]; /* among the values, or -1 */
};

struct fact_layout fact_layout_of(const struct function *function, const struct fact_kind *kinds);

struct fact {
    const struct process *process;
    int64_t tid;
    const struct fact_layout *layout;
    const struct event *event;
};

/* 0 for a field that the trace lacks, which an `out` field takes for unknown. */
static inline uint64_t fact_field(const struct fact *fact, int field)
{
    return fact->layout->indexes[field] < 0 ? 0 : fact->event->values[fact->layout->indexes[field]];
}

#endif
