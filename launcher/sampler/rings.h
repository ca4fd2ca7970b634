/* The perf events, and their buffers: one for each event and each CPU or thread, merged here by
 * time. */
#ifndef CALLTAP_SAMPLER_RINGS_H
#define CALLTAP_SAMPLER_RINGS_H

#include "launcher/sampler/plan.h"
#include "launcher/sampler/procfs.h"

#include <linux/perf_event.h>

struct perf_record {
    const struct perf_event_header *header;
    uint32_t event;   /* its index in the plan, from 1; 0 for side-band: processes and mappings */
    uint64_t time_ns; /* on the launcher's CLOCK_MONOTONIC_RAW */
};

struct rings;

/*
 * Samples these threads, and all that they start: from their next exec, or at once when the plan
 * attaches. Events that cannot be had are told of and left out. NULL when that leaves none.
 * `wake_fd` is an epoll instance, which is woken when a buffer fills.
 */
struct rings *rings_open(const struct plan *plan, const id_list *threads, bool enabled, int wake_fd,
                         struct writer *writer);

/*
 * Where a launcher's share of locked memory is too small for buffers on every CPU, each thread has
 * its own, and must be added. Adding is false for one that has them, or cannot have them.
 */
bool rings_are_per_thread(const struct rings *rings);
bool rings_add_thread(struct rings *rings, pid_t tid);
void rings_drop_thread(struct rings *rings, pid_t tid); /* once it has ended */

/* Stops or resumes the samples. The side-band records go on. */
void rings_enable(struct rings *rings, bool enabled);

/* Whether each sample of a clock wakes `wake_fd`. Else nothing tells when their buffers fill, */
void rings_wake_at_each_sample(struct rings *rings, bool wakes);

/* and they must be drained within this time, which is `longest_ns` at most. */
uint64_t rings_longest_sleep_ns(const struct rings *rings, uint64_t longest_ns);

/* Stops or resumes the records of switches. At first they are as the samples are. */
void rings_enable_switches(struct rings *rings, bool enabled);

/* False while switches have come too fast to be recorded at little cost. */
bool rings_afford_switches(const struct rings *rings, bool is_recording);

/* Hands over, in order, every record up to the present, which it returns. Losses go to the writer,
 * and those of switches to `visit` too. */
uint64_t rings_drain(struct rings *rings,
                     void (*visit)(void *context, const struct perf_record *record), void *context);

void rings_close(struct rings *rings);

/* Why an event could not be sampled, and what to do. */
const char *sampling_problem(int error, bool user_code_will_do);

#endif
