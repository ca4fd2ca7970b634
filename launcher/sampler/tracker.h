/* Following processes and their mappings through the kernel's records, to locate each sample. */
#ifndef CALLTAP_SAMPLER_TRACKER_H
#define CALLTAP_SAMPLER_TRACKER_H

#include "launcher/sampler/rings.h"

struct tracker;

struct tracker *tracker_new(struct writer *writer, const struct plan *plan);

/* Takes in a process that was running before its events were opened. */
void tracker_adopt(struct tracker *tracker, pid_t pid);

/* Whether a process is alive whose memory its samples need, and so each is best taken in at once.
 */
bool tracker_reads_processes(const struct tracker *tracker);

/* For what no record of the kernel's tells: a program that runs by then, a mapping, and the end. */
void tracker_find(struct tracker *tracker, uint32_t pid, uint64_t time_ns);
void tracker_map(struct tracker *tracker, uint32_t pid, const struct region *region,
                 uint64_t time_ns);
void tracker_end(struct tracker *tracker, uint32_t pid, uint64_t time_ns);

/* For rings_drain. */
void tracker_visit(void *tracker, const struct perf_record *record);

/* Switches are no longer recorded from `time_ns` on, so the times off the CPU end there. */
void tracker_stop_switches(struct tracker *tracker, uint64_t time_ns);
void tracker_resume_switches(struct tracker *tracker, uint64_t time_ns);

/* Puts in the run what readers need to name the samples, and frees the tracker. */
void tracker_finish(struct tracker *tracker);

#endif
