/* Calls that are slow enough to get their stacks without -g. */
#include "check.h"

#include <semaphore.h>
#include <signal.h>
#include <time.h>

#define FRAME __attribute__((noinline)) static

static sem_t never;

/* Times out after that long. All its callers share one site. */
FRAME void wrapper(long microseconds)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_nsec += microseconds * 1000;
    deadline.tv_sec += deadline.tv_nsec / 1000000000;
    deadline.tv_nsec %= 1000000000;
    CHECK(sem_timedwait(&never, &deadline) != 0 && errno == ETIMEDOUT);
}

FRAME void is_quick(void)
{
    wrapper(0);
}

FRAME void is_slow(void)
{
    wrapper(5000);
}

static void nap(void)
{
    usleep(5000);
}

/* Unlike the others, this call succeeds, and so begins on the ordinary path. */
FRAME void is_slow_once(void)
{
    pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, nap); // NOLINT(clang-analyzer-unix.API)
}

FRAME void both(char **arguments)
{
    (void)arguments;
    for (int i = 0; i < 10; i++) {
        is_quick();
        is_slow();
        is_slow_once();
    }
    did("sem_timedwait", 20);
    did("pthread_once", 10);
}

FRAME void handler(int number)
{
    (void)number;
    is_slow();
}

FRAME void interrupted(char **arguments)
{
    (void)arguments;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL);
    raise(SIGUSR1);
    did("sem_timedwait", 1);
}

FRAME void descend(long depth, long microseconds)
{
    if (depth > 0)
        descend(depth - 1, microseconds);
    else
        wrapper(microseconds);
}

/* COUNT DEPTH MICROSECONDS */
static void storm(char **arguments)
{
    for (long i = 0; i < number(arguments[0]); i++)
        descend(number(arguments[1]), number(arguments[2]));
    did("sem_timedwait", number(arguments[0]));
}

int main(int argc, char **argv)
{
    (void)argc;
    sem_init(&never, 0, 0);
    return run_scenario(
        (struct scenario[]){SCENARIO(both), SCENARIO(interrupted), SCENARIO(storm), {0}}, argv);
}
