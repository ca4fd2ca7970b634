/* What chunks hold, in memory: definitions with their prototypes, state, and then records. */
#include "formats/trace/loading.h"
#include "shared/fuzzing.h"

static void define(struct run *run, struct process *process, struct bytes entries)
{
    uint8_t *copy OWNED = exact_copy(entries);
    definitions_parse(run, process, (struct bytes){copy, entries.size});
}

static void read_definitions(struct run *run, struct process *process, struct bytes input)
{
    static struct text entry;
    for (struct part part; part_next(&input, &part);) {
        entry.size = 0;
        if (part.kind == PART_ENTRY)
            text_add_entry(&entry, part.bytes);
        if (entry.size > 0)
            define(run, process, (struct bytes){(uint8_t *)entry.data, entry.size});
        else if (part.kind == PART_BYTES) /* entries whose sizes may be wrong */
            define(run, process, part.bytes);
    }
}

static void decode(const struct process *process, struct bytes times, struct bytes records)
{
    static struct chunk_reader empty;
    uint8_t *times_copy OWNED = exact_copy(times), *body OWNED = exact_copy(records);
    for (int call_values = 0; call_values < 2; call_values++) {
        struct record_history history;
        struct decoder decoder = decoder_begin(&empty, &history, process);
        decoder.times = (struct cursor){.at = times_copy, .end = times_copy + times.size};
        decoder.body = (struct cursor){.at = body, .end = body + records.size};
        check_records(&decoder, call_values);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = {data, size}, times = {data, 0};
    struct run run = {.directory = "."};
    struct process *process = run_add_process(&run, NULL, &(struct journal_subject){0});
    process->trace_path = "fuzzed" TRACE_SUFFIX;
    read_definitions(&run, process, input);
    timeline_build(&run);
    check_process(process);
    for (struct part part; part_next(&input, &part);)
        if (part.kind == PART_TIMES)
            times = part.bytes;
        else if (part.kind == PART_RECORDS)
            decode(process, times, part.bytes);
    run_close(&run);
    return 0;
}
