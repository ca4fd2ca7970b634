/* A topic is a directory of tables: their declarations, how they are filled, and their advice. */
#ifndef CALLTAP_REPORT_DATABASE_TOPIC_H
#define CALLTAP_REPORT_DATABASE_TOPIC_H

#include "analysis/records/aggregate.h"
#include "report/database/tables.h"
#include "report/database/translation.h"

/* The steps come in this order. All but `tables` are optional. */
struct topic {
    const struct table *tables; /* until one with no name */
    /* Before any table exists. It returns the state that the other steps get; else that is
     * `report`. */
    void *(*begin)(struct report *report);
    /* While the chunks are folded. The tables that are filled row by row now exist. */
    struct listener listener;
    /* Once sites, call_parts, thread_time, `processes` and `threads` are filled. */
    void (*fill)(void *state);
    /* Once the tables of sums are too. It adds findings, and frees the state. */
    void (*finish)(void *state);
};

/* Then NULL. */
extern const struct topic *const topics[];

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

/* A sum with an unknown part is unknown. */
#define WHOLE_SUM(name) "CASE WHEN count(" name ") = count(*) THEN sum(" name ") END"

/* Gives a source the columns of PROCESS_COLUMNS and OF_PROCESS. */
#define WITH_PROCESS \
    " JOIN (SELECT process, host, pid, rank, program, job FROM processes) USING (process)"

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
};

void finding_add(struct report *report, const struct finding *finding);

/*
 * Says what the tables lack. `kind` is `lost`, `partial`, `note` or `unmeasured`, and `gaps` says
 * which tables it is about.
 */
void note_add(struct report *report, const char *kind, unsigned gaps, const char *pattern, ...)
    PRINTF(4, 5);

#endif
