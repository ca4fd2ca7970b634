/* Two OpenMP threads, of which one waits for the other in each way. With an argument, they hang. */
#include <stdio.h>
#include <unistd.h>

/* As omp.h has them, which the linter's compiler may lack. */
typedef struct {
    void *memory[8];
} omp_lock_t;
void omp_init_lock(omp_lock_t *lock);
void omp_set_lock(omp_lock_t *lock);
void omp_unset_lock(omp_lock_t *lock);
int omp_get_thread_num(void);
int take_turns(void);

#define HOLD_US 150000

static omp_lock_t tally;
static int stage, sum;

static void reach(int wanted)
{
    while (__atomic_load_n(&stage, __ATOMIC_ACQUIRE) < wanted)
        usleep(1000);
}

/* The first thread stays until the second has long been on its way in. */
static void stay(int thread, int step)
{
    sum++;
    if (thread == 0) {
        __atomic_store_n(&stage, 2 * step - 1, __ATOMIC_RELEASE);
        reach(2 * step);
        usleep(HOLD_US);
    }
}

static void approach(int thread, int step)
{
    if (thread == 1) {
        reach(2 * step - 1);
        __atomic_store_n(&stage, 2 * step, __ATOMIC_RELEASE);
    }
}

int take_turns(void)
{
    omp_init_lock(&tally);
#pragma omp parallel num_threads(2)
    {
        int thread = omp_get_thread_num();
        approach(thread, 1);
#pragma omp critical
        stay(thread, 1);
#pragma omp barrier
        approach(thread, 2);
#pragma omp critical(books)
        stay(thread, 2);
#pragma omp barrier
        approach(thread, 3);
        omp_set_lock(&tally);
        stay(thread, 3);
        omp_unset_lock(&tally);
    }
    return sum;
}

static void hang(void)
{
    omp_init_lock(&tally);
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 0) {
        omp_set_lock(&tally);
        __atomic_fetch_add(&stage, 1, __ATOMIC_RELEASE);
        reach(2);
#pragma omp critical(books)
        sum++;
    } else {
#pragma omp critical(books)
        {
            __atomic_fetch_add(&stage, 1, __ATOMIC_RELEASE);
            reach(2);
            omp_set_lock(&tally);
        }
    }
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1)
        hang();
    printf("%d\n", take_turns());
    return 0;
}
