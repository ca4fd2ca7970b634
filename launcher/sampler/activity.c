#include "launcher/sampler/activity.h"

#include "common/clock.h"
#include "common/files.h"
#include "common/hash.h"

#include <fcntl.h>

uint64_t activity_cpu_ns(pid_t pid)
{
    clockid_t clock;
    return clock_getcpuclockid(pid, &clock) == 0 ? clock_ns(clock) : 0;
}

/* False once it has gone. Where the kernel keeps no such times, a thread always may have run. */
static bool look_at(struct active_thread *thread)
{
    char line[96];
    ssize_t size = thread->fd < 0 ? 0 : file_read_at(thread->fd, line, sizeof line, 0);
    uint64_t mark = size > 0 && line[0] != '0' ? hash_bytes(line, (size_t)size) : 0;
    thread->has_run = !mark || mark != thread->mark;
    thread->mark = mark;
    return size > 0;
}

static void list_threads(struct activity *activity, pid_t pid)
{
    struct activity before = *activity;
    struct map known = {0};
    id_list tids = procfs_threads(pid);
    EACH (thread, before.threads)
        map_set(&known, (uint64_t)thread->tid, thread);
    *activity = (struct activity){.cpu_ns = before.cpu_ns};
    EACH (tid, tids) {
        struct active_thread *old = map_take(&known, (uint64_t)*tid);
        struct active_thread *thread = PUSH(activity->threads);
        if (old) {
            *thread = *old;
            old->fd = -1;
            continue;
        }
        char *path OWNED = format("/proc/%d/task/%d/schedstat", pid, *tid);
        *thread = (struct active_thread){*tid, .is_new = true, .fd = file_open(path, O_RDONLY)};
        look_at(thread);
    }
    map_clear(&known, NULL);
    free(tids.items);
    activity_free(&before);
}

void activity_update(struct activity *activity, pid_t pid, size_t thread_count)
{
    uint64_t cpu_ns = activity_cpu_ns(pid);
    bool is_idle = cpu_ns == activity->cpu_ns, same_threads = true;
    activity->cpu_ns = cpu_ns;
    EACH (thread, activity->threads) {
        thread->is_new = thread->has_run = false;
        if (!is_idle && !look_at(thread))
            same_threads = false;
    }
    if (!same_threads || thread_count != activity->threads.count)
        list_threads(activity, pid);
}

void activity_free(struct activity *activity)
{
    EACH (thread, activity->threads)
        file_close(thread->fd);
    free(activity->threads.items);
}
