/* What the options ask of the sampler. */
#ifndef CALLTAP_SAMPLER_PLAN_H
#define CALLTAP_SAMPLER_PLAN_H

#include "common/events.h"
#include "launcher/cli/options.h"

#include <sys/types.h>

#define MAX_SAMPLED_EVENTS 8
#define DEFAULT_STACK_SIZE (16 << 10)

struct planned_event {
    char name[EVENT_NAME_SIZE];
    struct event_code code;
    uint64_t period; /* 0 where the kernel is to find one that gives the plan's frequency */
};

struct plan {
    struct planned_event events[MAX_SAMPLED_EVENTS];
    size_t event_count;
    uint64_t frequency;
    uint32_t stack_size;  /* 0 for no stacks */
    uint64_t interval_ns; /* 0 for no readings */
    const char *counters; /* as --count gives them, or NULL for the defaults */
    uint64_t max_size;
    pid_t pid;       /* to attach to, or 0 */
    bool by_default; /* nobody asked, so the samples must cost little and change nothing */
    bool has_gpu_counters;
    struct timers *timers; /* which stand in for perf events, or NULL */
};

/* The value of --no-sample that asks for samples by default. Other hosts get it in its variable. */
#define SAMPLE_BY_DEFAULT "0"

/* 0, or -1 after a message. */
int plan_read(struct plan *plan, const struct arguments *arguments);

#endif
