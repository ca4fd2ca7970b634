/* One call, in a function that is inlined into another. */
#include "check.h"

static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;

static inline __attribute__((always_inline)) void inner(void)
{
    pthread_rwlock_rdlock(&lock); /* inner locks here */
    did("pthread_rwlock_rdlock", 1);
}

static __attribute__((noinline)) void outer(void)
{
    inner(); /* outer calls here */
}

int main(void)
{
    outer();
    return 0;
}
