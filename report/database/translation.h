/* Translating a run into its database, and knowing when a stored one will do. */
#ifndef CALLTAP_REPORT_DATABASE_TRANSLATION_H
#define CALLTAP_REPORT_DATABASE_TRANSLATION_H

#include "analysis/clocks/alignment.h"
#include "analysis/records/selection.h"
#include "analysis/symbols/symbols.h"
#include "report/database/database.h"

#define DATABASE_FILE "calltap.db"
#define DATABASE_SCHEMA 4 /* raised whenever an older database would answer differently */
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

/* A run, ready to be asked. Its raw files are opened only where the database is not enough. */
struct answer {
    const char *directory;
    struct translation translation; /* as asked, completed from the database */
    struct database database;
    char *path; /* of the database; NULL for a temporary one */
    struct run run;
    struct symbols *symbols; /* NULL until the run is open */
    path_list shares;        /* that fit the translation: see shares.h */
    host_corrections clocks;
    bool has_clocks; /* fitting them takes a pass over all messages, so databases keep them */
    struct pool pool;
};

/* ---- cache.c. Each returns 0, or -1 after a message. Either way, answer_close follows. ---- */

/* With a database of exactly the selection: the stored one where that is it, and is fresh. */
int answer_open(struct answer *answer, const char *directory,
                const struct translation *translation);

/* As answer_open, but it is stored. `translated` is false if that had been done already. */
int answer_store(struct answer *answer, const char *directory,
                 const struct translation *translation, bool *translated);

/* Stores one of `count` shares, unless it or the whole database is there. `path` tells which. */
int answer_store_share(struct answer *answer, const char *directory,
                       const struct translation *translation, long number, long count,
                       bool *translated);

int answer_open_run(struct answer *answer);
void answer_close(struct answer *answer);

/* Says why the database failed, if it has. 0 or -1. */
int answer_check(const struct answer *answer);

/* ---- build.c ---- */

/* Fills the empty database from the open run. */
void answer_build(struct answer *answer);

/* The same, with only the sums that a share has. */
void answer_build_share(struct answer *answer);

/* ---- events.c ---- */

/* Streams the `events` table from the chunks. 0, or -1 after a message. */
int answer_events(struct answer *answer, struct sink *sink);

/* How many rows that table has. */
int64_t answer_count_events(struct answer *answer);

/* ---- summary.c ---- */

void answer_summary(struct answer *answer, struct text *text);

#endif
