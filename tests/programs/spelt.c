/* A function and a lock whose symbols are FUNCTION and LOCK, as another compiler spells them. */
#include <pthread.h>
#include <time.h>

#ifndef FUNCTION
#define FUNCTION "step"
#endif
#ifndef LOCK
#define LOCK "guard"
#endif

pthread_mutex_t lock __asm__(LOCK) = PTHREAD_MUTEX_INITIALIZER;
void function(void) __asm__(FUNCTION);

__attribute__((noinline)) void function(void)
{
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
    for (clock_t end = clock() + CLOCKS_PER_SEC / 25; clock() < end;)
        for (volatile int i = 0; i < 50000; i++)
            continue;
}

int main(void)
{
    function();
    return 0;
}
