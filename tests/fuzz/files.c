/*
 * Opening a run, and decoding its records and samples. The seeds decide which files it has, so this
 * is both the target for the control file and the journals, and that for .samples files.
 */
#include "formats/trace/samples.h"
#include "shared/fuzzing.h"

static void check_sample(void *unused, const struct sample *sample)
{
    (void)unused;
    unsigned depth = 0;
    REQUIRE(sample->process->number > 0 && sample->event->name);
    for (const struct sampled_frame *frame = sample->frame; frame; frame = frame->caller) {
        REQUIRE(++depth <= MAX_STACK_DEPTH);
        REQUIRE(!frame->module || frame->module->module.path);
    }
}

static void check_reading(void *unused, const struct counter_reading *reading)
{
    (void)unused;
    REQUIRE(reading->process->number > 0 && reading->counter->name);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct sample_visitor visitor = {.sample = check_sample, .reading = check_reading};
    struct run run;
    if (run_open(&run, write_run((struct bytes){data, size})) == 0) {
        EACH (process, run.processes) {
            REQUIRE((*process)->host && (*process)->number > 0);
            decode_process(*process);
        }
        EACH (file, run.sample_files)
            samples_walk(*file, &visitor);
        EACH (damage, run.damage)
            REQUIRE(*damage);
    }
    run_close(&run);
    return 0;
}
