/*
 * Two threads move money between two accounts, and lock them in opposite orders. They take turns,
 * and so get away with it. With any argument they run together, and deadlock. With --fixed they run
 * together too, but both lock `savings` first.
 */
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

struct account {
    pthread_mutex_t lock;
    int balance;
};

static struct account savings = {PTHREAD_MUTEX_INITIALIZER, 100};
static struct account checking = {PTHREAD_MUTEX_INITIALIZER, 100};
static pthread_barrier_t halfway;
static bool is_fixed;

static void *transfer(void *source)
{
    struct account *from = source, *to = from == &savings ? &checking : &savings;
    struct account *first = is_fixed ? &savings : from, *second = is_fixed ? &checking : to;
    pthread_mutex_lock(&first->lock);
    pthread_barrier_wait(&halfway);
    pthread_mutex_lock(&second->lock);
    from->balance -= 10;
    to->balance += 10;
    pthread_mutex_unlock(&second->lock);
    pthread_mutex_unlock(&first->lock);
    return NULL;
}

int main(int argc, char **argv)
{
    is_fixed = argc > 1 && strcmp(argv[1], "--fixed") == 0;
    pthread_t other;
    pthread_barrier_init(&halfway, NULL, argc > 1 && !is_fixed ? 2 : 1);
    if (argc == 1)
        transfer(&savings);
    pthread_create(&other, NULL, transfer, &checking);
    if (argc > 1)
        transfer(&savings);
    pthread_join(other, NULL);
    printf("%d and %d\n", savings.balance, checking.balance);
    return 0;
}
