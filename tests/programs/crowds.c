/* crowds names|requests|blocks|locks COUNT: so many of a thing that readers take their other ways.
 */
#include "check.h"

#include <calltap.h>

static pthread_mutex_t outer = PTHREAD_MUTEX_INITIALIZER, even = PTHREAD_MUTEX_INITIALIZER,
                       odd = PTHREAD_MUTEX_INITIALIZER;
static void *volatile block;

static void names(long count, long step)
{
    for (long i = 0; i < count; i += step) {
        char name[32];
        snprintf(name, sizeof name, "request %ld", i);
        calltap_begin(name);
        calltap_end();
    }
}

/* Every tenth name comes again, and the outer region recurs after them all. */
static void requests(long count)
{
    calltap_begin("serve");
    names(count, 1);
    names(count, 10);
    calltap_begin("serve");
    calltap_end();
    calltap_end();
}

/* One more for each is freed at once. */
static void blocks(long count)
{
    for (long i = 0; i < count; i++) {
        void *passing = block = malloc(100);
        block = malloc(24);
        free(passing);
    }
}

static void take_turns(long count)
{
    for (long i = 0; i < count; i++) {
        pthread_mutex_lock(i % 2 ? &odd : &even);
        pthread_mutex_unlock(i % 2 ? &odd : &even);
    }
}

/* One at a time, then under another, and then one at a time again. */
static void locks(long count)
{
    take_turns(count);
    pthread_mutex_lock(&outer);
    take_turns(count);
    pthread_mutex_unlock(&outer);
    take_turns(count);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    if (strcmp(argv[1], "names") == 0)
        names(number(argv[2]), 1);
    else if (strcmp(argv[1], "requests") == 0)
        requests(number(argv[2]));
    else if (strcmp(argv[1], "blocks") == 0)
        blocks(number(argv[2]));
    else
        locks(number(argv[2]));
    return 0;
}
