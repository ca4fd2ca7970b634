/* What the files of the topic of CPU samples and counters share. */
#ifndef CALLTAP_REPORT_CPU_CPU_H
#define CALLTAP_REPORT_CPU_CPU_H

#include "analysis/cpu/samples.h"
#include "report/database/topic.h"

/* ---- samples.c ---- */

/* Fills the parts that the tables of samples are sums of. */
void add_sample_parts(struct report *report);

/* ---- selected.c ---- */

/* The open run's symbols, with the kernel's from where the report's options say. */
struct symbols *report_sample_symbols(struct report *report);

/* The event that --event names, or else the first. The caller frees it. NULL after a message. */
char *report_sampled_event(struct report *report);

/* False, after a message, where --module names one that has no samples of the event. */
bool report_has_sampled_module(struct report *report, const char *event);

/* ---- readings.c ---- */

void add_readings(struct report *report);
void add_ratios(struct report *report);

/* ---- notes.c ---- */

void add_sampling_notes(struct report *report);

/* ---- summary.c and tracks.c ---- */

extern const struct summary_part cpu_summary[];
extern const struct picture cpu_pictures[];
extern const struct topic_tracks cpu_tracks;

#endif
