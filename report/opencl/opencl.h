/* What the files of the OpenCL topic share. */
#ifndef CALLTAP_REPORT_OPENCL_OPENCL_H
#define CALLTAP_REPORT_OPENCL_OPENCL_H

#include "analysis/device/device.h"
#include "report/database/topic.h"

#define MAX_COUNTER_COLUMNS 64

/* What lasts for the whole run. */
struct opencl {
    struct report *report;
    struct database *database;
    VECTOR(char *) counters;
    bool lacks_counters; /* there were too many */
    int64_t shape_count;
    sqlite3_stmt *gpu_commands; /* NULL in a run without the counters of a GPU */
};

struct opencl_process {
    struct opencl *opencl;
    struct database *database;
    struct device_analysis analysis;
    int64_t wall_ns;
};

/* ---- declarations.c ---- */

extern const struct topic opencl_topic;

void *opencl_begin(struct report *report);
void opencl_end(struct opencl *opencl);

/* ---- rows.c ---- */

/* Fills the tables, and adds the findings, of one process. */
void opencl_add_process(struct opencl *opencl, const struct process *process);

/* ---- counters.c ---- */

/* Fills dispatch_counters, which the tables with counters need first. */
void counters_find(struct opencl *opencl);

/* The counter's column among them, or their count. */
size_t counter_column(const struct opencl *opencl, struct span name);

/* ---- gpu_counters.c ---- */

void gpu_counters_begin(struct opencl *opencl);

/* `dispatch` is its rowid, or 0 for a transfer. */
void gpu_counters_add_command(const struct opencl_process *process, const struct command *command,
                              int64_t dispatch);

/* Once every process has been added, since they may share a GPU. */
void gpu_counters_fill(struct opencl *opencl);

/* ---- occupancy.c ---- */

/* Fills occupancy, and advises on work-group sizes. */
void add_occupancy_rows(struct opencl_process *process);

/* ---- findings.c ---- */

/* The finding's subject and message are freed. `call_site` may be NULL. */
void advise(struct opencl_process *process, const char *rule, char *subject, int64_t cost_ns,
            char *message, const struct call_site *call_site, const char *evidence);

/* Whether a cost is worth a finding, beside the time for which the device was in use. */
bool cost_matters(const struct device *device, int64_t cost_ns);

void add_opencl_findings(struct opencl_process *process);

/* Once every process has been added. */
void advise_on_idle_gpus(struct opencl *opencl);

/* ---- summary.c and tracks.c ---- */

extern const struct summary_part opencl_summary[];
extern const struct picture opencl_pictures[];
extern const struct topic_tracks opencl_tracks;

#endif
