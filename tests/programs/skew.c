/* Preloaded on a test host, whose clocks it sets off and lets drift. Time namespaces do neither. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>

static int (*real_gettime)(clockid_t, struct timespec *);
static long long epoch_ns, ahead_ns, ppm;

__attribute__((constructor)) static void load(void)
{
    if (real_gettime)
        return;
    real_gettime = dlsym(RTLD_NEXT, "clock_gettime");
    FILE *file = fopen("/run/skew", "re");
    if (file && fscanf(file, "%lld %lld %lld", &epoch_ns, &ahead_ns, &ppm) != 3)
        ahead_ns = ppm = 0;
    if (file)
        fclose(file);
}

int clock_gettime(clockid_t clock, struct timespec *now)
{
    load();
    int result = real_gettime(clock, now);
    int64_t time_ns = now->tv_sec * 1000000000LL + now->tv_nsec;
    if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)
        time_ns += ahead_ns + (int64_t)((double)(time_ns - epoch_ns) * 1e-6 * (double)ppm);
    else if (clock == CLOCK_MONOTONIC_RAW)
        time_ns += (int64_t)((double)time_ns * 1e-6 * (double)ppm);
    *now = (struct timespec){time_ns / 1000000000, time_ns % 1000000000};
    return result;
}
