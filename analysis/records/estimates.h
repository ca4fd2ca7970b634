/* The counters of kernels and regions, and their sums where only a sample was read. */
#ifndef CALLTAP_ANALYSIS_RECORDS_ESTIMATES_H
#define CALLTAP_ANALYSIS_RECORDS_ESTIMATES_H

#include "common/span.h"
#include "formats/trace/run.h"

/* The fact `sampled`. Zeroed, there was none. */
struct counter_sample {
    int64_t weight, window_ns;
};

enum reading_kind {
    READ_EXACTLY,
    READ_AS_SAMPLE, /* it stands for others too */
    READ_LATE,      /* it ran long, and is counted from a reading shortly before it */
    READ_NEVER,
};

/* For work that has ended and has counters. */
enum reading_kind reading_kind_of(struct counter_sample sample, int64_t duration_ns);

/* Whether it grows with the time spent, as CPU time does and page faults do not. */
bool counter_follows_time(struct span name);

/* What is left of a value, or UNKNOWN, without the time that its readings had around the work. */
int64_t counter_within(int64_t value, struct span name, struct counter_sample sample,
                       int64_t duration_ns);

/* One counter's sum. It starts zeroed. */
struct estimate {
    bool has_value, is_unknown;
    int64_t sum, read_ns; /* of what was read */
    double unread, unread_ns;
    double sample_sum, sample_count, sample_ns; /* each weighted by the others of its block */
};

/* Work with one kind of reading. Any of these may be UNKNOWN. */
struct counted_work {
    int64_t value, duration_ns;
    int64_t estimated; /* how many launches or passes it is, unless they were READ_EXACTLY */
    int64_t weight;
};

void estimate_add(struct estimate *estimate, struct counted_work work);

/* UNKNOWN where nothing was read, or some work lacks a value that it should have. */
int64_t estimate_sum(const struct estimate *estimate, bool follows_time);

#endif
