/*
 * Workers count primes, and do too much of it with a shared lock held. With --fixed, they take the
 * lock only to add to the total.
 */
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define WORKERS 4
#define BLOCKS 400
#define BLOCK_SIZE 5000

static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER;
static int next_block, primes;
static bool is_fixed;

static bool is_prime(int number)
{
    for (int divisor = 2; divisor * divisor <= number; divisor++)
        if (number % divisor == 0)
            return false;
    return number > 1;
}

static int count_primes(int from, int until)
{
    int count = 0;
    for (int number = from; number < until; number++)
        count += is_prime(number);
    return count;
}

static void *work(void *unused)
{
    pthread_setname_np(pthread_self(), "worker");
    for (int block; (block = __atomic_fetch_add(&next_block, 1, __ATOMIC_RELAXED)) < BLOCKS;) {
        int from = block * BLOCK_SIZE, middle = from + (is_fixed ? BLOCK_SIZE : BLOCK_SIZE / 3);
        int found = count_primes(from, middle);
        pthread_mutex_lock(&ledger);
        primes += found + count_primes(middle, from + BLOCK_SIZE);
        pthread_mutex_unlock(&ledger);
    }
    return unused;
}

int main(int argc, char **argv)
{
    is_fixed = argc > 1 && strcmp(argv[1], "--fixed") == 0;
    pthread_t workers[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        pthread_create(&workers[i], NULL, work, NULL);
    for (int i = 0; i < WORKERS; i++)
        pthread_join(workers[i], NULL);
    printf("%d primes under %d\n", primes, BLOCKS * BLOCK_SIZE);
    return 0;
}
