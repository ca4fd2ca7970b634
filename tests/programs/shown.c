/* Runs to look at and to compare: awkward names, very many calls, regions of known length. */
#include "../../include/calltap.h"
#include "check.h"

#include <sys/prctl.h>

/* names NAME...: each is a region, a mark and a value. The first is also the thread's. */
static void names(char **arguments)
{
    prctl(PR_SET_NAME, arguments[0]);
    for (; *arguments; arguments++) {
        calltap_begin(*arguments);
        calltap_mark(*arguments);
        calltap_value(*arguments, 1.5);
        usleep(1000);
        calltap_end();
    }
}

/* dense COUNT: that many locks on each side of one long region. */
static void dense(char **arguments)
{
    lock_times(number(arguments[0]));
    calltap_begin("needle");
    usleep(50000);
    calltap_end();
    lock_times(number(arguments[0]));
}

/* paced [NAME COUNT MILLISECONDS]... */
static void paced(char **arguments)
{
    for (; *arguments; arguments += 3) {
        for (long i = 0; i < number(arguments[1]); i++) {
            calltap_begin(arguments[0]);
            usleep((useconds_t)number(arguments[2]) * 1000);
            calltap_end();
        }
    }
}

/* hoard BYTES: they are never freed. */
static void hoard(char **arguments)
{
    static void *volatile kept;
    kept = malloc((size_t)number(arguments[0]));
    CHECK(kept);
}

int main(int argc, char **argv)
{
    (void)argc;
    return run_scenario(
        (struct scenario[]){
            SCENARIO(names), SCENARIO(dense), SCENARIO(paced), SCENARIO(hoard), {0}},
        argv);
}
