/* Calls sem_post from 25,000 different addresses. */
#include <semaphore.h>

#define FIVE(call) call, call, call, call, call
#define TEN(call) (FIVE(call), FIVE(call))
#define THOUSAND(call) TEN(TEN(TEN(call)))

static sem_t semaphore;

#define FUNCTION(name) \
    static void name(void) \
    { \
        FIVE(THOUSAND(sem_post(&semaphore))); \
    }

FUNCTION(first)
FUNCTION(second)
FUNCTION(third)
FUNCTION(fourth)
FUNCTION(fifth)

int main(void)
{
    first();
    second();
    third();
    fourth();
    fifth();
    return 0;
}
