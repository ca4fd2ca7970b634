/* Comparing what the two programs print, line by line. A line that holds a time may vary anyway. */
#include "common/files.h"
#include "launcher/optimize/optimize.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define SHOWN_COLUMNS 60

static const char *const stream_names[STREAMS] = {"stdout", "stderr"};

static int map_file(const char *path, struct span *contents)
{
    struct stat status = {0};
    int fd = file_open(path, O_RDONLY);
    int error = fd < 0 ? fd : file_status(fd, &status);
    *contents = (struct span){0};
    if (!error && status.st_size > 0) {
        void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
        error = data == MAP_FAILED ? -errno : 0;
        *contents = error ? *contents : (struct span){data, (size_t)status.st_size};
    }
    file_close(fd);
    return error ? fail("cannot read %s: %s", path, strerror(-error)) : 0;
}

static void unmap_file(struct span contents)
{
    if (contents.data)
        munmap((void *)contents.data, contents.size);
}

/* With its new line. Empty at the end. */
static struct span take_line(struct span *rest)
{
    const char *end = rest->size ? memchr(rest->data, '\n', rest->size) : NULL;
    struct span line = {rest->data, end ? (size_t)(end - rest->data) + 1 : rest->size};
    if (line.size)
        *rest = (struct span){rest->data + line.size, rest->size - line.size};
    return line;
}

static void compare(struct comparison *comparison, struct span first, struct span other,
                    enum version version, unsigned number)
{
    size_t first_change = 0;
    for (size_t line = 1; first.size || other.size; line++) {
        struct span expected = take_line(&first), found = take_line(&other);
        if (span_equal(expected, found))
            continue;
        first_change = first_change ? first_change : line;
        VECTOR_REACH(comparison->lines, line);
        struct line_state *state = &comparison->lines.items[line - 1];
        state->unsteady |= version == ORIGINAL;
        if (version == OPTIMIZED && !state->differs_in)
            state->differs_in = number;
        /* Once the original adds or drops a line, the numbers of the rest mean nothing. */
        if (version == ORIGINAL && !(expected.size && found.size) &&
            (!comparison->diverges_at || first_change < comparison->diverges_at))
            comparison->diverges_at = first_change;
    }
}

const char *timed_run(struct work *work, enum version version, unsigned number)
{
    return pool_adopt(work->pool,
                      format("%s-%u", version == ORIGINAL ? "original" : "optimized", number));
}

int outputs_compare(struct work *work, struct comparison comparisons[STREAMS], enum version version,
                    unsigned number)
{
    int result = 0;
    for (int stream = 0; stream < STREAMS && !result; stream++) {
        const char *path = work_stream(work, timed_run(work, version, number), stream);
        struct span first = {0}, other = {0};
        result = map_file(work_stream(work, "first", stream), &first) || map_file(path, &other);
        bool same = span_equal(first, other);
        if (!result && !same) {
            work_log(work, "Its %s is not that of the first run.", stream_names[stream]);
            compare(&comparisons[stream], first, other, version, number);
        }
        unmap_file(first);
        unmap_file(other);
        if (same)
            unlink(path);
    }
    return -result;
}

static void add_line(struct text *text, const char *path, size_t number)
{
    struct span contents, rest, line = {0};
    struct text shown = {0};
    map_file(path, &contents);
    for (rest = contents; number-- > 0;)
        line = take_line(&rest);
    bool exists = line.size > 0;
    line.size -= exists && line.data[line.size - 1] == '\n';
    line.size = line.size < 4 * (size_t)SHOWN_COLUMNS ? line.size : 4 * (size_t)SHOWN_COLUMNS;
    text_add_printable(&shown, line);
    line = text_fitting(span_of(text_string(&shown)), SHOWN_COLUMNS);
    text_printf(text, exists ? "'%.*s%s'" : "nothing", (int)line.size, line.data,
                line.size < shown.size ? "..." : "");
    text_free(&shown);
    unmap_file(contents);
}

static int refuse(struct work *work, int stream, size_t line, unsigned number)
{
    struct text text = {0};
    add_line(&text, work_stream(work, timed_run(work, OPTIMIZED, number), stream), line);
    text_add(&text, " for ");
    add_line(&text, work_stream(work, "first", stream), line);
    work_log(work, "Line %zu of %s.%s has %s.", line, timed_run(work, OPTIMIZED, number),
             stream_names[stream], text_string(&text));
    fail("the optimized program prints %s in line %zu of %s, so it was not kept (if that line may "
         "differ, as a time does, give --ignore-output; else " MISCOMPILED ")",
         text_string(&text), line, stream_names[stream]);
    text_free(&text);
    return -1;
}

int outputs_judge(struct work *work, const struct comparison comparisons[STREAMS],
                  struct text *text)
{
    size_t start = text->size;
    for (int stream = 0; stream < STREAMS; stream++) {
        const struct comparison *comparison = &comparisons[stream];
        size_t unsteady = 0;
        for (size_t line = 1; line <= comparison->lines.count && line != comparison->diverges_at;
             line++) {
            struct line_state state = comparison->lines.items[line - 1];
            if (state.differs_in && !state.unsteady)
                return refuse(work, stream, line, state.differs_in);
            unsteady += state.unsteady;
        }
        if (unsteady)
            text_printf(text, "%s%s line%s of %s", text->size > start ? ", " : ", but for ",
                        brief_count((int64_t)unsteady).text, unsteady > 1 ? "s" : "",
                        stream_names[stream]);
        if (comparison->diverges_at)
            text_printf(text, "%s%s from line %zu on", text->size > start ? ", " : ", but for ",
                        stream_names[stream], comparison->diverges_at);
    }
    if (text->size > start)
        text_add(text, ", where the original's own runs differ");
    return 0;
}
