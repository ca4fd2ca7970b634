#include "common/control.h"

#include "common/clock.h"
#include "common/files.h"

#include <errno.h>
#include <fcntl.h>

void control_set_window(struct control *control, uint64_t from_ns, uint64_t until_ns)
{
    bool restricted = from_ns != 0 || until_ns != CONTROL_NEVER;
    if (from_ns != 0 || !control_is_recording(control))
        control->was_restricted = true;
    __atomic_store_n(&control->until_ns, until_ns, __ATOMIC_RELAXED);
    __atomic_store_n(&control->from_ns, from_ns, __ATOMIC_RELAXED);
    __atomic_store_n(&control->restricted, restricted, __ATOMIC_RELEASE);
}

bool control_is_recording(const struct control *control)
{
    if (!__atomic_load_n(&control->restricted, __ATOMIC_ACQUIRE))
        return true;
    uint64_t from_ns = __atomic_load_n(&control->from_ns, __ATOMIC_RELAXED);
    if (from_ns == CONTROL_NEVER)
        return false;
    uint64_t now = clock_ns(CLOCK_REALTIME_COARSE);
    return now >= from_ns && now < __atomic_load_n(&control->until_ns, __ATOMIC_RELAXED);
}

/* Of processes that find the file empty at once, the one that dates it fills it in. */
static bool initialise(struct control *control, const struct settings *settings, uint64_t job)
{
    uint64_t undated = 0, now = clock_ns(CLOCK_REALTIME);
    if (!__atomic_compare_exchange_n(&control->created_ns, &undated, now, false, __ATOMIC_ACQ_REL,
                                     __ATOMIC_ACQUIRE))
        return false;
    uint64_t from_ns = now + settings->start_delay_ns;
    if (settings->start_paused)
        control_set_window(control, CONTROL_NEVER, CONTROL_NOT_STARTED);
    else
        control_set_window(control, settings->start_delay_ns ? from_ns : 0,
                           settings->duration_ns ? from_ns + settings->duration_ns : CONTROL_NEVER);
    control->job = job;
    control->version = TRACE_VERSION;
    __atomic_store_n(&control->magic, CONTROL_MAGIC, __ATOMIC_RELEASE);
    return true;
}

int control_map(const char *path, const struct settings *settings, uint64_t job,
                struct control **control)
{
    struct stat status;
    int fd = file_open_private(path, O_RDWR | (settings ? O_CREAT : 0));
    int result = fd < 0 ? fd : file_status(fd, &status);
    if (result == 0 && (size_t)status.st_size < sizeof **control)
        result = settings ? file_reserve(fd, 0, sizeof **control) : -EBADMSG;
    if (result == 0) {
        *control = file_map(fd, 0, sizeof **control);
        if (!*control)
            result = -errno;
        else if (settings && !(*control)->created_ns)
            result = initialise(*control, settings, job);
    }
    file_close(fd);
    return result;
}
