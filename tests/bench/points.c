/* points COUNT: in each turn, begins and ends that many regions. */
#include "../../include/calltap.h"
#include "turns.h"

#include <stdlib.h>

static void pass_regions(long count)
{
    for (long i = 0; i < count; i++) {
        calltap_begin("turn");
        __asm__ __volatile__("" ::: "memory");
        calltap_end();
    }
}

int main(int argc, char **argv)
{
    take_turns(pass_regions, argc == 2 ? strtol(argv[1], NULL, 10) : 1);
    return EXIT_SUCCESS;
}
