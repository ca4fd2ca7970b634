/*
 * A run's data goes into the page as datasets: JSON, compressed and then in base64. No text of the
 * program's can end its element so, and the page unpacks only what it shows. scripts/types.d.ts has
 * their shapes.
 */
#ifndef CALLTAP_REPORT_VIEWER_DATASETS_H
#define CALLTAP_REPORT_VIEWER_DATASETS_H

#include "formats/output/file.h"
#include "formats/output/json.h"
#include "report/database/tables.h"
#include "report/viewer/viewer.h"

struct packer {
    struct report *report;
    const struct page_options *options;
    struct output *output;
    size_t run, runs;
    bool has_events;      /* false once `report --delete` has left only the database */
    size_t room;          /* the bytes of the page that are left for this run */
    struct text contents; /* a JSON member for each dataset so far, each with a comma after it */
};

/* ---- datasets.c ---- */

void text_add_base64(struct text *text, struct span bytes);

/* `before`, and then the number. UNKNOWN is null. */
void json_add_integer(struct text *json, const char *before, int64_t value);

/* `before`, and then any bytes as a string. NULL is null. */
void json_add_text(struct text *json, const char *before, const char *text);

/* Ends an array or an object whose every item has a comma after it. */
void json_close(struct text *json, const char *bracket);

struct dataset_maker {
    void *context;
    void (*write)(void *context, struct text *json);
    /* Keeps about this share of what it has. False when there is nothing more to give up. */
    bool (*shrink)(void *context, double share);
};

/* Adds the dataset to the page, after shrinking it until it takes no more than `room`. */
void dataset_add(struct packer *packer, const char *name, size_t room,
                 const struct dataset_maker *maker);

/* ---- Each of these returns 0, or -1 after a message. ---- */

int pack_timeline(struct packer *packer);
int pack_tables(struct packer *packer);

/* Not for the first run. */
int pack_changes(struct packer *packer);

/* It needs the summary's temporary table `focus`. */
int pack_pictures(struct packer *packer);

/* ---- sources.c ---- */

/* The run must be open. */
void pack_sources(struct packer *packer);

/* ---- rows.c ---- */

/* A query's rows as a dataset, unless it has none. Where they do not all fit, the first are kept.
 */
void pack_query(struct packer *packer, const char *name, size_t room, sqlite3_stmt *query);

#endif
