/* What the files of the topic of CPU samples and counters share. */
#ifndef CALLTAP_REPORT_CPU_CPU_H
#define CALLTAP_REPORT_CPU_CPU_H

#include "analysis/symbols/code.h"
#include "report/database/topic.h"

/* ---- samples.c ---- */

/* Fills the parts that the tables of samples are sums of. */
void add_sample_parts(struct answer *answer);

/* ---- selected.c ---- */

/* Names for the open run's samples, by the answer's options. */
struct code *answer_code(struct answer *answer);

/* Visits what is selected of the open run's samples. Returns how many chunks were unreadable. */
size_t answer_samples(struct answer *answer,
                      void (*visit)(void *context, const struct sample *sample), void *context);

/* The event that --event names, or else the first. The caller frees it. NULL after a message. */
char *answer_sampled_event(struct answer *answer);

/* False, after a message, where --module names one that has no samples of the event. */
bool answer_has_sampled_module(struct answer *answer, const char *event);

/* ---- readings.c ---- */

void add_readings(struct answer *answer);
void add_ratios(struct answer *answer);

/* ---- notes.c ---- */

void add_sampling_notes(struct answer *answer);

#endif
