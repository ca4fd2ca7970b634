#include "analysis/records/cursor.h"

#include "support/messages.h"

struct scan scan_begin(const struct selection *selection)
{
    return (struct scan){*selection, .reader = chunk_reader_new()};
}

struct scan scan_of_categories(uint32_t categories)
{
    struct selection selection = WHOLE_RUN;
    selection.categories = categories;
    return scan_begin(&selection);
}

void scan_end(struct scan *scan)
{
    chunk_reader_free(scan->reader);
}

/* The first chunk of this thread or a later one. */
static const struct chunk *first_chunk(const struct process *process, uint64_t thread)
{
    size_t low = 0, high = process->chunks.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (process->chunks.items[middle].thread < thread)
            low = middle + 1;
        else
            high = middle;
    }
    return process->chunks.items + low;
}

struct chunk_range chunks_of_thread(const struct process *process, uint32_t thread)
{
    if (process->chunks.count == 0)
        return (struct chunk_range){0};
    return (struct chunk_range){first_chunk(process, thread), first_chunk(process, thread + 1ULL)};
}

struct chunk_range chunks_after(const struct process *process, const struct chunk *end)
{
    size_t index = end ? (size_t)(end - process->chunks.items) : 0;
    return index < process->chunks.count
               ? chunks_of_thread(process, process->chunks.items[index].thread)
               : (struct chunk_range){0};
}

struct thread_cursor cursor_begin(struct scan *scan, const struct process *process,
                                  struct chunk_range chunks)
{
    uint32_t thread = chunks.first != chunks.end ? chunks.first->thread : UINT32_MAX;
    return (struct thread_cursor){process, thread, process_tid(process, thread), .scan = scan,
                                  .unread = chunks};
}

/* False for a chunk that is skipped or damaged. */
static bool unpack(struct thread_cursor *cursor, const struct chunk *chunk)
{
    struct scan *scan = cursor->scan;
    const struct chunk_header *header = &scan->reader->header;
    if (scan->chunks > 0)
        progress_update(scan->chunks_done++, scan->chunks);
    if (chunk->sites && !(chunk->sites & ~cursor->dull_sites))
        return false;
    int error = chunk_reader_load(scan->reader, cursor->process, chunk);
    if (!error && (!selection_has_chunk(&scan->selection, cursor->process, header) ||
                   (scan->skips && scan->skips(header))))
        return false;
    if (error || chunk_reader_unpack(scan->reader)) {
        cursor->damaged++;
        return false;
    }
    return true;
}

bool cursor_next_chunk(struct thread_cursor *cursor)
{
    struct chunk_reader *reader = cursor->scan->reader;
    cursor->damaged += !decoder_succeeded(&cursor->decoder);
    cursor->decoder = (struct decoder){0};
    while (cursor->unread.first != cursor->unread.end) {
        if (!unpack(cursor, cursor->unread.first++))
            continue;
        cursor->decoder =
            cursor->interleaved
                ? decoder_begin_apart(reader, &cursor->history, cursor->process, &cursor->copy)
                : decoder_begin(reader, &cursor->history, cursor->process);
        return true;
    }
    text_free(&cursor->copy);
    return false;
}
