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

void rules_describe(struct text *text)
{
    text_add(text, "\n### Rules\n\nThese are the values of `rule` in `findings`, and when each is "
                   "reported.\n\n");
    EACH_TOPIC (topic)
        for (const struct rule *rule = topic->rules; rule && rule->name; rule++) {
            text_printf(text, "- `%s`: %s.", rule->name, rule->help);
            if (rule->least_share > 0)
                text_printf(text, " The fix must save at least %.0f%% of the run.",
                            100 * rule->least_share);
            text_add(text, "\n");
        }
}
