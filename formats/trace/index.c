/* Finding a process's chunks, and loading those that describe it. */
#include "common/files.h"
#include "formats/trace/decoder.h"
#include "formats/trace/loading.h"
#include "support/messages.h"

#include <errno.h>
#include <unistd.h>

#define SEARCH_WINDOW 65536

struct source {
    int fd;
    const uint8_t *memory;
    uint64_t size;
};

static size_t source_read(const struct source *source, uint8_t *buffer, size_t size,
                          uint64_t offset)
{
    size = size < source->size - offset ? size : (size_t)(source->size - offset);
    if (source->fd < 0) {
        memcpy(buffer, source->memory + offset, size);
        return size;
    }
    ssize_t got = file_read_at(source->fd, buffer, size, offset);
    return got > 0 ? (size_t)got : 0;
}

/* Where the next good header is, or the end. */
static uint64_t search_header(const struct source *source, uint64_t from)
{
    const uint32_t magic = CHUNK_FRAME_MAGIC;
    uint8_t *window OWNED = allocate(SEARCH_WINDOW + CHUNK_HEADER_MAX);
    for (; from < source->size; from += SEARCH_WINDOW) {
        size_t size = source_read(source, window, SEARCH_WINDOW + CHUNK_HEADER_MAX, from);
        struct chunk_header header;
        for (const uint8_t *at = window, *end = window + size;
             (at = memmem(at, (size_t)(end - at), &magic, sizeof magic)); at++) {
            size_t left = (size_t)(end - at);
            if (chunk_parse_header(at, left < CHUNK_HEADER_MAX ? left : CHUNK_HEADER_MAX,
                                   &header) != -EBADMSG)
                return from + (uint64_t)(at - window);
        }
        if (size == 0)
            break;
    }
    return source->size;
}

static void add_chunk(struct chunk_list *list, struct chunk chunk,
                      const struct chunk_header *header)
{
    chunk.stream = header->stream;
    chunk.sequence = header->sequence;
    chunk.thread = header->thread;
    chunk.has_records = header->kind == CHUNK_EVENTS && header->body_size > 0;
    *PUSH(list->chunks) = chunk;
    if (header->anchor.monotonic_ns > list->last_anchor.monotonic_ns)
        list->last_anchor = header->anchor;
    if (chunk.has_records && header->latest > list->last_record_end)
        list->last_record_end = header->latest;
}

void chunks_scan(struct chunk_list *list, int fd, const uint8_t *memory, uint64_t size)
{
    const struct source source = {fd, memory, size};
    uint64_t whole = 0, last_payload = 0;
    for (uint64_t at = 0; at < size;) {
        uint8_t bytes[CHUNK_HEADER_MAX];
        struct chunk_header header;
        int header_size =
            chunk_parse_header(bytes, source_read(&source, bytes, sizeof bytes, at), &header);
        if (header_size == -EPROTO) {
            list->newer_version = header.version;
            return;
        }
        if (header_size < 0 || (uint64_t)header_size + header.payload_size > size - at) {
            /* If the last payload has lost bytes, the next header is inside what it claims. */
            at = search_header(&source, last_payload ? last_payload : at + 1);
            last_payload = 0;
            continue;
        }
        add_chunk(list,
                  (struct chunk){.offset = at,
                                 .size = (uint32_t)header_size + header.payload_size,
                                 .in_snapshot = fd < 0},
                  &header);
        list->skipped_bytes += at > whole ? at - whole : 0;
        last_payload = at + (uint64_t)header_size;
        at = whole = last_payload + header.payload_size;
    }
    list->whole_size = whole;
}

/* Definitions, then state, then events. Of twins, the one from the .trace file comes first. */
static int compare_in_streams(const void *left, const void *right)
{
    const struct chunk *a = left, *b = right;
    if (a->stream != b->stream)
        return COMPARE(b->stream, a->stream);
    if (a->sequence != b->sequence)
        return COMPARE(a->sequence, b->sequence);
    return COMPARE((int)a->in_snapshot, (int)b->in_snapshot);
}

static int compare_in_threads(const void *left, const void *right)
{
    const struct chunk *a = left, *b = right;
    return a->thread != b->thread ? COMPARE(a->thread, b->thread) : compare_in_streams(a, b);
}

struct loader {
    struct run *run;
    struct process *process;
    struct chunk_list list;
    struct chunk_reader *reader;
    bool has_snapshot;
    uint64_t missing, unreadable;
};

/* A running thread's later chunks could use definitions that the snapshot does not have. */
static void cut_at_snapshot(struct loader *loader)
{
    struct map last = {0};
    size_t kept = 0;
    EACH (chunk, loader->list.chunks)
        if (chunk->in_snapshot)
            map_set(&last, chunk->stream, (void *)((uintptr_t)chunk->sequence + 1));
    EACH (chunk, loader->list.chunks)
        if (chunk->in_snapshot || chunk->sequence + 1ULL < (uintptr_t)map_get(&last, chunk->stream))
            loader->list.chunks.items[kept++] = *chunk;
    loader->list.chunks.count = kept;
    map_clear(&last, NULL);
}

/* False when the chunk cannot be read, and a twin should be tried. */
static bool take_description(struct loader *loader, const struct chunk *chunk)
{
    struct chunk_reader *reader = loader->reader;
    bool loaded =
        chunk_reader_load(reader, loader->process, chunk) == 0 && chunk_reader_unpack(reader) == 0;
    loader->unreadable +=
        !loaded || !definitions_parse(loader->run, loader->process,
                                      (struct bytes){reader->body, reader->header.body_size});
    return loaded;
}

/* The list becomes the process's own, with only the chunks that have records. */
static void take_chunks(struct loader *loader)
{
    struct process *process = loader->process;
    struct chunk previous = {0};
    uint64_t expected = 0;
    size_t kept = 0;
    bool taken = true;
    process->chunks = loader->list.chunks;
    loader->list.chunks = (chunk_vector){0};
    SORT(process->chunks, compare_in_streams);
    EACH (chunk, process->chunks) {
        expected = chunk->stream == previous.stream ? expected : 0;
        /* A kill between the append and the emptying of a buffer leaves its records twice. */
        if (chunk->sequence < expected && taken)
            continue;
        loader->missing += chunk->sequence < expected ? 0 : chunk->sequence - expected;
        expected = chunk->sequence + 1ULL;
        previous = *chunk;
        taken = chunk->stream < STREAM_STATE || take_description(loader, chunk);
        if (chunk->has_records)
            process->chunks.items[kept++] = previous;
    }
    process->chunks.count = kept;
    SORT(process->chunks, compare_in_threads);
    process->last_anchor = loader->list.last_anchor;
    process->last_record_end = loader->list.last_record_end;
}

static bool has_writer(const struct run *run, const struct process *process, const char *live_path)
{
    enum lock_state lock = file_lock_state(live_path);
    if (lock != FILE_LOCK_UNKNOWN)
        return lock == FILE_LOCKED;
    return process->status == STATUS_RUNNING ||
           (process->status == STATUS_UNKNOWN && !process_is_in_sight(process) &&
            run_find_launchers(run) != LAUNCHERS_GONE);
}

static int load_live(struct loader *loader, const char *path)
{
    struct process *process = loader->process;
    uint64_t size;
    int fd = open_raw_file(path, &size), error = fd;
    if (fd >= 0) {
        process->has_writer = has_writer(loader->run, process, path);
        /* Only outside the run can the name have passed to another run's process. */
        error = live_snapshot(fd, process->live_path ? process->birth.realtime_ns : 0,
                              &process->snapshot);
        if (error == -EPROTO) {
            struct live_header header = {0};
            file_read_at(fd, &header, sizeof header, 0);
            run_add_damage(loader->run, "%s: skipped, as it claims format version %u", path,
                           header.version);
        }
        close(fd);
    }
    if (error && error != -ENOENT && error != -EPROTO)
        run_add_damage(loader->run, "%s: %s, so its last calls may be missing", path,
                       error == -EBADMSG ? "damaged" : strerror(-error));
    loader->has_snapshot = error == 0;
    chunks_scan(&loader->list, -1, (const uint8_t *)process->snapshot.data, process->snapshot.size);
    return error;
}

static void report_damage(struct loader *loader, uint64_t size, int live_error)
{
    struct run *run = loader->run;
    const struct process *process = loader->process;
    const char *path = process->trace_path;
    /* A torn last append is no loss while the buffer that it came from is there. */
    uint64_t skipped =
        loader->list.skipped_bytes + (loader->has_snapshot ? 0 : size - loader->list.whole_size);
    if (skipped || loader->missing || loader->unreadable)
        run_add_damage(run, "%s: skipped %llu damaged bytes; %llu chunks are missing or unreadable",
                       path, (unsigned long long)skipped,
                       (unsigned long long)loader->missing + loader->unreadable);
    else if (!process->has_state && live_error == -ENOENT && process->live_path)
        run_add_damage(run,
                       "%s: its buffers were in %s, which is gone, so its last calls are missing",
                       path, process->live_path);
    else if (!process->has_state && live_error == -ENOENT && (size > 0 || process->host))
        run_add_damage(
            run, "%s: cut short, or its .live file is gone, so its last calls are missing", path);
}

int process_load(struct run *run, struct process *process, const char *trace_path,
                 const char *live_path)
{
    char *beside OWNED = live_path_beside(trace_path);
    struct loader loader = {
        .run = run,
        .process = process ? process : run_add_process(run, NULL, &(struct journal_subject){0})};
    loader.process->trace_path = trace_path;
    /* The .live file first: whatever leaves it afterwards is in the .trace file by then. */
    int live_error =
        load_live(&loader, live_path && access(beside, F_OK) != 0 ? live_path : beside);

    uint64_t size = 0;
    int fd = open_raw_file(trace_path, &size), result = 0;
    loader.list.whole_size = 0;
    if (fd >= 0)
        chunks_scan(&loader.list, fd, NULL, size);
    else if (process || fd != -ENOENT)
        run_add_damage(run, "%s: %s", trace_path, strerror(-fd));
    file_close(fd);
    if (loader.list.newer_version) {
        result = run_refuse_version(trace_path, loader.list.newer_version);
    } else {
        if (loader.process->has_writer && loader.has_snapshot)
            cut_at_snapshot(&loader);
        loader.reader = chunk_reader_new();
        take_chunks(&loader);
        chunk_reader_free(loader.reader);
        if (fd >= 0)
            report_damage(&loader, size, live_error);
    }
    free(loader.list.chunks.items);
    return result;
}
