/* Sums of the messages and collectives of one thread. */
#ifndef CALLTAP_ANALYSIS_TRAFFIC_H
#define CALLTAP_ANALYSIS_TRAFFIC_H

#include "formats/analysis/facts.h"
#include "formats/analysis/selection.h"

enum { FACT_SENT = 1, FACT_COLLECTIVE };
enum { SENT_PEER, SENT_TAG, SENT_BYTES, SENT_COMMUNICATOR };
enum {
    COLLECTIVE_FUNCTION,
    COLLECTIVE_COMMUNICATOR,
    COLLECTIVE_ROOT,
    COLLECTIVE_SENT,
    COLLECTIVE_RECEIVED
};

extern const struct fact_kind traffic_facts[];

struct traffic_key {
    int64_t site, interval, communicator;
    int64_t peer, tag;      /* of a message */
    const char *collective; /* its function, or NULL for a message */
};

struct traffic_part {
    struct traffic_key key;
    int64_t count, total_ns;
    int64_t bytes_sent, bytes_received; /* UNKNOWN once any of their parts is */
};

/* Adds a FACT_SENT or FACT_COLLECTIVE to a map of traffic_part, if the filter passes it. */
void traffic_add(struct map *parts, const struct selection *selection, const struct fact *fact,
                 int64_t interval);

#endif
