/* summary_shapes CASE: the shapes of program that the summary must tell apart. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define WORKERS 3

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static sem_t never;

static void burn(long milliseconds)
{
    struct timespec now = {0};
    while (now.tv_sec * 1000 + now.tv_nsec / 1000000 < milliseconds)
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
}

static void *compress_blocks(void *name)
{
    if (name)
        pthread_setname_np(pthread_self(), name);
    burn(60);
    return NULL;
}

static void *park(void *unused)
{
    sem_wait(&never);
    return unused;
}

static void *pass_gate(void *unused)
{
    pthread_mutex_lock(&gate);
    pthread_mutex_unlock(&gate);
    return unused;
}

static void *nap(void *unused)
{
    usleep(300000);
    return unused;
}

static void start_all(pthread_t *threads, void *(*routine)(void *))
{
    for (int i = 0; i < WORKERS; i++)
        pthread_create(&threads[i], NULL, routine, NULL);
}

static void join_all(const pthread_t *threads)
{
    for (int i = 0; i < WORKERS; i++)
        pthread_join(threads[i], NULL);
}

/* Like workers that end together, and a parent that does next to nothing. */
static void backends(void)
{
    int working[2];
    if (pipe(working) != 0)
        exit(1);
    for (int i = 0; i < WORKERS; i++) {
        if (fork() == 0) {
            pass_gate(NULL);
            burn(60 + 20 * i);
            close(working[1]);
            exit((int)read(working[0], &(char){0}, 1));
        }
    }
    close(working[1]);
    while (wait(NULL) > 0)
        continue;
}

/* The parent ends its idle worker once a line comes in. */
static void pool(void)
{
    pid_t worker = fork();
    if (worker == 0)
        park(NULL);
    getchar();
    kill(worker, SIGTERM);
    wait(NULL);
}

int main(int count, char **words)
{
    pthread_t threads[WORKERS], named;
    const char *name = count > 1 ? words[1] : "";
    sem_init(&never, 0, 0);
    if (strcmp(name, "backends") == 0) {
        backends();
    } else if (strcmp(name, "pool") == 0) {
        pool();
    } else if (strcmp(name, "server") == 0) {
        start_all(threads, park);
        getchar();
    } else if (strcmp(name, "stuck") == 0) {
        start_all(threads, park);
        join_all(threads);
    } else if (strcmp(name, "routines") == 0) {
        start_all(threads, compress_blocks);
        pthread_create(&named, NULL, compress_blocks, "checksums");
        join_all(threads);
        pthread_join(named, NULL);
    } else if (strcmp(name, "nap") == 0) {
        burn(50);
        nap(NULL);
    } else if (strcmp(name, "gate") == 0) {
        pthread_mutex_lock(&gate);
        start_all(threads, pass_gate);
        pthread_create(&named, NULL, nap, NULL);
        pthread_join(named, NULL);
        pthread_mutex_unlock(&gate);
        join_all(threads);
    }
    return 0;
}
