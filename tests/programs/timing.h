/* A test program's own measurements, with which its test compares the tables. */
#ifndef CALLTAP_TESTS_TIMING_H
#define CALLTAP_TESTS_TIMING_H

#include "check.h"

#include <dirent.h>
#include <fcntl.h>
#include <time.h>

static inline long now_ns(clockid_t clock)
{
    struct timespec now;
    CHECK(clock_gettime(clock, &now) == 0);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Adds a line to the file that MEASURED_TO names, if any: the output stays the same in each run. */
static inline void measured(const char *name, long value)
{
    const char *path = getenv("MEASURED_TO");
    if (!path)
        return;
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600);
    CHECK(dprintf(fd, "%s %ld\n", name, value) > 0 && close(fd) == 0);
}

/* Empty where there is no such file. */
static inline void read_start_of(const char *path, char *text, size_t size)
{
    int fd = open(path, O_RDONLY);
    ssize_t got = fd < 0 ? 0 : read(fd, text, size - 1);
    text[got > 0 ? got : 0] = '\0';
    if (fd >= 0)
        close(fd);
}

/* How long this thread has waited for a CPU so far. 0 where the kernel does not say. */
static inline long preempted_ns(void)
{
    char text[128];
    read_start_of("/proc/thread-self/schedstat", text, sizeof text);
    return strchr(text, ' ') ? number(strchr(text, ' ')) : 0;
}

/* How long it has run or has been ready to. */
static inline long awake_ns(void)
{
    return preempted_ns() + now_ns(CLOCK_THREAD_CPUTIME_ID);
}

static inline int count_other_awake_threads(void)
{
    DIR *threads = opendir("/proc/self/task");
    int count = 0;
    CHECK(threads);
    for (const struct dirent *thread; threads && (thread = readdir(threads));) {
        char path[300], status[256];
        snprintf(path, sizeof path, "/proc/self/task/%s/stat", thread->d_name);
        read_start_of(path, status, sizeof status);
        count += thread->d_name[0] != '.' && number(thread->d_name) != gettid() &&
                 (strstr(status, ") R ") || strstr(status, ") D "));
    }
    if (threads)
        closedir(threads);
    return count;
}

/* Returns when each other thread sleeps or has ended. One look could miss a thread being woken. */
static inline void await_other_threads(void)
{
    for (int quiet_looks = 0; quiet_looks < 10; usleep(1000))
        quiet_looks = count_other_awake_threads() ? 0 : quiet_looks + 1;
}

#endif
