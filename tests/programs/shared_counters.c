/*
 * Preloaded, it stands in for a CPU with too few counters. Each hardware event is a clock of CPU
 * time that runs for a quarter of the time, and `instructions` counts two for each of `cycles`.
 */
#include <dlfcn.h>
#include <stdarg.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/perf_event.h>

static uint8_t rates[1024]; /* by descriptor */

long syscall(long number, ...)
{
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    long words[6];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(list, long);
    va_end(list);
    struct perf_event_attr event = {0};
    uint8_t rate = 0;
    if (number == SYS_perf_event_open &&
        (event = *(struct perf_event_attr *)words[0]).type == PERF_TYPE_HARDWARE) {
        rate = event.config == PERF_COUNT_HW_INSTRUCTIONS ? 2 : 1;
        event.type = PERF_TYPE_SOFTWARE;
        event.config = PERF_COUNT_SW_TASK_CLOCK;
        words[0] = (long)&event;
    }
    long result = real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
    if (rate && result >= 0 && result < (long)sizeof rates)
        rates[result] = rate;
    return result;
}

int close(int fd)
{
    if (fd >= 0 && fd < (int)sizeof rates)
        rates[fd] = 0;
    return (int)syscall(SYS_close, fd);
}

ssize_t read(int fd, void *buffer, size_t size)
{
    uint64_t *values = buffer; /* the count, and the times enabled and running */
    ssize_t result = syscall(SYS_read, fd, buffer, size);
    if (result == 3 * sizeof *values && fd < (int)sizeof rates && rates[fd]) {
        values[0] = values[0] * rates[fd] / 4;
        values[2] /= 4;
    }
    return result;
}
