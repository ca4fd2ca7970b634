/* Source files, and their lines beside their samples. */
#include "launcher/commands/annotate/listing.h"
#include "support/messages.h"
#include "support/source_file.h"

#define CONTEXT_LINES 3
#define TAB_WIDTH 8

static const struct source_file *source_of(struct listing *listing, const struct frame *frame)
{
    const char *file = frame->file, *binary = frame->path;
    struct source_file *source = dictionary_get(&listing->files, span_of(file));
    struct stat status, built;
    if (source)
        return source;
    source = dictionary_value(&listing->files, span_of(file), sizeof *source);
    char *path OWNED = source_file_find(file, listing->source_paths, &status);
    bool is_local = path;
    if (!is_local)
        path = frame_fetch_source(frame);
    if (!path || source_file_read(source, path))
        say("cannot read %s, so its lines have numbers only (give its directory with "
            "--source-path)",
            file);
    else if (is_local && binary && stat(binary, &built) == 0 && status.st_mtime > built.st_mtime)
        say("%s is newer than %s, so its lines may have moved", path, binary);
    return source;
}

void listing_add_margin(struct listing *listing, const struct hot_function *hot, int64_t samples)
{
    if (samples)
        text_printf(listing->text, "%9s %5.1f%%  ", brief_count(samples).text,
                    100 * (double)samples / (double)hot->samples);
    else
        text_printf(listing->text, "%18s", "");
}

static void add_without_tabs(struct text *text, struct span line)
{
    size_t start = text->size;
    for (const char *tab; (tab = memchr(line.data, '\t', line.size));) {
        size_t before = (size_t)(tab - line.data);
        text_add_printable(text, (struct span){line.data, before});
        size_t column = text_width((struct span){text->data + start, text->size - start});
        text_printf(text, "%*s", (int)(TAB_WIDTH - column % TAB_WIDTH), "");
        line = (struct span){tab + 1, line.size - before - 1};
    }
    text_add_printable(text, line);
}

void listing_add_line(struct listing *listing, const struct frame *frame, int line)
{
    const struct source_file *source = source_of(listing, frame);
    text_printf(listing->text, "%5d", line);
    if ((size_t)line - 1 < source->lines.count && source->lines.items[line - 1].size > 0) {
        text_add(listing->text, "  ");
        add_without_tabs(listing->text, source->lines.items[line - 1]);
    }
    text_add_char(listing->text, '\n');
}

/* Those with no line come last. */
static int compare_lines(const void *left, const void *right)
{
    const struct frame *a = ((const struct spot *)left)->frame,
                       *b = ((const struct spot *)right)->frame;
    if (a->file == b->file)
        return COMPARE(a->line, b->line);
    return a->file && b->file ? strcmp(a->file, b->file) : COMPARE(!a->file, !b->file);
}

/* Lists the file of the first spot, and returns the first spot that is in another. */
static const struct spot *list_file(struct listing *listing, const struct hot_function *hot,
                                    const struct spot *spot, const struct spot *end)
{
    const struct frame *first = spot->frame;
    const char *file = first->file;
    int64_t length = (int64_t)source_of(listing, first)->lines.count;
    int64_t next = 0, last_hot = -CONTEXT_LINES - 1;
    text_add(listing->text, "  ");
    text_add_printable(listing->text, span_of(file));
    text_add_char(listing->text, '\n');
    for (;; next++) {
        bool more = spot < end && spot->frame->file == file;
        if (next > last_hot + CONTEXT_LINES || next > length) {
            if (!more)
                return spot;
            int64_t from = spot->frame->line - (spot->frame->line <= length ? CONTEXT_LINES : 0);
            if (from > next && next > 0 && length > 0)
                text_printf(listing->text, "%23s\n", "...");
            next = from > next ? from : next > 0 ? next : 1;
        }
        int64_t samples = 0;
        for (; spot < end && spot->frame->file == file && spot->frame->line == next; spot++)
            samples += spot->samples;
        last_hot = samples ? next : last_hot;
        listing_add_margin(listing, hot, samples);
        listing_add_line(listing, first, (int)next);
    }
}

void list_source(struct listing *listing, struct hot_function *hot)
{
    EACH (spot, hot->spots)
        frame_find_line(spot->frame);
    SORT(hot->spots, compare_lines);
    const struct spot *spot = hot->spots.items, *end = spot + hot->spots.count;
    int64_t unlisted = 0;
    while (spot < end && spot->frame->file)
        spot = list_file(listing, hot, spot, end);
    for (; spot < end; spot++)
        unlisted += spot->samples;
    if (unlisted == 0)
        return;
    listing_add_margin(listing, hot, unlisted);
    text_printf(listing->text, "no source line is known%s\n",
                unlisted == hot->samples && end[-1].frame->path
                    ? " (build it with -g, give --symbol-path, or use --assembly)"
                    : "");
}

void listing_free(struct listing *listing)
{
    dictionary_clear(&listing->files, source_file_free);
}
