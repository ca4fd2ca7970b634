#include "common/clock.h"

#include "common/files.h"

#include <string.h>

struct anchor clock_anchor(void)
{
    /* Of a few tries, the tightest was neither interrupted nor waiting for the cache. */
    struct anchor best = {0};
    uint64_t best_width = UINT64_MAX;
    for (int attempt = 0; attempt < 3; attempt++) {
        uint64_t before = clock_ticks();
        uint64_t monotonic = clock_ns(CLOCK_MONOTONIC_RAW);
        uint64_t realtime = clock_ns(CLOCK_REALTIME);
        uint64_t width = clock_ticks() - before;
        if (width < best_width) {
            best = (struct anchor){before + width / 3, monotonic, realtime};
            best_width = width;
        }
    }
    return best;
}

enum trace_clock clock_choose(void)
{
    char source[16];
    file_read_line("/sys/devices/system/clocksource/clocksource0/current_clocksource", source,
                   sizeof source);
    return clock_ticks() && strcmp(source, "tsc") == 0 ? TRACE_CLOCK_TSC : TRACE_CLOCK_MONOTONIC;
}
