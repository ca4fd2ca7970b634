/* Each of OpenMP's constructs, with a result that shows whether it still works. */
#include "check.h"

#include <omp.h>
#include <signal.h>

static long size = 100;

static void loops(char **unused)
{
    (void)unused;
    long sum = 0, order = 0;
    static long squares[100];
#pragma omp parallel for num_threads(2) schedule(dynamic, 4) /* combined */
    for (long i = 0; i < 100; i++)
        squares[i] = i * i;
#pragma omp parallel num_threads(3) reduction(+ : sum) /* apart */
    {
#pragma omp for schedule(guided)
        for (long i = size; i > 0; i -= 3)
            sum += squares[i - 1];
#pragma omp for schedule(runtime) nowait
        for (unsigned long long i = 0; i < (unsigned long long)size; i += 2)
            sum += squares[i];
#pragma omp for ordered schedule(static, 5)
        for (int i = 0; i < 10; i++) {
#pragma omp ordered
            order = order * 10 + i;
        }
#pragma omp sections
        {
#pragma omp section
            sum += 1;
#pragma omp section
            sum += 2;
        }
    }
    printf("%ld %ld\n", sum, order);
}

static long fibonacci(int n)
{
    long a = 0, b = 0;
    if (n < 2)
        return n;
#pragma omp task shared(a)
    a = fibonacci(n - 1);
#pragma omp task shared(b)
    b = fibonacci(n - 2);
#pragma omp taskwait
    return a + b;
}

static void tasks(char **unused)
{
    (void)unused;
    long result = 0, sum = 0, chain = 0, last = 0;
#pragma omp parallel num_threads(3)
    {
#pragma omp single
        {
            result = fibonacci(10); /* 176 tasks */
#pragma omp taskloop num_tasks(7) reduction(+ : sum)
            for (int i = 0; i < 70; i++)
                sum += i;
            for (int i = 1; i <= 5; i++) {
#pragma omp task depend(inout : chain) shared(chain)
                chain = chain * 10 + i;
            }
        }
#pragma omp master
        {
#pragma omp task shared(last)
            last = 1;
        }
    }
    printf("%ld %ld %ld %ld\n", result, sum, chain, last);
    did("omp_task", 176 + 7 + 5 + 1);
}

/* GCC's runtime looks into the data of both. */
static void special_tasks(char **unused)
{
    (void)unused;
    long sum = 0, done = 0;
    omp_event_handle_t event = 0;
#pragma omp parallel num_threads(2) reduction(task, + : sum)
    {
#pragma omp task in_reduction(+ : sum)
        sum += 21;
    }
#pragma omp parallel num_threads(2)
#pragma omp single
    {
#pragma omp task detach(event) shared(done)
        done = 1;
#ifdef FULFILS /* LLVM's runtime lacks the version that GCC asks for */
        omp_fulfill_event(event);
#endif
#pragma omp taskwait
    }
    printf("%ld %ld\n", sum, done);
    did("omp_parallel", 2);
}

static void nested(char **unused)
{
    (void)unused;
    int count = 0;
    omp_set_max_active_levels(2);
    for (int step = 0; step < 5; step++) {
#pragma omp parallel num_threads(2) /* outer */
        {
#pragma omp parallel num_threads(3) /* inner */
            __atomic_fetch_add(&count, 1, __ATOMIC_RELAXED);
        }
    }
#pragma omp parallel if (size < 0) /* serial */
    count++;
    printf("%d\n", count);
    did("omp_parallel", 5 + 10 + 1);
    did("omp_implicit_task", 10 + 30 + 1);
}

/* With sibling calls, each region ends in a jump to a function that is traced. */
static void jumps(char **unused)
{
    (void)unused;
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
#pragma omp parallel num_threads(2) /* jumps to usleep */
    usleep(20000);
#pragma omp parallel num_threads(2)
    {
        pthread_mutex_lock(&mutex);
        pthread_mutex_unlock(&mutex);
    }
    did("pthread_mutex_unlock", 2);
}

static void many(char **arguments)
{
    for (long i = number(arguments[0]); i > 0; i--) {
#pragma omp parallel num_threads(2)
        __atomic_fetch_add(&size, 1, __ATOMIC_RELAXED);
    }
    did("omp_parallel", (size - 100) / 2);
    did("omp_implicit_task", size - 100);
}

/* One thread computes, and the other spins until it has finished. */
static void lopsided(char **unused)
{
    (void)unused;
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 0)
        for (volatile long i = 0; i < 300000000; i = i + 1)
            continue;
}

static void killed(char **unused)
{
    (void)unused;
#pragma omp parallel num_threads(2)
    {
#pragma omp barrier
#pragma omp master
        {
            usleep(50000);
            raise(SIGKILL);
        }
    }
}

int main(int argc, char **argv)
{
    (void)argc;
    return run_scenario((struct scenario[]){SCENARIO(loops),
                                            SCENARIO(tasks),
                                            SCENARIO(special_tasks),
                                            SCENARIO(nested),
                                            SCENARIO(jumps),
                                            SCENARIO(many),
                                            SCENARIO(lopsided),
                                            SCENARIO(killed),
                                            {0}},
                        argv);
}
