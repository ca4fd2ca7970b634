#include "analysis/records/estimates.h"

#include "formats/trace/counter_facts.h"

#define LARGEST_SUM 9e18

/*
 * Only short work is passed over, so a sample that ran long stands for itself alone. One whose
 * readings lie far from it was interrupted while they were taken, which the others were not.
 */
enum reading_kind reading_kind_of(struct counter_sample sample, int64_t duration_ns)
{
    if (sample.window_ns <= 0 || duration_ns < 0)
        return READ_EXACTLY;
    int64_t around_ns = sample.window_ns - duration_ns;
    if (duration_ns < LONG_WORK_NS)
        return sample.weight > 1 && around_ns < LONG_WORK_NS ? READ_AS_SAMPLE : READ_NEVER;
    if (sample.weight > 1)
        return READ_EXACTLY;
    return around_ns > -duration_ns / 10 && around_ns - duration_ns < LONG_WORK_NS ? READ_LATE
                                                                                   : READ_NEVER;
}

/* Only the default counters are ever estimated. */
bool counter_follows_time(struct span name)
{
    return !span_matches_any(name, "page-faults,context-switches");
}

int64_t counter_within(int64_t value, struct span name, struct counter_sample sample,
                       int64_t duration_ns)
{
    enum reading_kind kind = reading_kind_of(sample, duration_ns);
    if (kind == READ_NEVER || value < 0)
        return UNKNOWN;
    if (kind == READ_EXACTLY || duration_ns >= sample.window_ns || !counter_follows_time(name))
        return value;
    double within = (double)value * (double)duration_ns / (double)sample.window_ns;
    return within < LARGEST_SUM ? (int64_t)(within + 0.5) : UNKNOWN;
}

void estimate_add(struct estimate *estimate, struct counted_work work)
{
    int64_t duration_ns = work.duration_ns > 0 ? work.duration_ns : 0;
    if (work.value == UNKNOWN && work.estimated > 0) {
        estimate->unread += (double)work.estimated;
        estimate->unread_ns += (double)duration_ns;
    } else if (work.value == UNKNOWN) {
        estimate->is_unknown |= work.duration_ns != UNKNOWN;
    } else {
        estimate->has_value = true;
        estimate->is_unknown |= __builtin_add_overflow(estimate->sum, work.value, &estimate->sum);
        if (__builtin_add_overflow(estimate->read_ns, duration_ns, &estimate->read_ns))
            estimate->read_ns = INT64_MAX;
    }
    if (work.value != UNKNOWN && work.weight > 1 && work.estimated > 0) {
        double others = (double)(work.weight - 1);
        estimate->sample_sum += others * (double)work.value;
        estimate->sample_count += others * (double)work.estimated;
        estimate->sample_ns += others * (double)duration_ns;
    }
}

/*
 * Reading makes short work last longer, which leaves its faults and its rate of CPU time as they
 * are. So the first goes by the number of the unread, and the second by their time.
 */
static double unread_part(const struct estimate *estimate, bool follows_time)
{
    if (estimate->sample_count > 0 && (!follows_time || estimate->sample_ns <= 0))
        return estimate->sample_sum / estimate->sample_count * estimate->unread;
    if (estimate->sample_count > 0)
        return estimate->sample_sum / estimate->sample_ns * estimate->unread_ns;
    return estimate->read_ns > 0
               ? (double)estimate->sum / (double)estimate->read_ns * estimate->unread_ns
               : -1;
}

int64_t estimate_sum(const struct estimate *estimate, bool follows_time)
{
    if (!estimate->has_value || estimate->is_unknown)
        return UNKNOWN;
    if (estimate->unread <= 0)
        return estimate->sum;
    double unread = unread_part(estimate, follows_time), sum = (double)estimate->sum + unread;
    return unread >= 0 && sum < LARGEST_SUM ? (int64_t)(sum + 0.5) : UNKNOWN;
}
