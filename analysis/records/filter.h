/* The filter language of Intel Trace Analyzer. docs/filters.md describes it. */
#ifndef CALLTAP_ANALYSIS_RECORDS_FILTER_H
#define CALLTAP_ANALYSIS_RECORDS_FILTER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FILTER_MAX_DEPTH 64

enum filter_class { FILTER_CALLS, FILTER_MESSAGES, FILTER_COLLECTIVES, FILTER_CLASS_COUNT };

enum filter_field {
    FIELD_PROCESS, /* its rank, or outside MPI its number */
    FIELD_START,
    FIELD_END,
    FIELD_DURATION,
    FIELD_SENDER,
    FIELD_RECEIVER,
    FIELD_TAG,
    FIELD_COMMUNICATOR,
    FIELD_VOLUME,
    FIELD_ROOT,
    FIELD_COUNT,
};

/* What is asked about. A negative field is unknown, and in no range. */
struct filter_subject {
    int64_t fields[FIELD_COUNT];
    const char *api, *function;
};

struct filter_error {
    size_t column; /* in bytes, from 0 */
    char message[160];
};

struct filter;

/* NULL, with `error` filled in, for a wrong expression. `text` must outlive the filter. */
struct filter *filter_parse(const char *text, struct filter_error *error);
void filter_free(struct filter *filter);

/* Both take NULL for no filter. A class that the expression does not name passes whole. */
bool filter_restricts(const struct filter *filter, enum filter_class which);
bool filter_passes(const struct filter *filter, enum filter_class which,
                   const struct filter_subject *subject);

#endif
