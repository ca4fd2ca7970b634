/* Plain workloads: locks, threads, known waits, ways to end, and ways to hang. */
#include "timing.h"

#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define MAX_THREADS 2000

static pthread_t threads[MAX_THREADS];

static void *lock_often(void *count)
{
    lock_times((long)count);
    return NULL;
}

/* locks COUNT [THREADS] */
static void locks(char **arguments)
{
    long count = number(arguments[0]), others = arguments[1] ? number(arguments[1]) : 0;
    for (long i = 0; i < others; i++)
        threads[i] = start_thread(lock_often, (void *)count);
    lock_times(count);
    for (long i = 0; i < others; i++)
        pthread_join(threads[i], NULL);
    did("pthread_mutex_lock", count * (others + 1));
}

static void short_threads(char **arguments)
{
    for (long i = 0; i < number(arguments[0]); i++)
        pthread_join(start_thread(lock_often, (void *)1), NULL);
    did("pthread_mutex_lock", number(arguments[0]));
}

static pthread_barrier_t everyone;

static void *idle(void *unused)
{
    lock_times(1);
    pthread_barrier_wait(&everyone);
    pthread_barrier_wait(&everyone);
    return unused;
}

static void idle_threads(char **arguments)
{
    long count = number(arguments[0]);
    char statm[128] = "";
    pthread_barrier_init(&everyone, NULL, (unsigned)count + 1);
    for (long i = 0; i < count; i++)
        threads[i] = start_thread(idle, NULL);
    pthread_barrier_wait(&everyone);
    CHECK(read(open("/proc/self/statm", O_RDONLY), statm, sizeof statm - 1) > 0);
    printf("resident %ld\n", number(strchr(statm, ' ')) * getpagesize());
    pthread_barrier_wait(&everyone);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    did("pthread_mutex_lock", count);
}

static void many_children(char **arguments)
{
    for (long i = 0; i < number(arguments[0]); i++) {
        if (fork() == 0) {
            lock_times(1);
            _exit(0);
        }
        CHECK(wait(NULL) > 0);
    }
    did("pthread_mutex_lock", number(arguments[0]));
}

/*
 * waits MILLISECONDS...: each is followed by ten locks. Prints how long each took, and how much of
 * that it was not asleep, both at most.
 */
static void waits(char **arguments)
{
    sem_t never;
    sem_init(&never, 0, 0);
    for (; *arguments; arguments++) {
        long awake_before = awake_ns();
        long start = now_ns(CLOCK_MONOTONIC), end = start + number(*arguments) * 1000000;
        sem_clockwait(&never, CLOCK_MONOTONIC,
                      &(struct timespec){end / 1000000000, end % 1000000000});
        long took = now_ns(CLOCK_MONOTONIC) - start;
        printf("waited %ld %ld\n", took, awake_ns() - awake_before);
        lock_and_say(10);
    }
}

static void *burn(void *milliseconds)
{
    while (now_ns(CLOCK_THREAD_CPUTIME_ID) < (long)milliseconds * 1000000)
        continue;
    measured("burnt", now_ns(CLOCK_THREAD_CPUTIME_ID));
    return NULL;
}

/* reads_clocks [COMMAND...]: measures the CPU time since the pid started, and runs the command. */
static void reads_clocks(char **arguments)
{
    long main_ns = now_ns(CLOCK_THREAD_CPUTIME_ID), process_ns = now_ns(CLOCK_PROCESS_CPUTIME_ID);
    measured("main", main_ns);
    measured("process", process_ns);
    if (arguments[0])
        execv(arguments[0], arguments);
}

static long timeval_ns(struct timeval time)
{
    return time.tv_sec * 1000000000 + time.tv_usec * 1000;
}

/* burns [COMMAND...]: a thread burns 100 ms, and a child 300 ms. Then as reads_clocks. */
static void burns(char **arguments)
{
    struct rusage child;
    pthread_join(start_thread(burn, (void *)100), NULL);
    if (fork() == 0)
        _exit(burn((void *)300) != NULL);
    CHECK(wait3(NULL, 0, &child) > 0);
    measured("child", timeval_ns(child.ru_utime) + timeval_ns(child.ru_stime));
    reads_clocks(arguments);
}

static void *take_name(void *name)
{
    prctl(PR_SET_NAME, name);
    return NULL;
}

static void names(char **arguments)
{
    for (; *arguments; arguments++)
        pthread_join(start_thread(take_name, *arguments), NULL);
}

/* For each line of stdin, it takes that many locks, and then answers. */
static void serve(char **arguments)
{
    char line[32];
    (void)arguments;
    did("pthread_mutex_lock", 0);
    while (fgets(line, sizeof line, stdin))
        lock_and_say(number(line));
}

static void *count_forever(void *counter)
{
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    for (volatile long *count = counter; *count >= 0; ++*count) {
        if (*count % 2)
            pthread_mutex_unlock(&mutex);
        else
            pthread_mutex_lock(&mutex);
    }
    return NULL;
}

/* endless FILE THREADS HOW MICROSECONDS: each thread keeps its count of calls in the file. */
static void endless(char **arguments)
{
    long *counts =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, open(arguments[0], O_RDWR), 0);
    const char *how = arguments[2];
    CHECK(counts != MAP_FAILED);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    printf("%d\n", getpid());
    fflush(stdout);
    for (long i = 0; i < number(arguments[1]); i++)
        start_thread(count_forever, counts + 16 * i);
    usleep((useconds_t)number(arguments[3]));
    if (strcmp(how, "segfault") == 0)
        *(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
    if (strcmp(how, "abort") == 0)
        abort();
    if (strcmp(how, "exec") == 0)
        execl("/bin/true", "true", NULL);
    if (strcmp(how, "exit") == 0)
        exit(3);
    _exit(4);
}

static pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER, journal = PTHREAD_MUTEX_INITIALIZER;

static void *deposit(void *unused)
{
    pthread_mutex_lock(&accounts);
    pthread_barrier_wait(&everyone);
    pthread_mutex_lock(&journal); /* deposit blocks here */
    return unused;
}

static void *audit(void *unused)
{
    pthread_mutex_lock(&journal);
    pthread_barrier_wait(&everyone);
    pthread_mutex_lock(&accounts); /* audit blocks here */
    return unused;
}

static void deadlock(char **arguments)
{
    (void)arguments;
    pthread_barrier_init(&everyone, NULL, 2);
    start_thread(audit, NULL);
    pthread_join(start_thread(deposit, NULL), NULL);
}

static void *take_journal(void *unused)
{
    pthread_mutex_lock(&journal);
    return unused;
}

static void join_with_lock(char **arguments)
{
    (void)arguments;
    pthread_mutex_lock(&journal);
    pthread_join(start_thread(take_journal, NULL), NULL);
}

static void self_deadlock(char **arguments)
{
    (void)arguments;
    take_journal(NULL);
    take_journal(NULL);
}

/* The holder is only slow, and the lock that it waits with is free. */
static void slow_holder(char **arguments)
{
    pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    (void)arguments;
    pthread_mutex_lock(&journal);
    pthread_mutex_lock(&accounts);
    start_thread(take_journal, NULL);
    pthread_cond_wait(&never, &accounts);
}

int main(int argc, char **argv)
{
    (void)argc;
    return run_scenario((struct scenario[]){SCENARIO(locks),
                                            SCENARIO(short_threads),
                                            SCENARIO(idle_threads),
                                            SCENARIO(many_children),
                                            SCENARIO(waits),
                                            SCENARIO(burns),
                                            SCENARIO(reads_clocks),
                                            SCENARIO(names),
                                            SCENARIO(serve),
                                            SCENARIO(endless),
                                            SCENARIO(deadlock),
                                            SCENARIO(join_with_lock),
                                            SCENARIO(self_deadlock),
                                            SCENARIO(slow_holder),
                                            {0}},
                        argv);
}
