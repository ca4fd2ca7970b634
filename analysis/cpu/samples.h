/* CPU samples, summed by stack, by function and by frame, for each thread and interval. */
#ifndef CALLTAP_ANALYSIS_CPU_SAMPLES_H
#define CALLTAP_ANALYSIS_CPU_SAMPLES_H

#include "analysis/records/selection.h"
#include "analysis/symbols/stacks.h"

/* Visits the selected samples, file by file. Returns how many chunks were unreadable. */
size_t samples_visit(const struct run *run, const struct selection *selection,
                     void (*visit)(void *context, const struct sample *sample), void *context);

enum sum_kind { BY_STACK, BY_FUNCTION, BY_FRAME, SUM_KINDS };

/* The samples of one event in one thread. It is a key, and has no padding. */
struct sample_series {
    const struct process *process;
    const struct sampled_event *event;
    int64_t tid;
};

struct sample_sum {
    enum sum_kind kind;
    struct sample_series series;
    int64_t interval;
    void *subject; /* by `kind`: a stack of functions, a code_function, or an innermost frame */
    int64_t self;
    int64_t total; /* of a function, with what it called; UNKNOWN without stacks */
};

struct sample_summing {
    struct symbols *symbols;
    int64_t interval_ns;    /* 0 for one interval */
    unsigned spare_threads; /* that may unpack debug information meanwhile */
    void (*take)(void *context, const struct sample_sum *sum);
    void *context;
};

/* Hands the sums over as each interval ends. Returns how many chunks were unreadable. */
size_t samples_sum(const struct run *run, const struct selection *selection,
                   const struct sample_summing *summing);

#endif
