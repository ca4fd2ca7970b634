/* Calls of qsort and pthread_once that are suspended on fibers, or are left by longjmp. */
#include "check.h"

#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <ucontext.h>

#define STACK_SIZE 65536
#define ROUNDS 20

struct fiber {
    ucontext_t context, *home;
    int done;
};

/* Only one thread runs fibers at a time. */
static struct fiber *current;
static jmp_buf landing;

static void suspend(void)
{
    swapcontext(&current->context, current->home);
}

static int suspends(const void *left, const void *right)
{
    suspend();
    return left != right;
}

static int jumps(const void *left, const void *right)
{
    (void)left, (void)right;
    longjmp(landing, 1);
}

static int agrees(const void *left, const void *right)
{
    return left != right;
}

/* Two items take one comparison. */
__attribute__((noinline)) static void sort(int (*compare)(const void *, const void *))
{
    int items[2] = {0};
    qsort(items, 2, sizeof *items, compare);
}

__attribute__((noinline)) static void sort_deeper(size_t bytes,
                                                  int (*compare)(const void *, const void *))
{
    volatile char room[bytes];
    room[0] = 0;
    sort(compare);
    (void)room[0];
}

static void sort_and_jump(size_t bytes)
{
    if (!setjmp(landing))
        sort_deeper(bytes, jumps);
}

static void sorts(void)
{
    for (int round = 0; round < ROUNDS; round++)
        sort(suspends);
    current->done = 1;
}

static void runs_once(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        pthread_once_t once = PTHREAD_ONCE_INIT;
        pthread_once(&once, suspend); // NOLINT(clang-analyzer-unix.API)
    }
    current->done = 1;
}

static void sorts_and_jumps(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        sort_and_jump(1 + round * 700);
        sort(suspends);
    }
    current->done = 1;
}

static void make(struct fiber *fiber, void (*body)(void), void *stack)
{
    static ucontext_t home;
    CHECK(stack && getcontext(&fiber->context) == 0);
    fiber->context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_SIZE};
    fiber->context.uc_link = fiber->home = &home;
    fiber->done = 0;
    makecontext(&fiber->context, body, 0);
}

static void *resume(void *fiber)
{
    current = fiber;
    swapcontext(current->home, &current->context);
    return NULL;
}

static void resume_here(struct fiber *fiber)
{
    resume(fiber);
}

static void resume_on_new_thread(struct fiber *fiber)
{
    pthread_join(start_thread(resume, fiber), NULL);
}

static struct worker {
    sem_t go, back;
    struct fiber *fiber;
} workers[3];

static void *work(void *context)
{
    struct worker *worker = context;
    while (sem_wait(&worker->go) == 0 && worker->fiber) {
        resume(worker->fiber);
        sem_post(&worker->back);
    }
    return NULL;
}

static void resume_on_worker(struct fiber *fiber)
{
    static int turn;
    struct worker *worker = &workers[turn++ % 3];
    worker->fiber = fiber;
    sem_post(&worker->go);
    sem_wait(&worker->back);
}

/* BODY WHERE COUNT [carved]: that many fibers take turns. Carved stacks lie in the caller's own. */
static void take_turns(char **arguments)
{
    long count = number(arguments[2]);
    char carved[arguments[3] ? count : 1][STACK_SIZE];
    struct fiber *fibers = calloc(count, sizeof *fibers);
    void (*body)(void) = !strcmp(arguments[0], "sorts")  ? sorts
                         : !strcmp(arguments[0], "once") ? runs_once
                                                         : sorts_and_jumps;
    void (*run)(struct fiber *) = !strcmp(arguments[1], "here")      ? resume_here
                                  : !strcmp(arguments[1], "workers") ? resume_on_worker
                                                                     : resume_on_new_thread;
    pthread_t threads[3];
    for (int i = 0; i < 3 && run == resume_on_worker; i++) {
        sem_init(&workers[i].go, 0, 0);
        sem_init(&workers[i].back, 0, 0);
        threads[i] = start_thread(work, &workers[i]);
    }
    for (long i = 0; i < count; i++)
        make(&fibers[i], body, arguments[3] ? carved[i] : malloc(STACK_SIZE));
    /* Upwards and downwards by turns. */
    for (long round = 0; round <= ROUNDS; round++)
        for (long i = 0; i < count; i++)
            run(&fibers[round % 2 ? i : count - 1 - i]);
    for (long i = 0; i < count; i++)
        CHECK(fibers[i].done);
    for (int i = 0; i < 3 && run == resume_on_worker; i++) {
        workers[i].fiber = NULL;
        sem_post(&workers[i].go);
        pthread_join(threads[i], NULL);
    }
    free(fibers);
}

/* Three calls are left by longjmp and two suspended; then the thread blocks, and is killed. */
static void is_killed(char **arguments)
{
    static struct fiber fibers[2];
    sem_t never;
    (void)arguments;
    for (int i = 0; i < 3; i++) {
        sort_and_jump(30000 - i * 10000);
        sort(agrees);
    }
    for (int i = 0; i < 2; i++) {
        make(&fibers[i], sorts, malloc(STACK_SIZE));
        resume(&fibers[i]);
    }
    sem_init(&never, 0, 0);
    puts("blocking");
    fflush(stdout);
    sem_wait(&never);
}

/* After the longjmp, all calls are made from deeper in the stack than the one that it left. */
static void goes_deeper(char **arguments)
{
    (void)arguments;
    sort_and_jump(1);
    volatile char room[4096 + !arguments];
    for (size_t i = 0; i < sizeof room; i++)
        room[i] = 0;
    sort(agrees);
    raise(SIGKILL);
}

/* As greenlet's do, these take turns on one stack, of which each keeps a copy. */
static void share_a_stack(char **arguments)
{
    static char stack[STACK_SIZE], copies[2][STACK_SIZE];
    static struct fiber fibers[2];
    (void)arguments;
    for (int turn = 0; turn < 2 * (ROUNDS + 1); turn++) {
        if (turn < 2)
            make(&fibers[turn], sorts, stack);
        else
            memcpy(stack, copies[turn % 2], STACK_SIZE);
        resume(&fibers[turn % 2]);
        memcpy(copies[turn % 2], stack, STACK_SIZE);
    }
    CHECK(fibers[0].done && fibers[1].done);
}

int main(int argc, char **argv)
{
    (void)argc;
    return run_scenario((struct scenario[]){SCENARIO(take_turns),
                                            SCENARIO(is_killed),
                                            SCENARIO(goes_deeper),
                                            SCENARIO(share_a_stack),
                                            {0}},
                        argv);
}
