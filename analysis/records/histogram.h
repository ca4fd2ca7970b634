/* Durations in logarithmic buckets, 32 to each doubling: a percentile is right within 1.6%. */
#ifndef CALLTAP_ANALYSIS_RECORDS_HISTOGRAM_H
#define CALLTAP_ANALYSIS_RECORDS_HISTOGRAM_H

#include "formats/trace/entry.h"
#include "support/text.h"

#define HISTOGRAM_BITS 5
#define HISTOGRAM_BUCKETS ((64 - HISTOGRAM_BITS + 1) << HISTOGRAM_BITS)

static inline unsigned histogram_bucket(uint64_t value)
{
    unsigned shift = 63 - HISTOGRAM_BITS - (unsigned)__builtin_clzll(value | 1 << HISTOGRAM_BITS);
    return (shift << HISTOGRAM_BITS) + (unsigned)(value >> shift);
}

/* The middle of a bucket. */
uint64_t histogram_value(unsigned bucket);

/* Packs buckets `first` to `last` as varint pairs of a step and a count, and clears them. */
void histogram_pack(uint32_t *counts, unsigned first, unsigned last, struct text *packed);

/* Takes the next pair off a packed histogram. `bucket` starts at 0. */
bool histogram_next(struct cursor *packed, unsigned *bucket, uint64_t *count);

/* Zeroed, it is empty. */
struct histogram {
    uint64_t total;
    unsigned first; /* the lowest bucket that has a count */
    uint64_t counts[HISTOGRAM_BUCKETS];
};

void histogram_add(struct histogram *histogram, unsigned bucket, uint64_t count);

/* The value at or under which that share of the counts lies. There must be a count. */
uint64_t histogram_percentile(const struct histogram *histogram, double percent);

#endif
