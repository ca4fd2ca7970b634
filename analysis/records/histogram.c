#include "analysis/records/histogram.h"

uint64_t histogram_value(unsigned bucket)
{
    unsigned shift = bucket >> HISTOGRAM_BITS ? (bucket >> HISTOGRAM_BITS) - 1 : 0;
    return ((uint64_t)(bucket - (shift << HISTOGRAM_BITS)) << shift) + ((1ULL << shift) >> 1);
}

void histogram_pack(uint32_t *counts, unsigned first, unsigned last, struct text *packed)
{
    unsigned previous = 0;
    for (unsigned bucket = first; bucket <= last; bucket++) {
        if (counts[bucket] == 0)
            continue;
        uint8_t *at = (uint8_t *)text_room(packed, 2 * (size_t)VARINT_MAX);
        packed->size +=
            (size_t)(varint_put(varint_put(at, bucket - previous), counts[bucket]) - at);
        counts[bucket] = 0;
        previous = bucket;
    }
}

bool histogram_next(struct cursor *packed, unsigned *bucket, uint64_t *count)
{
    uint64_t step = varint_get(packed);
    *count = varint_get(packed);
    if (packed->overrun || step >= HISTOGRAM_BUCKETS - *bucket)
        return false;
    *bucket += (unsigned)step;
    return true;
}

void histogram_add(struct histogram *histogram, unsigned bucket, uint64_t count)
{
    if (histogram->total == 0 || bucket < histogram->first)
        histogram->first = bucket;
    histogram->total += count;
    histogram->counts[bucket] += count;
}

uint64_t histogram_percentile(const struct histogram *histogram, double percent)
{
    uint64_t seen = 0;
    unsigned bucket = histogram->first;
    for (; bucket + 1 < HISTOGRAM_BUCKETS; bucket++) {
        seen += histogram->counts[bucket];
        if (seen > 0 && (double)seen * 100 >= (double)histogram->total * percent)
            break;
    }
    return histogram_value(bucket);
}
