/* From what each topic found, to advice: one finding for one loss, ranked by what its fix saves. */
#ifndef CALLTAP_REPORT_FINDINGS_FINDINGS_H
#define CALLTAP_REPORT_FINDINGS_FINDINGS_H

#include "report/database/topic.h"

#define WORTH_SHOWING 0.02 /* of the run, for the summary */

#define SYMPTOM "symptom: " /* starts such a line of a message */

/* A finding while it is ranked. Like findings of several processes are one. */
struct advice {
    const struct rule *rule;
    int64_t rowid; /* of the first of them */
    const char *subject, *site, *cause;
    struct text message;
    int64_t cost_ns, saving_ns;
    struct map processes; /* by number; empty for the run as a whole */
    struct map sites;     /* by the pointers of the graph's texts */
    const char *calls;    /* patterns of those at the sites that it is about; NULL for all */
    double cost_share;    /* of its activities' time, which FIX_REMOVE_COST removes */
    bool is_dropped;      /* as a symptom of another, or since its fix saves nothing */
};

typedef VECTOR(struct advice) advice_list;

/* ---- ranking.c ---- */

/* Rewrites the `findings` table. */
void findings_rank(struct report *report);

/* ---- savings.c ---- */

/* Sets the savings and the causes, and drops symptoms. */
void find_savings(struct path_model *model, advice_list *list);

#endif
