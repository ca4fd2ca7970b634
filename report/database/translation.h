/* Translating a run into its database, and knowing when a stored one will do. */
#ifndef CALLTAP_REPORT_DATABASE_TRANSLATION_H
#define CALLTAP_REPORT_DATABASE_TRANSLATION_H

#include "analysis/clocks/alignment.h"
#include "analysis/records/selection.h"
#include "analysis/symbols/symbols.h"
#include "formats/trace/deletion.h"
#include "report/database/database.h"

#define DEFAULT_INTERVAL_NS 1000000000

/* What is not given is UNKNOWN, NULL or false. */
struct translation {
    struct selection selection;
    int64_t interval_ns;
    struct symbol_options symbols;
    const char *kallsyms_path, *vmlinux_path;
    const char *sampled_event, *sampled_module; /* for the commands that show one */
    unsigned jobs;
    bool again;
    bool more_hosts_will_do; /* a stored database of all hosts need not be narrowed */
};

typedef VECTOR(const char *) path_list;

/* A run that is open for reporting. Its raw files are opened only where the database is not enough.
 */
struct report {
    const char *directory;
    struct translation translation; /* as asked, completed from the database */
    struct database database;
    char *path; /* of the database; NULL for a temporary one */
    struct run run;
    struct symbols *symbols; /* NULL until the run is open */
    path_list shares;        /* that fit the translation: see shares.h */
    host_corrections clocks;
    bool has_clocks; /* fitting them takes a pass over all messages, so databases keep them */
    struct path_model *model; /* while the findings are made; else NULL */
    struct map effects;       /* likewise: see report/findings/effects.h */
    struct pool pool;
};

/* ---- cache.c. Each returns 0, or -1 after a message. Either way, report_close follows. ---- */

/* With a database of exactly the selection: the stored one where that is it, and is fresh. */
int report_open(struct report *report, const char *directory,
                const struct translation *translation);

/* As report_open, but it is stored. `translated` is false if that had been done already. */
int report_store(struct report *report, const char *directory,
                 const struct translation *translation, bool *translated);

/* Stores one of `count` shares, unless it or the whole database is there. `path` tells which. */
int report_store_share(struct report *report, const char *directory,
                       const struct translation *translation, long number, long count,
                       bool *translated);

int report_open_run(struct report *report);
void report_close(struct report *report);

/* Says why the database failed, if it has. 0 or -1. */
int report_check(const struct report *report);

/* ---- build.c ---- */

/* Fills the empty database from the open run. */
void report_build(struct report *report);

/* The same, with only the sums that a share has. */
void report_build_share(struct report *report);

/* ---- events.c ---- */

/* Streams the `events` table from the chunks. 0, or -1 after a message. */
int report_events(struct report *report, struct sink *sink);

/* How many rows that table has. */
int64_t report_count_events(struct report *report);

/* ---- summary.c ---- */

void report_summary(struct report *report, struct text *text);

#endif
