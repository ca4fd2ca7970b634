/* Uses the trace points in the way that its first argument names. It is both C and C++. */
#include "../../include/calltap.h"

#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static void lock(int times)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    while (times-- > 0) {
        pthread_mutex_lock(&mutex);
        pthread_mutex_unlock(&mutex);
    }
}

static void touch(size_t pages)
{
    CALLTAP_SCOPE("touch"); /* TOUCH */
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    for (size_t i = 0; i < pages; i++)
        *(volatile char *)mmap(NULL, page, PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0) = 1;
}

static void nested(void)
{
    char name[16];
    calltap_begin("outer");
    for (int step = 0; step < 4; step++) {
        snprintf(name, sizeof name, "step %d", step % 2);
        calltap_begin(name);
        memset(name, 0, sizeof name);
        lock(1);
        usleep(2000);
        calltap_value("residual", step < 3 ? 1.0 / (2 << step) : NAN);
        calltap_end();
    }
    calltap_mark("=half, \"way\"");
    touch(100);
    calltap_end();
}

static void recurse(int depth)
{
    CALLTAP_SCOPE("recurse");
    if (depth > 1)
        recurse(depth - 1);
}

static void *work(void *unused)
{
    for (int i = 0; i < 20000; i++) {
        CALLTAP_SCOPE("work");
    }
    return unused;
}

static void crowd(void)
{
    pthread_t threads[3];
    CALLTAP_SCOPE("crowd");
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    if (fork() == 0)
        recurse(1);
    else
        wait(NULL);
}

static void unbalanced(void)
{
    calltap_end(); /* STRAY */
    calltap_begin(NULL);
    calltap_end();
    for (int i = 0; i < 3000; i++)
        calltap_begin("leaky"); /* LEAKY */
    recurse(3);
    lock(2);
}

static void pausing(void)
{
    lock(1);
    calltap_begin("across");
    calltap_pause();
    lock(10);
    recurse(2);
    calltap_resume();
    calltap_end();
    lock(100);
}

int main(int count, char **words)
{
    const char *scenario = count > 1 ? words[1] : "";
    if (strcmp(scenario, "nested") == 0)
        nested();
    else if (strcmp(scenario, "recurse") == 0)
        recurse(50);
    else if (strcmp(scenario, "crowd") == 0)
        crowd();
    else if (strcmp(scenario, "unbalanced") == 0)
        unbalanced();
    else if (strcmp(scenario, "pausing") == 0)
        pausing();
    if (strcmp(scenario, "killed") == 0) {
        CALLTAP_SCOPE("doomed");
        recurse(1);
        raise(SIGKILL);
    }
    return puts("done") < 0;
}
