/* What the test programs share. Each prints what it did, as lines of "calls FUNCTION COUNT". */
#ifndef CALLTAP_TESTS_CHECK_H
#define CALLTAP_TESTS_CHECK_H

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static inline void check(int holds, const char *what, int line)
{
    if (!holds) {
        fprintf(stderr, "line %d: %s is false (errno %d)\n", line, what, errno);
        _exit(99);
    }
}

#define CHECK(condition) check(!!(condition), #condition, __LINE__)

static inline void did(const char *function, long count)
{
    printf("calls %s %ld\n", function, count);
    fflush(stdout);
}

static inline void lock_times(long count)
{
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    for (long i = 0; i < count; i++) {
        pthread_mutex_lock(&mutex);
        pthread_mutex_unlock(&mutex);
    }
}

static inline void lock_and_say(long count)
{
    lock_times(count);
    did("pthread_mutex_lock", count);
}

static inline pthread_t start_thread(void *(*routine)(void *), void *argument)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, routine, argument) == 0);
    return thread;
}

static inline long number(const char *text)
{
    return strtol(text, NULL, 0);
}

struct scenario {
    const char *name;
    void (*run)(char **arguments);
};

#define SCENARIO(name) \
    { \
#name, name \
    }

/* Runs the scenario that the first argument names. The list ends with a zeroed one. */
static inline int run_scenario(const struct scenario *scenario, char **argv)
{
    while (scenario->name && argv[1] && strcmp(scenario->name, argv[1]) != 0)
        scenario++;
    CHECK(argv[1] && scenario->name);
    scenario->run(argv + 2);
    return 0;
}

#endif
