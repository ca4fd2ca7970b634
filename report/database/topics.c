/* The registry of topics, in the order of the reference page. */
#include "report/database/topic.h"

#define TOPICS(TOPIC) \
    TOPIC(calls) \
    TOPIC(opencl) \
    TOPIC(mpi) \
    TOPIC(cpu) \
    TOPIC(user) \
    TOPIC(threads) \
    TOPIC(os) \
    TOPIC(path) \
    TOPIC(openmp) \
    TOPIC(efficiency) \
    TOPIC(findings)

#define DECLARE(name) extern const struct topic name##_topic;
#define ADDRESS(name) &name##_topic,

TOPICS(DECLARE)
const struct topic *const topics[] = {TOPICS(ADDRESS) NULL};

const struct table *table_after(const struct table *table)
{
    bool passed = !table;
    for (const struct topic *const *topic = topics; *topic; topic++) {
        for (const struct table *next = (*topic)->tables; next->name; next++) {
            if (passed)
                return next;
            passed = next == table;
        }
    }
    return NULL;
}
