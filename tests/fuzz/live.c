/* A .live file, in memory: its snapshot, and the chunks that this makes of it. */
#include "formats/trace/loading.h"
#include "shared/fuzzing.h"

/* Whatever the file holds, the chunks that are made of it are whole. */
static void read_stream(struct run *run, struct process *process, uint32_t stream)
{
    static struct chunk_reader reader;
    EACH (chunk, process->chunks) {
        if (chunk->stream != stream)
            continue;
        REQUIRE(chunk_reader_load(&reader, process, chunk) == 0);
        REQUIRE(chunk_reader_unpack(&reader) == 0);
        definitions_parse(run, process, (struct bytes){reader.body, reader.header.body_size});
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct run run = {.directory = "."};
    struct process *process = run_add_process(&run, NULL, &(struct journal_subject){0});
    struct chunk_list list = {0};
    live_snapshot(write_memory_file((struct bytes){data, size}), 0, &process->snapshot);
    chunks_scan(&list, -1, (const uint8_t *)process->snapshot.data, process->snapshot.size);
    REQUIRE(list.whole_size == process->snapshot.size && list.skipped_bytes == 0);
    process->chunks = list.chunks;
    read_stream(&run, process, STREAM_DEFINITIONS);
    read_stream(&run, process, STREAM_STATE);
    decode_process(process);
    run_close(&run);
    return 0;
}
