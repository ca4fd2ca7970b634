/* The part of a run that is asked for. */
#ifndef CALLTAP_ANALYSIS_RECORDS_SELECTION_H
#define CALLTAP_ANALYSIS_RECORDS_SELECTION_H

#include "analysis/records/filter.h"
#include "formats/trace/decoder.h"

struct selection {
    const char *host; /* NULL for all */
    uint32_t categories;
    int64_t from_ns, until_ns; /* what starts at or after the one, and before the other */
    struct filter *filter;
    const char *filter_text;
    const bool *left_out; /* by the process's number, where a translation is shared; else NULL */
};

/* Until one with no name. */
extern const struct category_name {
    const char *name;
    uint32_t bit;
} category_names[];

#define WHOLE_RUN \
    ((struct selection){.categories = CATEGORY_ALL, .from_ns = INT64_MIN, .until_ns = INT64_MAX})

static inline bool selection_has_time(const struct selection *selection, int64_t time_ns)
{
    return time_ns >= selection->from_ns && time_ns < selection->until_ns;
}

static inline bool selection_has_all_time(const struct selection *selection)
{
    return selection->from_ns == INT64_MIN && selection->until_ns == INT64_MAX;
}

/* How much of an interval is selected. */
static inline int64_t selection_time_of(const struct selection *selection, int64_t from_ns,
                                        int64_t until_ns)
{
    from_ns = from_ns > selection->from_ns ? from_ns : selection->from_ns;
    until_ns = until_ns < selection->until_ns ? until_ns : selection->until_ns;
    return until_ns > from_ns ? until_ns - from_ns : 0;
}

bool selection_has_process(const struct selection *selection, const struct process *process);
bool selection_has_chunk(const struct selection *selection, const struct process *process,
                         const struct chunk_header *header);
bool selection_has_call(const struct selection *selection, const struct process *process,
                        const struct event *event);

/* The fields that every kind of event has. The others are unknown. */
struct filter_subject subject_of(const struct process *process, const struct event *event);

#endif
