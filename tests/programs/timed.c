/* What a program does that a profiler's signal could disturb. Each scenario prints what it saw. */
#include "check.h"

#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>

#define BUSY_NS 120000000

static long thread_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* It reads its clock seldom, for the reason that split.c gives. */
__attribute__((noinline)) static void burn(void)
{
    for (long end = thread_ns() + BUSY_NS; thread_ns() < end;)
        for (volatile int i = 0; i < 4000000; i++)
            continue;
}

static void *burn_with_all_blocked(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    burn();
    printf("waited for %d\n", sigtimedwait(&all, NULL, &(struct timespec){0}));
    return unused;
}

static volatile sig_atomic_t seen[NSIG];

static void see(int signal)
{
    seen[signal] = 1;
}

static void has_handlers(char **arguments)
{
    (void)arguments;
    for (int number = 1; number < NSIG; number++) {
        struct sigaction old;
        if (sigaction(number, &(struct sigaction){.sa_handler = see}, &old) == 0 && old.sa_handler)
            printf("%d had a handler\n", number);
    }
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL);
    burn();
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
    for (int number = 1; number < NSIG; number++) {
        if (seen[number])
            printf("saw %d\n", number);
        signal(number, SIG_DFL);
    }
    pthread_join(start_thread(burn_with_all_blocked, NULL), NULL);
}

static void *burn_in_thread(void *unused)
{
    burn();
    return unused;
}

/* With a second thread, glibc does this by a signal. */
static void sets_its_group(char **arguments)
{
    (void)arguments;
    pthread_t other = start_thread(burn_in_thread, NULL);
    for (int i = 0; i < 20; i++)
        CHECK(setgid(getgid()) == 0 && usleep(1000) == 0);
    pthread_join(other, NULL);
}

static void blocks(char **arguments)
{
    (void)arguments;
    long interrupted = 0;
    for (long end = thread_ns() + BUSY_NS; thread_ns() < end;)
        interrupted += (nanosleep(&(struct timespec){0, 1}, NULL) != 0) + (poll(NULL, 0, 0) != 0);
    printf("interrupted %ld\n", interrupted);
}

/* Sends the sampler's signal inside a call, as a kernel before 5.10 may. */
static void is_interrupted(char **arguments)
{
    (void)arguments;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = 33};
    int timer;
    CHECK(syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) == 0);
    const struct itimerspec soon = {.it_value = {0, 20000000}};
    syscall(SYS_timer_settime, timer, 0, &soon, NULL);
    printf("poll %d\n", poll(NULL, 0, 50));
    syscall(SYS_timer_settime, timer, 0, &soon, NULL);
    printf("sleep %d\n", usleep(50000));
    signal(SIGALRM, see);
    ualarm(20000, 0);
    printf("pause %d\n", pause());
}

static void on_small_fiber(char **arguments)
{
    (void)arguments;
    static struct {
        char below[16384], stack[1024];
    } memory;
    static ucontext_t fiber, back;
    static const char untouched[sizeof memory.below];
    thread_ns();
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = memory.stack, .ss_size = sizeof memory.stack};
    fiber.uc_link = &back;
    makecontext(&fiber, burn, 0);
    swapcontext(&back, &fiber);
    printf("untouched %d\n", memcmp(memory.below, untouched, sizeof untouched) == 0);
}

/* A child burns, then becomes the rest of the words. */
static void forks(char **arguments)
{
    if (fork() == 0) {
        burn();
        execv(arguments[0], arguments);
    }
    wait(NULL);
}

int main(int argc, char **argv)
{
    (void)argc;
    return run_scenario((const struct scenario[]){SCENARIO(has_handlers),
                                                  SCENARIO(sets_its_group),
                                                  SCENARIO(blocks),
                                                  SCENARIO(is_interrupted),
                                                  SCENARIO(on_small_fiber),
                                                  SCENARIO(forks),
                                                  {0}},
                        argv);
}
