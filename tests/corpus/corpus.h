/*
 * Programs whose cause of slowness is known. tests/helpers/corpus.py says what each case should be
 * told. With `fixed`, a case runs with that cause removed. SCALE multiplies its length.
 *
 *     PROGRAM CASE [fixed] [SCALE]
 */
#ifndef CALLTAP_TESTS_CORPUS_H
#define CALLTAP_TESTS_CORPUS_H

#include "../programs/check.h"

#include <time.h>

/* The exit status of a case that this machine cannot show. */
#define CANNOT_SHOW 77

#ifdef __clang__
#define SEPARATE __attribute__((noinline))
#else
#define SEPARATE __attribute__((noipa))
#endif

static int fixed, scale = 1;

#define CLOCK_MS(clock) \
    ({ \
        struct timespec now; \
        clock_gettime(clock, &now); \
        (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6; \
    })

/*
 * Defines a function that computes for so many milliseconds of its thread's CPU time, however busy
 * the machine is. It is a macro, since the samples would name an inlined function.
 */
#define COMPUTES(name) \
    SEPARATE static void name(double milliseconds) \
    { \
        double end = CLOCK_MS(CLOCK_THREAD_CPUTIME_ID) + milliseconds; \
        while (CLOCK_MS(CLOCK_THREAD_CPUTIME_ID) < end) \
            for (volatile unsigned sum = 1, i = 0; i < 10000; i = i + 1) \
                sum = sum * 3 + 1; \
    }

/* Defines one that sleeps, as for a disk or a server. It needs no CPU. */
#define SLEEPS(name) \
    SEPARATE static void name(double milliseconds) \
    { \
        CHECK(usleep((useconds_t)(milliseconds * 1000)) == 0); \
    }

/* The usual fix: the slow function becomes four times as fast. */
static inline double slow(double milliseconds)
{
    return fixed ? milliseconds / 4 : milliseconds;
}

#define REPEAT(step, count) for (int step = 0; step < (count)*scale; step++)

/* Runs `routine` here with the number 0, and on other threads with 1, 2 and so on. */
static inline void on_threads(long count, void *(*routine)(void *))
{
    pthread_t threads[8] = {0};
    for (long i = 1; i < count; i++)
        threads[i] = start_thread(routine, (void *)i);
    routine(NULL);
    for (long i = 1; i < count; i++)
        pthread_join(threads[i], NULL);
}

struct corpus_case {
    const char *name;
    void (*run)(void);
};

#define CASE(name) SCENARIO(name)

/* The list ends with a zeroed one. */
static inline int run_case(const struct corpus_case *cases, char **argv)
{
    CHECK(argv[1]);
    for (char **word = argv + 2; *word; word++)
        if (strcmp(*word, "fixed") == 0)
            fixed = 1;
        else
            CHECK((scale = (int)number(*word)) > 0);
    while (cases->name && strcmp(cases->name, argv[1]) != 0)
        cases++;
    CHECK(cases->name);
    cases->run();
    return 0;
}

#endif
