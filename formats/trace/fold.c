/*
 * Folding .live files into .trace files once their writers are gone. The .live file goes last, and
 * a chunk that is there twice is read once, so this is safe against a kill at any point.
 */
#include "common/files.h"
#include "formats/trace/loading.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

static uint64_t key_of(const struct chunk_header *header)
{
    return (uint64_t)header->stream << 32 | header->sequence;
}

/* The chunks of `snapshot` that the trace lacks. */
static struct text missing_chunks(const struct chunk_list *present, const struct text *snapshot)
{
    struct chunk_list live = {0};
    struct map stored = {0};
    struct text missing = {0};
    chunks_scan(&live, -1, (const uint8_t *)snapshot->data, snapshot->size);
    EACH (chunk, present->chunks)
        map_set(&stored, key_of(&chunk->header), chunk);
    EACH (chunk, live.chunks)
        if (!map_get(&stored, key_of(&chunk->header)))
            text_add_span(&missing,
                          (struct span){snapshot->data + chunk->offset - sizeof chunk->header,
                                        sizeof chunk->header + chunk->header.payload_size});
    map_clear(&stored, NULL);
    free(live.chunks.items);
    return missing;
}

static bool append_snapshot(const char *trace_path, const struct text *snapshot)
{
    struct chunk_list present = {0};
    struct stat status;
    int fd = file_open_private(trace_path, O_RDWR | O_APPEND);
    bool done = fd >= 0 && file_status(fd, &status) == 0;
    if (done) {
        chunks_scan(&present, fd, NULL, (uint64_t)status.st_size);
        struct text missing = missing_chunks(&present, snapshot);
        done = !present.newer_version && ftruncate(fd, (off_t)present.whole_size) == 0;
        if (done && file_append(fd, present.whole_size, missing.data, missing.size) != 0) {
            /* On a full disk, the buffers stay where they are, and readers find them there. */
            int ignored = ftruncate(fd, (off_t)present.whole_size);
            (void)ignored;
            done = false;
        }
        text_free(&missing);
    }
    free(present.chunks.items);
    file_close(fd);
    return done;
}

static void fold_process(const struct process *process)
{
    const char *trace = process->trace_path;
    char *beside OWNED = live_path_beside(trace);
    const char *path = process->live_path ? process->live_path : beside;
    struct text snapshot = {0};
    struct stat status;
    int fd = file_open_private(path, O_RDONLY);
    /* The lock shows that no writer is left, and keeps out a second launcher. */
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0 && file_status(fd, &status) == 0 &&
        status.st_nlink > 0 && live_snapshot(fd, process->birth.realtime_ns, &snapshot) == 0 &&
        append_snapshot(trace, &snapshot))
        unlink(path);
    text_free(&snapshot);
    file_close(fd);
}

void run_fold(const char *directory)
{
    char host[HOST_NAME_SIZE];
    struct run run = {.directory = directory};
    host_name(host);
    if (journals_load(&run) == 0)
        EACH (row, run.processes)
            if ((*row)->trace_path && strcmp((*row)->host, host) == 0)
                fold_process(*row);
    run_close(&run);
}
