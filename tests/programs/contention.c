/* Locks that are fought over in known ways, and orders that could or could not deadlock. */
#include "check.h"

#include <fcntl.h>
#include <semaphore.h>
#include <threads.h>

#define HOLD_US 60000

static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER, first = PTHREAD_MUTEX_INITIALIZER,
                       second = PTHREAD_MUTEX_INITIALIZER, third = PTHREAD_MUTEX_INITIALIZER,
                       gate = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t catalogue = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t wakeup = PTHREAD_COND_INITIALIZER;
static pthread_spinlock_t spinner;
static mtx_t modern;
static int waiter_tid, may_go;

/* Runs `routine` on a thread, and returns when that has been asleep for HOLD_US. */
static pthread_t start_waiter(void *(*routine)(void *), void *argument)
{
    char path[64], status[256] = "";
    waiter_tid = 0;
    pthread_t thread = start_thread(routine, argument);
    while (!strstr(status, ") S ")) {
        usleep(1000);
        snprintf(path, sizeof path, "/proc/self/task/%d/stat",
                 __atomic_load_n(&waiter_tid, __ATOMIC_ACQUIRE));
        int fd = open(path, O_RDONLY);
        if (fd >= 0)
            CHECK(read(fd, status, sizeof status - 1) > 0 && close(fd) == 0);
    }
    usleep(HOLD_US);
    return thread;
}

static void about_to_wait(void)
{
    __atomic_store_n(&waiter_tid, gettid(), __ATOMIC_RELEASE);
}

static void *wait_for_mutex(void *mutex)
{
    CHECK(pthread_mutex_trylock(mutex) == EBUSY);
    about_to_wait();
    CHECK(pthread_mutex_lock(mutex) == 0); /* the waiter */
    pthread_mutex_unlock(mutex);
    usleep(HOLD_US); /* what the wait held up, so that it lengthens the run */
    return NULL;
}

static void contend(pthread_mutex_t *mutex)
{
    CHECK(pthread_mutex_lock(mutex) == 0); /* the holder */
    pthread_t waiter = start_waiter(wait_for_mutex, mutex);
    pthread_mutex_unlock(mutex);
    pthread_join(waiter, NULL);
    printf("holder %d\nwaiter %d\n", gettid(), waiter_tid);
}

static void mutex(char **arguments)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    if (strcmp(arguments[0], "recursive") == 0)
        pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
    if (strcmp(arguments[0], "checked") == 0)
        pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
    if (strcmp(arguments[0], "robust") == 0)
        pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&ledger, &attributes);
    contend(&ledger);
}

static void *relock(void *unused)
{
    pthread_mutex_t checked = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    static pthread_mutex_t recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    for (int i = 0; i < 3; i++)
        CHECK(pthread_mutex_lock(&checked) == (i ? EDEADLK : 0));
    pthread_mutex_unlock(&checked);
    for (int i = 0; i < 3; i++)
        CHECK(pthread_mutex_lock(&recursive) == 0);
    usleep(HOLD_US);
    for (int i = 0; i < 3; i++)
        pthread_mutex_unlock(&recursive);
    return unused;
}

static void again(char **arguments)
{
    pthread_join(start_thread(relock, arguments), NULL);
}

/* The same memory is a contended lock, and then a quiet one. */
static void reused(char **arguments)
{
    pthread_mutex_t memory;
    (void)arguments;
    pthread_mutex_init(&memory, NULL);
    contend(&memory);
    pthread_mutex_destroy(&memory);
    pthread_mutex_init(&memory, NULL);
    pthread_mutex_lock(&memory); /* the second life */
    pthread_mutex_unlock(&memory);
}

static void *read_then_write(void *unused)
{
    pthread_rwlock_rdlock(&catalogue);
    pthread_rwlock_unlock(&catalogue);
    about_to_wait();
    pthread_rwlock_wrlock(&catalogue);
    pthread_rwlock_unlock(&catalogue);
    return unused;
}

static void *wait_for_c11(void *unused)
{
    about_to_wait();
    CHECK(mtx_lock(&modern) == thrd_success);
    mtx_unlock(&modern);
    return unused;
}

static void *spin(void *unused)
{
    about_to_wait();
    pthread_spin_lock(&spinner);
    pthread_spin_unlock(&spinner);
    return unused;
}

static void *time_out(void *unused)
{
    CHECK(pthread_mutex_timedlock(&ledger, &(struct timespec){0}) == ETIMEDOUT);
    return unused;
}

static void kinds(char **arguments)
{
    pthread_rwlock_rdlock(&catalogue);
    pthread_t thread = start_waiter(read_then_write, arguments);
    pthread_rwlock_unlock(&catalogue);
    pthread_join(thread, NULL);

    mtx_init(&modern, mtx_plain);
    mtx_lock(&modern);
    thread = start_waiter(wait_for_c11, NULL);
    mtx_unlock(&modern);
    pthread_join(thread, NULL);

    clockid_t clock;
    struct timespec spun = {0};
    pthread_spin_init(&spinner, 0);
    pthread_spin_lock(&spinner);
    thread = start_thread(spin, NULL);
    pthread_getcpuclockid(thread, &clock);
    while (spun.tv_sec == 0 && spun.tv_nsec < 20000000 && usleep(1000) == 0)
        clock_gettime(clock, &spun);
    pthread_spin_unlock(&spinner);
    pthread_join(thread, NULL);

    pthread_mutex_lock(&ledger);
    pthread_join(start_thread(time_out, NULL), NULL);
    pthread_mutex_unlock(&ledger);
}

static void *wait_for_work(void *unused)
{
    pthread_mutex_lock(&ledger);
    about_to_wait();
    while (!may_go)
        pthread_cond_wait(&wakeup, &ledger);
    pthread_mutex_unlock(&ledger);
    return unused;
}

static void idle(char **arguments)
{
    pthread_t worker = start_waiter(wait_for_work, arguments);
    usleep(5 * HOLD_US);
    pthread_mutex_lock(&ledger);
    may_go = 1;
    pthread_mutex_unlock(&ledger);
    pthread_cond_signal(&wakeup);
    pthread_join(worker, NULL);
}

/* ---- Orders ---- */

static sem_t has_nested, may_end;
static pthread_mutex_t *on_heap[2];

/* 1, 2, 3, g and the heap's a and b are locks. ? tries the next one, and ! renews the heap's. */
static void *nest(void *plan)
{
    pthread_mutex_t *locks[] = {&first, &second, &third, &gate, on_heap[0], on_heap[1]}, *held[8];
    const char *const names = "123gab";
    int count = 0, tries = 0;
    for (const char *step = plan; *step; step++) {
        for (int i = 0; *step == '!' && i < 2; i++)
            CHECK(!pthread_mutex_destroy(on_heap[i]) && !pthread_mutex_init(on_heap[i], NULL));
        tries |= *step == '?';
        if (!strchr(names, *step))
            continue;
        held[count] = locks[strchr(names, *step) - names];
        CHECK((tries ? pthread_mutex_trylock(held[count]) : pthread_mutex_lock(held[count])) == 0);
        count++;
    }
    while (count > 0)
        pthread_mutex_unlock(held[--count]);
    sem_post(&has_nested);
    sem_wait(&may_end);
    return NULL;
}

/* Each argument is a thread's plan. They take turns, and so never deadlock. */
static void order(char **plans)
{
    pthread_t threads[8];
    int count = 0;
    sem_init(&has_nested, 0, 0);
    sem_init(&may_end, 0, 0);
    for (int i = 0; i < 2; i++)
        pthread_mutex_init(on_heap[i] = malloc(sizeof(pthread_mutex_t)), NULL);
    for (; plans[count]; count++) {
        threads[count] = start_thread(nest, plans[count]);
        sem_wait(&has_nested);
    }
    for (int i = 0; i < count; i++)
        sem_post(&may_end);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void pass_gate(void)
{
    pthread_mutex_lock(&gate);
    pthread_mutex_unlock(&gate);
}

static void *sleep_with_ledger(void *unused)
{
    pthread_mutex_lock(&ledger);
    pass_gate();
    usleep(2 * HOLD_US);
    pass_gate();
    pthread_mutex_unlock(&ledger);
    return unused;
}

/* Four threads queue for the ledger. The gate was waited for once, before they started. */
static void one_chance_wait(char **unused)
{
    pthread_t threads[4];
    (void)unused;
    contend(&gate);
    for (int i = 0; i < 4; i++)
        threads[i] = start_thread(sleep_with_ledger, NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
    (void)argc;
    return run_scenario((struct scenario[]){SCENARIO(mutex),
                                            SCENARIO(again),
                                            SCENARIO(reused),
                                            SCENARIO(kinds),
                                            SCENARIO(idle),
                                            SCENARIO(order),
                                            SCENARIO(one_chance_wait),
                                            {0}},
                        argv);
}
