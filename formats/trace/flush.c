/*
 * Flushing .live files into .trace files once their writers are gone. The .live file goes last, and
 * a chunk that is there twice is read once, so this is safe against a kill at any point.
 */
#include "formats/trace/flush.h"

#include "common/files.h"
#include "formats/trace/loading.h"
#include "support/claim.h"
#include "support/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define MAX_SPARE_BYTES (1 << 20)

static uint64_t key_of(const struct chunk *chunk)
{
    return (uint64_t)chunk->stream << 32 | chunk->sequence;
}

/* One flipped bit in a definition would cost every call that uses it, so they are stored twice. */
static void add_spare_definitions(struct text *chunks, const struct chunk_list *present, int fd)
{
    EACH (chunk, present->chunks)
        if (chunk->stream == STREAM_DEFINITIONS && chunks->size + chunk->size <= MAX_SPARE_BYTES &&
            file_read_at(fd, text_room(chunks, chunk->size), chunk->size, chunk->offset) ==
                chunk->size)
            chunks->size += chunk->size;
}

/* The chunks that the .trace file lacks. Those of state come last, and mark the file as complete.
 */
static struct text missing_chunks(const struct chunk_list *present, int fd,
                                  const struct text *snapshot)
{
    struct chunk_list live = {0};
    struct map stored = {0};
    struct text missing = {0};
    chunks_scan(&live, -1, (const uint8_t *)snapshot->data, snapshot->size);
    add_spare_definitions(&missing, present, fd);
    EACH (chunk, present->chunks)
        map_set(&stored, key_of(chunk), chunk);
    EACH (chunk, live.chunks) {
        int copies = (chunk->stream == STREAM_DEFINITIONS) + !map_get(&stored, key_of(chunk));
        while (copies-- > 0)
            text_add_span(&missing, (struct span){snapshot->data + chunk->offset, chunk->size});
    }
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
        errno = 0;
        chunks_scan(&present, fd, NULL, (uint64_t)status.st_size);
        struct text missing = missing_chunks(&present, fd, snapshot);
        /* What could not be read looks like a torn end, and must not be cut off as one. */
        done = !errno && !present.newer_version && ftruncate(fd, (off_t)present.whole_size) == 0;
        if (done && file_append(fd, present.whole_size, missing.data, missing.size) != 0) {
            /* On a full disk, the buffers stay where they are, and readers find them there. */
            int ignored = ftruncate(fd, (off_t)present.whole_size);
            (void)ignored;
            done = false;
        }
        done = done && check_writes(fd) == 0;
        text_free(&missing);
    }
    free(present.chunks.items);
    file_close(fd);
    return done;
}

/* Whether no writer is left, and no other launcher flushes it. With no locks, this takes `claim`.
 */
static bool take_unused(enum lock_state lock, const struct process *process, const char *claim)
{
    /* Its own lock may have been refused. */
    if (process->status == STATUS_UNKNOWN && process_is_alive(process))
        return false;
    if (lock != FILE_LOCK_UNKNOWN)
        return lock == FILE_UNLOCKED;
    return (process->reaped || (process_is_in_sight(process) && !process_is_alive(process))) &&
           claim_try(claim) == 0;
}

static void flush_files(const struct process *process, const char *trace, const char *live,
                        uint64_t birth_ns)
{
    struct text snapshot = {0};
    struct stat status;
    enum lock_state lock;
    int fd = file_open_locked(live, &lock);
    if (fd < 0)
        return;
    char *claim OWNED = format("%s.claim", live);
    bool unused =
        take_unused(lock, process, claim) && file_status(fd, &status) == 0 && status.st_nlink > 0;
    int error = unused ? live_snapshot(fd, birth_ns, &snapshot) : -EBUSY;
    if (!error && append_snapshot(trace, &snapshot)) {
        unlink(live);
    } else if (error == -ENOENT && !birth_ns && stat(trace, &status) == 0 && status.st_size == 0) {
        unlink(live);
        unlink(trace);
    }
    text_free(&snapshot);
    if (lock == FILE_LOCK_UNKNOWN)
        claim_release(claim);
    file_close(fd);
}

/* A process that was killed while it made its files has not told the journal of them. */
static void flush_unannounced(const struct run *run, const struct process *process)
{
    for (unsigned attempt = 0;; attempt++) {
        char *trace OWNED = format("%s/%s-%llu-%u" TRACE_SUFFIX, run->directory, process->host,
                                   (unsigned long long)process->pid, attempt);
        char *live OWNED = live_path_beside(trace);
        if (access(trace, F_OK) != 0)
            return;
        flush_files(process, trace, live, 0);
    }
}

static bool descends_from(const struct process *process, uint64_t pid)
{
    while (process && process->pid != pid)
        process = process->parent;
    return process != NULL;
}

void run_flush_program(const char *directory, uint64_t pid)
{
    struct run run = {.directory = directory};
    journal_load_own(&run);
    EACH (row, run.processes) {
        const struct process *process = *row;
        if (pid && !descends_from(process, pid))
            continue;
        char *beside OWNED = process->trace_path ? live_path_beside(process->trace_path) : NULL;
        if (beside)
            flush_files(process, process->trace_path,
                        process->live_path ? process->live_path : beside,
                        process->birth.realtime_ns);
        else if (process->reaped)
            flush_unannounced(&run, process);
    }
    run_close(&run);
}

void run_flush(const char *directory)
{
    run_flush_program(directory, 0);
}
