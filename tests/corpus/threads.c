/* Threads that wait for each other in each way, decoys, and healthy programs. */
#include "corpus.h"

#include <sched.h>
#include <semaphore.h>
#include <sys/syscall.h>

#include <linux/futex.h>

#define QUEUE_LENGTH 4

COMPUTES(decode)
COMPUTES(transform)
COMPUTES(encode)
COMPUTES(render)
COMPUTES(display)
COMPUTES(parse)
COMPUTES(update_index)
COMPUTES(smooth)
COMPUTES(refine)
COMPUTES(compress)
COMPUTES(checksum)
COMPUTES(solve)
COMPUTES(gather_statistics)
COMPUTES(prepare)
COMPUTES(integrate)
SLEEPS(fetch)

static pthread_mutex_t shared = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;

/* ---- Conditions ---- */

static struct queue {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    int count;
} queues[2] = {{PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0},
               {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0}};

/* Puts an item in, or with -1 takes one out. */
static void change(struct queue *queue, int by)
{
    pthread_mutex_lock(&queue->mutex);
    while (queue->count + by < 0 || queue->count + by > QUEUE_LENGTH)
        pthread_cond_wait(&queue->changed, &queue->mutex);
    queue->count += by;
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->mutex);
}

static void *run_stage(void *stage)
{
    REPEAT (item, 50) {
        if (stage == (void *)1) {
            decode(0.5);
            change(&queues[0], 1);
        } else if (stage == (void *)2) {
            change(&queues[0], -1);
            transform(slow(7));
            change(&queues[1], 1);
        } else {
            change(&queues[1], -1);
            encode(0.5);
        }
    }
    return NULL;
}

static void pipeline(void)
{
    on_threads(3, run_stage);
}

static void *run_even_stage(void *stage)
{
    REPEAT (item, 50) {
        if (!stage)
            change(&queues[0], -1);
        transform(5);
        if (stage)
            change(&queues[0], 1);
    }
    return NULL;
}

static void even_pipeline(void)
{
    on_threads(2, run_even_stage);
}

/* ---- Semaphores and futexes ---- */

static sem_t empty, full;

static void *pass_frames(void *renders)
{
    REPEAT (frame, 40) {
        sem_wait(renders ? &empty : &full);
        if (renders)
            render(slow(8));
        else
            display(1);
        sem_post(renders ? &full : &empty);
    }
    return NULL;
}

static void semaphores(void)
{
    sem_init(&empty, 0, 2);
    sem_init(&full, 0, 0);
    on_threads(2, pass_frames);
}

static void *take_turns(void *own)
{
    static int turn;
    const int other = !own;
    REPEAT (frame, 40) {
        while (__atomic_load_n(&turn, __ATOMIC_ACQUIRE) == other)
            syscall(SYS_futex, &turn, FUTEX_WAIT_PRIVATE, other, NULL, NULL, 0);
        if (own)
            render(slow(8));
        else
            display(1);
        __atomic_store_n(&turn, other, __ATOMIC_RELEASE);
        syscall(SYS_futex, &turn, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
    }
    return NULL;
}

static void futexes(void)
{
    on_threads(2, take_turns);
}

/* ---- Locks ---- */

static void *index_documents(void *unused)
{
    REPEAT (document, 30) {
        parse(1);
        pthread_mutex_lock(&shared);
        update_index(slow(6));
        pthread_mutex_unlock(&shared);
    }
    return unused;
}

static void work_under_lock(void)
{
    on_threads(2, index_documents);
}

static void *write_table(void *unused)
{
    static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
    REPEAT (document, 30) {
        pthread_rwlock_rdlock(&table);
        parse(0.5);
        pthread_rwlock_unlock(&table);
        pthread_rwlock_wrlock(&table);
        update_index(slow(6));
        pthread_rwlock_unlock(&table);
    }
    return unused;
}

static void work_under_write_lock(void)
{
    on_threads(2, write_table);
}

static void *fill_cache(void *unused)
{
    REPEAT (key, 20) {
        pthread_mutex_lock(&shared);
        fetch(slow(9));
        pthread_mutex_unlock(&shared);
        parse(1);
    }
    return unused;
}

static void sleep_under_lock(void)
{
    on_threads(2, fill_cache);
}

static void count_steps(int steps)
{
    static long total;
    REPEAT (step, steps) {
        integrate(0.2);
        pthread_mutex_lock(&shared);
        total += step;
        pthread_mutex_unlock(&shared);
    }
}

static void *count_many_steps(void *unused)
{
    count_steps(1200);
    return unused;
}

/* The lock guards one addition, and removing it would gain nothing. */
static void counter_lock(void)
{
    on_threads(2, count_many_steps);
}

static void *count_few_steps(void *unused)
{
    count_steps(250);
    return unused;
}

/* Six threads are confined to one CPU, so the lock's holder often loses it. */
static void too_many_threads(void)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    CHECK(fixed || sched_setaffinity(0, sizeof cpus, &cpus) == 0);
    on_threads(6, count_few_steps);
}

/* ---- Barriers and joins ---- */

static void *step_unevenly(void *refines)
{
    REPEAT (step, 20) {
        smooth(3);
        refine(fixed ? 8 : refines ? 16 : 0);
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

static void uneven_barrier(void)
{
    pthread_barrier_init(&barrier, NULL, 2);
    on_threads(2, step_unevenly);
}

static void *step_evenly(void *unused)
{
    REPEAT (step, 10) {
        smooth(25);
        pthread_barrier_wait(&barrier);
    }
    return unused;
}

static void even_barrier(void)
{
    pthread_barrier_init(&barrier, NULL, 2);
    on_threads(2, step_evenly);
}

static void *pack(void *compresses)
{
    if (compresses)
        compress(slow(360) * scale);
    else
        checksum(120.0 * scale);
    return NULL;
}

/* After the fix the other thread is the slower, so it saves less than it takes off. */
static void join(void)
{
    on_threads(2, pack);
}

static void *take_tasks(void *unused)
{
    static int taken;
    for (int task; (task = __atomic_fetch_add(&taken, 1, __ATOMIC_RELAXED)) < 250 * scale;)
        solve(1 + task % 3);
    return unused;
}

static void *stay_parked(void *unused)
{
    change(&queues[1], -1);
    return unused;
}

/* Tasks go to whichever thread is free, and a spare thread still waits for one at the exit. */
static void pool(void)
{
    start_thread(stay_parked, NULL);
    on_threads(2, take_tasks);
}

/* ---- Decoys ---- */

static void one_thread(void)
{
    parse(60.0 * scale);
    solve(slow(200) * scale);
    encode(60.0 * scale);
}

static void *keep_gathering(void *unused)
{
    for (;;)
        gather_statistics(10);
    return unused;
}

/* The hottest function is on a thread that nothing waits for. */
static void hot_background(void)
{
    start_thread(keep_gathering, NULL);
    one_thread();
}

static pthread_cond_t never = PTHREAD_COND_INITIALIZER;

static void *keep_watch(void *unused)
{
    for (pthread_mutex_lock(&shared);;) {
        struct timespec deadline;
        clock_gettime(CLOCK_REALTIME, &deadline);
        deadline.tv_nsec += 100000000;
        deadline.tv_sec += deadline.tv_nsec / 1000000000;
        deadline.tv_nsec %= 1000000000;
        pthread_cond_timedwait(&never, &shared, &deadline);
    }
    return unused;
}

/* A monitor takes the worker's lock whenever its timer fires. */
static void periodic_monitor(void)
{
    start_thread(keep_watch, NULL);
    REPEAT (step, 40) {
        solve(slow(10));
        pthread_mutex_lock(&shared);
        pthread_mutex_unlock(&shared);
    }
}

static void *keep_fetching(void *unused)
{
    for (;;) {
        pthread_mutex_lock(&shared);
        fetch(5);
        pthread_mutex_unlock(&shared);
    }
    return unused;
}

/* Threads that nothing waits for wait longer for a lock than the run takes. */
static void contended_background(void)
{
    for (int i = 0; i < 4; i++)
        start_thread(keep_fetching, NULL);
    one_thread();
}

static void *integrate_half(void *unused)
{
    integrate(130.0 * scale);
    return unused;
}

/* The parallel part takes the most CPU time, and the serial part the most wall time. */
static void serial_part(void)
{
    prepare(slow(220) * scale);
    on_threads(2, integrate_half);
}

int main(int argc, char **argv)
{
    (void)argc;
    return run_case((struct corpus_case[]){CASE(pipeline),
                                           CASE(even_pipeline),
                                           CASE(semaphores),
                                           CASE(futexes),
                                           CASE(work_under_lock),
                                           CASE(work_under_write_lock),
                                           CASE(sleep_under_lock),
                                           CASE(counter_lock),
                                           CASE(too_many_threads),
                                           CASE(uneven_barrier),
                                           CASE(even_barrier),
                                           CASE(join),
                                           CASE(pool),
                                           CASE(one_thread),
                                           CASE(hot_background),
                                           CASE(contended_background),
                                           CASE(periodic_monitor),
                                           CASE(serial_part),
                                           {0}},
                    argv);
}
