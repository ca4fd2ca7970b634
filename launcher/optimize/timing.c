/* The speed-up and its spread, from pairs of runs. Medians bear a machine's slow moments. */
#include "launcher/optimize/optimize.h"

#define DOUBT 0.05

struct estimate {
    double median, low, high;
};

static int compare_numbers(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

/*
 * How many values at each end lie outside the median's confidence interval. Each value is below
 * the true median with a chance of one half, whatever their distribution.
 */
static unsigned outside_interval(unsigned count)
{
    double chance = 1, tail = 0;
    for (unsigned i = 0; i < count; i++)
        chance /= 2;
    for (unsigned below = 0;; below++) {
        tail += chance;
        if (tail > DOUBT / 2)
            return below > 0 ? below - 1 : 0;
        chance *= (double)(count - below) / (below + 1);
    }
}

static struct estimate estimate(const double *values, unsigned count, unsigned outside)
{
    double sorted[MOST_PAIRS];
    qsort(memcpy(sorted, values, count * sizeof *values), count, sizeof *values, compare_numbers);
    return (struct estimate){(sorted[(count - 1) / 2] + sorted[count / 2]) / 2, sorted[outside],
                             sorted[count - 1 - outside]};
}

static struct estimate speed_up(const double times[VERSIONS][MOST_PAIRS], unsigned pairs)
{
    double ratios[MOST_PAIRS];
    for (unsigned i = 0; i < pairs; i++)
        ratios[i] = (times[ORIGINAL][i] + 1) / (times[OPTIMIZED][i] + 1);
    return estimate(ratios, pairs, outside_interval(pairs));
}

static void add_ratio(struct text *text, const char *what, struct estimate ratio)
{
    text_printf(text, "  %-9s %9.2fx   95%% between %.2fx and %.2fx\n", what, ratio.median,
                ratio.low, ratio.high);
}

bool timings_describe(const struct timings *timings, struct text *text)
{
    unsigned pairs = timings->pairs;
    char *heading OWNED = format("%u RUNS EACH", pairs);
    text_printf(text, "%-14s %7s %10s %10s %10s\n", heading, "median", "fastest", "slowest", "CPU");
    for (int version = ORIGINAL; version < VERSIONS; version++) {
        struct estimate wall = estimate(timings->wall_ns[version], pairs, 0);
        text_printf(text, "  %-9s %10s %10s %10s %10s\n",
                    version == ORIGINAL ? "original" : "optimized",
                    brief_duration(wall.median).text, brief_duration(wall.low).text,
                    brief_duration(wall.high).text,
                    brief_duration(estimate(timings->cpu_ns[version], pairs, 0).median).text);
    }
    struct estimate wall = speed_up(timings->wall_ns, pairs),
                    cpu = speed_up(timings->cpu_ns, pairs);
    text_add(text, "\nSPEED-UP\n");
    add_ratio(text, "wall time", wall);
    add_ratio(text, "CPU time", cpu);
    /* The verdict goes by the figures as they are shown. */
    bool faster = wall.low >= 1.005;
    if (faster)
        text_printf(text, "\nThe optimized program is %.2f times as fast.\n", wall.median);
    else if (wall.high < 0.995)
        text_add(text, "\nThe optimized program is slower. Keep the original.\n");
    else if (cpu.high < 0.995)
        text_add(text, "\nNo speed-up was measured, and it takes more CPU time. Keep the "
                       "original.\n");
    else if (cpu.low >= 1.005)
        text_add(text, "\nNo speed-up was measured, though it takes less CPU time. Try more "
                       "--runs, on a quiet machine.\n");
    else
        text_add(text, "\nNo speed-up was measured: the difference is within the noise.\n");
    return faster;
}
