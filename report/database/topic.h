/*
 * A topic is a directory that has all that the user reads of one subject: its tables and how they
 * are filled, its findings, its parts of the summary and of the page, and what it puts on tracks.
 */
#ifndef CALLTAP_REPORT_DATABASE_TOPIC_H
#define CALLTAP_REPORT_DATABASE_TOPIC_H

#include "analysis/records/aggregate.h"
#include "report/database/tables.h"
#include "report/database/translation.h"

struct summary;

/* The summary has its parts by rising position. Each reads the database alone. */
struct summary_part {
    int position;
    void (*add)(struct summary *summary);
};

/* The rows behind one of the page's charts. The query runs where `table` has rows. */
struct picture {
    const char *name, *table, *query;
};

/* What following a rule's advice would do to the run's graph. */
enum fix {
    FIX_UNKNOWN,
    FIX_ERROR,       /* it is about correctness, and not about time */
    FIX_REMOVE_COST, /* what was done at the site takes the finding's cost less */
    FIX_NO_WAIT,     /* the calls at the site wait for nothing */
    FIX_OVERLAP,     /* the process waits for no device */
    FIX_BALANCE,
    FIX_FREE_CPUS,
    FIX_EFFECTS, /* the topic says what it does to each activity: see report/findings/effects.h */
};

struct rule {
    const char *name;
    enum fix fix;
    /* A query for all the sites of the finding `f`. Else it has its own alone. */
    const char *sites;
    bool explains_waits; /* findings on waits that its fix removes are its symptoms */
    bool is_wait;
    bool is_lock;             /* its sites take one */
    bool yields_to_libraries; /* at a site in an installed library, it is minor */
    bool blames_path;   /* the code to change is what the others waited for, and not the site */
    double least_share; /* of the run: with a smaller saving it is no finding at all */
    const char *help;   /* for the reference: when it is reported */
};

/* The steps come in this order, but for the last. All but `tables` are optional. */
struct topic {
    const struct table *tables; /* until one with no name */
    /* Before any declared table exists. It returns the state that the other steps get; else that is
     * `report`. */
    void *(*begin)(struct report *report);
    /* While the calls are summed. The tables that are filled row by row now exist. */
    struct listener listener;
    /* Once sites, call_parts, thread_time, `processes` and `threads` are filled. */
    void (*fill)(void *state);
    /* Once the tables of sums are too. It adds findings, and frees the state. */
    void (*finish)(void *state);
    /* Just before the first `fill`: the path, which goes on beside those, and what it reads. */
    void (*fill_first)(void *state);

    const struct rule *rules;           /* of its findings, until one with no name */
    const struct summary_part *summary; /* until one with no function */
    const struct picture *pictures;     /* until one with no name */
    const struct topic_tracks *tracks;  /* see report/tracks/visiting.h */
};

/* Then NULL. */
extern const struct topic *const topics[];

#define EACH_TOPIC(item) \
    for (const struct topic *const *item##_at = topics, *item; (item = *item##_at); item##_at++)

/* ---- Declaring ---- */

/* clang-format off */
#define INTEGER(name, role, help) {name, CELL_INTEGER, role, help, NULL}
#define TEXT(name, role, help) {name, CELL_TEXT, role, help, NULL}
#define MERGED(name, merge, help) {name, CELL_INTEGER, MEASURE, help, merge}
#define MERGED_TEXT(name, merge, help) {name, CELL_TEXT, MEASURE, help, merge}
#define REAL(name, merge, help) {name, CELL_REAL, MEASURE, help, merge}
/* clang-format on */

#define PROCESS_COLUMNS \
    INTEGER("process", PROCESS_KEY, NULL), TEXT("host", PROCESS_KEY, NULL), \
        INTEGER("pid", PROCESS_KEY, NULL), INTEGER("rank", PROCESS_KEY, NULL)

#define OF_PROCESS \
    TEXT("program", OPTIONAL_PROCESS, "As in `processes`"), \
        INTEGER("job", OPTIONAL_PROCESS, "As in `processes`")

#define OF_STACK TEXT("stack", OPTIONAL_KEY, "With `-g`, as in `call_stacks`")

/* Its value, in a source whose parts are called `p`. It is looked up only when it is shown. */
#define STACK_OF_PART \
    "(SELECT stack FROM call_stacks WHERE process = p.process AND stack_id = p.site_id) AS stack"

#define OF_CALL \
    INTEGER("tid", OPTIONAL_KEY, "The calling thread"), \
        TEXT("site", OPTIONAL_KEY, "Where it was called"), \
        INTEGER("interval", OPTIONAL_KEY, "The `--agg-interval` in which it started, from 0")

/* Of call_parts: the calls that have a duration. An unwound one has none, and a tally no histogram.
 */
#define TIMED_CALLS "sum(iif(histogram IS NULL, count, histogram_count(histogram)))"

/* A sum with an unknown part is unknown. */
#define WHOLE_SUM(name) "CASE WHEN count(" name ") = count(*) THEN sum(" name ") END"

/* Gives a source the columns of PROCESS_COLUMNS and OF_PROCESS. */
#define WITH_PROCESS \
    " JOIN (SELECT process, host, pid, rank, program, job FROM processes) USING (process)"

/* A picture of the stacks of a query of `process, event, stack, weight`, under their programs. */
#define FLAME_PICTURE(query) \
    "SELECT event, coalesce(program, 'process') || ';' || stack AS stack, sum(weight) AS weight," \
    " sum(sum(weight)) OVER (PARTITION BY event) AS whole FROM (" query ")" \
    " JOIN (SELECT process, program FROM processes) USING (process) WHERE weight > 0" \
    " GROUP BY 1, 2 ORDER BY sum(weight) * 1.0 / whole DESC"

/* The same for each thread, of a query that has `tid` too. That is NULL for a whole process. */
#define THREAD_FLAME_PICTURE(query) \
    "SELECT event, process, tid, stack, sum(weight) AS weight," \
    " sum(sum(weight)) OVER (PARTITION BY event, process, tid) AS whole FROM (" query ")" \
    " WHERE weight > 0 GROUP BY 1, 2, 3, 4 ORDER BY sum(weight) * 1.0 / whole DESC"

/* ---- Filling ---- */

/* The first four cells of most rows. */
#define PROCESS_CELLS(process) \
    integer_cell((process)->number), text_cell((process)->host), \
        integer_cell((int64_t)(process)->pid), integer_cell((process)->rank)

static inline struct cell count_cell(uint64_t count, bool known)
{
    return integer_cell(known ? (int64_t)count : UNKNOWN);
}

#define EACH_SELECTED(row, report) \
    EACH (row, (report)->run.processes) \
        if (selection_has_process(&(report)->translation.selection, *(row)))

struct finding {
    int64_t process; /* its number, or UNKNOWN for the run as a whole */
    const char *rule, *subject;
    int64_t cost_ns;
    const char *message; /* the summary starts a new line at each semicolon */
    const char *site;
    const char *evidence; /* the table that shows more */
    const char *cause;    /* the code to change, where that is not the site */
};

void finding_add(struct report *report, const struct finding *finding);

/*
 * Says what the tables lack. `kind` is `lost`, `unseen`, `partial`, `note` or `unmeasured`, and
 * `gaps` says which tables it is about.
 */
void note_add(struct report *report, const char *kind, unsigned gaps, const char *pattern, ...)
    PRINTF(4, 5);

#endif
