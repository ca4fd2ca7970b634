/* The one way through a trace: a cursor over the chunks of one thread. walk.h merges cursors. */
#ifndef CALLTAP_ANALYSIS_RECORDS_CURSOR_H
#define CALLTAP_ANALYSIS_RECORDS_CURSOR_H

#include "analysis/records/selection.h"

/*
 * What the cursors of one reading thread share. They skip the chunks that have nothing of the
 * selection. The others come whole: choose among their records with selection_has_call.
 */
struct scan {
    struct selection selection;
    struct chunk_reader *reader;
    bool (*skips)(const struct chunk_header *header); /* further chunks; optional */
    uint64_t chunks, chunks_done;                     /* progress is shown once `chunks` is set */
};

struct scan scan_begin(const struct selection *selection);
struct scan scan_of_categories(uint32_t categories); /* for the whole run */
void scan_end(struct scan *scan);

/* Some of a process's chunks, all of one thread and in order. */
struct chunk_range {
    const struct chunk *first, *end;
};

/* The chunks of a thread, which may be none. */
struct chunk_range chunks_of_thread(const struct process *process, uint32_t thread);

/* Visits the chunks of each thread that has any. */
#define EACH_THREAD_RANGE(range, process) \
    for (struct chunk_range range = chunks_after(process, NULL); range.first; \
         range = chunks_after(process, range.end))

/* Those of the thread that starts at `end`, or of the first for NULL. Zeroed after the last. */
struct chunk_range chunks_after(const struct process *process, const struct chunk *end);

struct thread_cursor {
    const struct process *process;
    uint32_t thread; /* its number in the process */
    int64_t tid;
    struct event event; /* the record that it is at */
    size_t damaged;     /* the chunks so far that could not be read to their end */

    struct scan *scan;
    struct chunk_range unread;
    struct decoder decoder;
    struct record_history history;
    uint64_t dull_sites; /* as in a chunk: one with no others is skipped */
    bool interleaved;    /* with others of its scan, so it needs its own copy of its chunk */
    struct text copy;
};

/* It is before the first record, and must not be copied after that. */
struct thread_cursor cursor_begin(struct scan *scan, const struct process *process,
                                  struct chunk_range chunks);

/* For the two functions below: leaves the chunk for the next. False after the last. */
bool cursor_next_chunk(struct thread_cursor *cursor);

/* False after the last record. Without `call_values`, only facts have their values. */
static inline __attribute__((always_inline)) bool cursor_next(struct thread_cursor *cursor,
                                                              bool call_values)
{
    while (!decoder_next(&cursor->decoder, &cursor->event, call_values))
        if (!cursor_next_chunk(cursor))
            return false;
    return true;
}

/*
 * Gives each record to `visit` until that returns true, and stays at that record. False after the
 * last. This is the fast way where stops are rare: an inline `visit` becomes part of the loop, and
 * the decoder stays in registers.
 */
static inline __attribute__((always_inline)) bool
cursor_visit(struct thread_cursor *cursor, bool call_values,
             bool (*visit)(void *context, const struct event *event), void *context)
{
    do {
        struct decoder decoder = cursor->decoder;
        struct event event = {0};
        for (;;) {
            if (__builtin_expect(decoder_is_at_plain(&decoder), 1)) {
                if (!decoder_next_plain(&decoder, &event, call_values))
                    break;
                if (!visit(context, &event))
                    continue;
            } else {
                if (!decoder_next(&decoder, &event, call_values))
                    break;
                if (!visit(context, &event))
                    continue;
            }
            /* Converting again here lets the loop leave it out, unless `visit` needs it. */
            event.start_ns = event.duration_ns = 0;
            cursor->decoder = decoder;
            cursor->event = event;
            __asm__("" ::: "memory");
            decode_nanoseconds(&cursor->decoder.timebase, &cursor->event);
            return true;
        }
        cursor->decoder = decoder;
    } while (cursor_next_chunk(cursor));
    return false;
}

#endif
