/*
 * Preloaded after calltap's libraries, and into calltap, it answers perf_event_open as another
 * machine's kernel would. KERNEL says which:
 *   4.18    It refuses what came later: inherit_thread, build ids, counts of lost records, pidfds
 *           and close_range.
 *   hybrid  It has two kinds of core. A fault on an even CPU is an instruction of the first, and on
 *           an odd one of the second.
 */
#include <errno.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/perf_event.h>

#define SMALL_PMU 10

static long fail_with(int error)
{
    errno = error;
    return -1;
}

static long real(long number, const long *a)
{
    long result;
    register long r10 __asm__("r10") = a[3], r8 __asm__("r8") = a[4], r9 __asm__("r9") = a[5];
    __asm__ volatile("syscall"
                     : "=a"(result)
                     : "a"(number), "D"(a[0]), "S"(a[1]), "d"(a[2]), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return result < 0 && result > -4096 ? fail_with((int)-result) : result;
}

static long open_on_hybrid(long *a)
{
    struct perf_event_attr attributes = *(struct perf_event_attr *)a[0];
    long cpu = attributes.config >> 32 == SMALL_PMU;
    if (attributes.type != PERF_TYPE_HARDWARE)
        return real(SYS_perf_event_open, a);
    if ((uint32_t)attributes.config != PERF_COUNT_HW_INSTRUCTIONS ||
        ((int)a[2] >= 0 && (int)a[2] % 2 != cpu))
        return fail_with(ENOENT);
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.config = PERF_COUNT_SW_PAGE_FAULTS;
    a[0] = (long)&attributes;
    a[2] = (int)a[2] >= 0 ? a[2] : cpu;
    return real(SYS_perf_event_open, a);
}

long syscall(long number, ...)
{
    long a[6];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < 6; i++)
        a[i] = va_arg(list, long);
    va_end(list);
    const char *kernel = getenv("KERNEL");
    if (kernel && strcmp(kernel, "hybrid") == 0)
        return number == SYS_perf_event_open ? open_on_hybrid(a) : real(number, a);
    const struct perf_event_attr *attributes = (const struct perf_event_attr *)a[0];
    if (number == SYS_perf_event_open &&
        (attributes->inherit_thread || attributes->build_id || attributes->read_format >= 1 << 4))
        return fail_with(EINVAL);
    return number == SYS_pidfd_open || number == SYS_close_range ? fail_with(ENOSYS)
                                                                 : real(number, a);
}
