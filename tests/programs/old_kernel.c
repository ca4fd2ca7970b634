/* Preloaded, it refuses what Linux 4.18 does not have. */
#include <dlfcn.h>
#include <errno.h>
#include <sys/syscall.h>

#include <linux/perf_event.h>

long syscall(long number, long a, long b, long c, long d, long e, long f);

long syscall(long number, long a, long b, long c, long d, long e, long f)
{
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    const struct perf_event_attr *event = (const struct perf_event_attr *)a;
    if (number == SYS_pidfd_open ||
        (number == SYS_perf_event_open &&
         (event->build_id || event->inherit_thread || event->read_format >= 1U << 4))) {
        errno = number == SYS_pidfd_open ? ENOSYS : EINVAL;
        return -1;
    }
    return real(number, a, b, c, d, e, f);
}
