/* The agent's start, and what the scheduler has counted for each thread at its start and end. */
#include "agents/os/os.h"
#include "common/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#define MIGRATIONS "se.nr_migrations"

static void thread_started(void);
static void before_end(void);

static struct agent agent = {.name = "schedule",
                             .category = OS_CATEGORY,
                             .thread_started = thread_started,
                             .before_end = before_end};

static pthread_key_t end_key;
static bool has_end_key;

void os_fact(struct function *fact, const struct agent *owner, const char *prototype,
             const struct call *call, const uint64_t *values)
{
    if (!__atomic_load_n(&fact->prototype, __ATOMIC_ACQUIRE)) {
        fact->fact = true;
        calltap_describe(fact, owner, prototype);
    }
    calltap_fact(fact, call, values);
}

void proc_path(char *path, const char *before, int number, const char *after)
{
    path = stpcpy(stpcpy(path, "/proc/"), before);
    for (int left = number; left >= 10; left /= 10)
        path++;
    stpcpy(path + 1, after);
    do
        *path-- = (char)('0' + number % 10);
    while ((number /= 10) > 0);
}

static void read_file(int tid, const char *name, char *text, size_t size)
{
    char path[64];
    proc_path(path, "self/task/", tid, name);
    int fd = file_open(path, O_RDONLY);
    ssize_t got = fd < 0 ? 0 : file_read_at(fd, text, size - 1, 0);
    file_close(fd);
    text[got > 0 ? got : 0] = '\0';
}

/* The next number, plus 1; or 0 where there is none. */
static uint64_t next_number(char **at)
{
    *at = *at ? strpbrk(*at, "0123456789") : NULL;
    return *at ? strtoull(*at, at, 10) + 1 : 0;
}

/* The last three are plus 1, or 0 where they are unknown. */
static void record_counts(int tid, bool first, uint64_t preempted, uint64_t switches,
                          uint64_t migrations)
{
    static struct function fact;
    uint64_t running = clock_ns(cpu_clock_of(tid));
    if (running)
        os_fact(&fact, &agent,
                "void scheduled(int tid, int first, size running, out size preempted,"
                " out size switches, out size migrations)",
                NULL, (uint64_t[]){(uint64_t)tid, first, running, preempted, switches, migrations});
}

struct reading {
    int tid;
    uint64_t preempted, switches, migrations;
};

static void read_counts(void *context)
{
    struct reading *reading = context;
    char text[768], *at = text;
    read_file(reading->tid, "/schedstat", text, sizeof text);
    /* The file's own time on the CPU lags by up to a tick. */
    next_number(&at);
    reading->preempted = next_number(&at);
    reading->switches = next_number(&at);
    /* A kernel that keeps no such statistics shows zeros, though the thread has run. */
    if (reading->switches == 1)
        reading->preempted = reading->switches = 0;
    read_file(reading->tid, "/sched", text, sizeof text);
    at = strstr(text, MIGRATIONS);
    reading->migrations = next_number(&at);
}

static void record_reading(int tid, bool first)
{
    struct reading reading = {.tid = tid};
    int saved_errno = errno;
    calltap_section(read_counts, &reading);
    record_counts(tid, first, reading.preempted, reading.switches, reading.migrations);
    errno = saved_errno;
}

static void thread_ending(void *unused)
{
    (void)unused;
    record_reading(own_thread_id(), false);
}

static void thread_started(void)
{
    if (has_end_key)
        pthread_setspecific(end_key, &agent);
    /* A new thread has no counts yet, and a file would take a number that its maker may expect. */
    if (own_thread_id() == getpid())
        record_reading(own_thread_id(), true);
    else
        record_counts(own_thread_id(), true, 1, 1, 1);
}

static void before_end(void)
{
    char entries[sizeof(struct dirent64)] __attribute__((aligned(8)));
    int saved_errno = errno, fd = file_open("/proc/self/task", O_RDONLY | O_DIRECTORY);
    for (ssize_t size; fd >= 0 && (size = directory_read(fd, entries, sizeof entries)) > 0;) {
        for (ssize_t at = 0; at < size; at += ((const struct dirent64 *)(entries + at))->d_reclen) {
            long tid = strtol(((const struct dirent64 *)(entries + at))->d_name, NULL, 10);
            if (tid > 0)
                record_reading((int)tid, false);
        }
    }
    file_close(fd);
    errno = saved_errno;
}

__attribute__((constructor)) static void load(void)
{
    if (!calltap_register(&agent))
        return;
    int saved_errno = errno;
    has_end_key = pthread_key_create(&end_key, thread_ending) == 0;
    stdio_start();
    memory_start();
    thread_started();
    errno = saved_errno;
}
