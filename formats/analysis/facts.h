/* The kinds of fact that readers know, found by their names and their fields' names. */
#ifndef CALLTAP_ANALYSIS_FACTS_H
#define CALLTAP_ANALYSIS_FACTS_H

#include "formats/trace/decoder.h"

enum fact_kind {
    FACT_UNKNOWN,
    FACT_SENT,
    FACT_COLLECTIVE,
    FACT_ENQUEUED,
    FACT_COMPLETED,
    FACT_COUNTED, /* a command, then a field for each counter */
};

enum { SENT_PEER, SENT_TAG, SENT_BYTES, SENT_COMMUNICATOR };
enum {
    COLLECTIVE_FUNCTION,
    COLLECTIVE_COMMUNICATOR,
    COLLECTIVE_ROOT,
    COLLECTIVE_SENT,
    COLLECTIVE_RECEIVED
};
enum { COMMAND_NUMBER }; /* first in each of the next three */
enum {
    ENQUEUED_FUNCTION = 1,
    ENQUEUED_DEVICE,
    ENQUEUED_TYPE,
    ENQUEUED_QUEUE,
    ENQUEUED_KERNEL,
    ENQUEUED_GLOBAL,
    ENQUEUED_LOCAL,
};
enum { COMPLETED_STATUS = 1, COMPLETED_QUEUED, COMPLETED_SUBMIT, COMPLETED_START, COMPLETED_END };

/* Where a trace has each of those fields. */
struct fact_layout {
    enum fact_kind kind;
    int8_t places[RECORD_MAX_VALUES]; /* or -1 */
};

struct fact_layout fact_layout_of(const struct function *function);

/* 0 for a field that the trace lacks, which an `out` field takes for unknown. */
static inline uint64_t fact_field(const struct fact_layout *layout, const struct event *event,
                                  int field)
{
    return layout->places[field] < 0 ? 0 : event->values[layout->places[field]];
}

#endif
