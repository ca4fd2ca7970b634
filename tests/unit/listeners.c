/* A fact reaches every listener that has its kind. It reads the run in ./run, which has MPI's. */
#include "analysis/records/aggregate.h"

#include <setjmp.h>

#include <cmocka.h>

struct heard {
    uint64_t facts, bytes;
};

static void take(void *state, const struct fact *fact)
{
    struct heard *heard = state;
    heard->facts++;
    heard->bytes += fact_field(fact, fact->layout->kind - 1);
}

/* The second has the same fact under another number, and with its field in another position. */
static const struct fact_kind first_kinds[] = {[1] = {"mpi", "sent", {"bytes"}}, {0}};
static const struct fact_kind second_kinds[] = {
    [1] = {"mpi", "none such"}, [2] = {"mpi", "sent", {"tag", "bytes"}}, {0}};

static void two_listeners_hear_the_same(void **state)
{
    (void)state;
    struct run run;
    assert_int_equal(run_open(&run, "run"), 0);
    const struct listener listeners[] = {{first_kinds, take}, {second_kinds, take}};
    struct heard heard[LENGTH(listeners)] = {0};
    struct aggregation aggregation = {.selection = &WHOLE_RUN, .jobs = 2};
    for (size_t i = 0; i < LENGTH(listeners); i++)
        *PUSH(aggregation.listeners) = (struct listening){&listeners[i], &heard[i]};
    aggregate(&run, &aggregation);
    assert_true(heard[0].facts > 0 && heard[0].bytes > 0);
    assert_memory_equal(&heard[0], &heard[1], sizeof *heard);
    free(aggregation.listeners.items);
    run_close(&run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(two_listeners_hear_the_same)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
