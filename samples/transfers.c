/*
 * Two threads move money between two accounts, and lock them in opposite orders. They take turns,
 * and so get away with it. With any argument they run together, and deadlock.
 */
#include <pthread.h>
#include <stdio.h>

struct account {
    pthread_mutex_t lock;
    int balance;
};

static struct account savings = {PTHREAD_MUTEX_INITIALIZER, 100};
static struct account checking = {PTHREAD_MUTEX_INITIALIZER, 100};
static pthread_barrier_t halfway;

static void *transfer(void *source)
{
    struct account *from = source, *to = from == &savings ? &checking : &savings;
    pthread_mutex_lock(&from->lock);
    pthread_barrier_wait(&halfway);
    pthread_mutex_lock(&to->lock);
    from->balance -= 10;
    to->balance += 10;
    pthread_mutex_unlock(&to->lock);
    pthread_mutex_unlock(&from->lock);
    return NULL;
}

int main(int argc, char **argv)
{
    (void)argv;
    pthread_t other;
    pthread_barrier_init(&halfway, NULL, argc > 1 ? 2 : 1);
    if (argc == 1)
        transfer(&savings);
    pthread_create(&other, NULL, transfer, &checking);
    if (argc > 1)
        transfer(&savings);
    pthread_join(other, NULL);
    printf("%d and %d\n", savings.balance, checking.balance);
    return 0;
}
