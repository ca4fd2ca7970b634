#include "support/messages.h"

#include "common/clock.h"
#include "common/files.h"

#include <ctype.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#define PROGRESS_AFTER_NS 1000000000
#define PROGRESS_EVERY_NS 100000000
#define MAX_SUGGESTED 95

static FILE *log_file;
static bool log_timestamps;

static struct {
    pthread_mutex_t lock;
    const char *what; /* NULL when there is nothing to show, or nowhere to show it */
    uint64_t next_ns;
    char share[8];
    bool shown;
} progress = {.lock = PTHREAD_MUTEX_INITIALIZER};

static char *PRINTF(1, 0) printable_line(const char *pattern, va_list arguments)
{
    struct text raw = {0}, line = {0};
    text_vprintf(&raw, pattern, arguments);
    text_add_printable(&line, (struct span){raw.data, raw.size});
    text_free(&raw);
    return text_take(&line);
}

static void clear_progress(void)
{
    if (progress.shown)
        fputs("\r\033[K", stderr);
    progress.shown = false;
}

static void PRINTF(1, 0) say_list(const char *pattern, va_list arguments)
{
    char *line OWNED = printable_line(pattern, arguments);
    pthread_mutex_lock(&progress.lock);
    clear_progress();
    fprintf(stderr, "calltap: %s\n", line);
    pthread_mutex_unlock(&progress.lock);
    log_line("%s", line);
}

void say(const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    say_list(pattern, arguments);
    va_end(arguments);
}

int fail(const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    say_list(pattern, arguments);
    va_end(arguments);
    return -1;
}

/* Letters added, dropped, changed or swapped. */
static size_t edit_distance(struct span a, struct span b)
{
    static _Thread_local uint8_t table[MAX_SUGGESTED + 1][MAX_SUGGESTED + 1];
    for (size_t i = 0; i <= a.size; i++) {
        for (size_t j = 0; j <= b.size; j++) {
            size_t best = i > j ? i : j;
            if (i > 0 && j > 0) {
                bool same = tolower((uint8_t)a.data[i - 1]) == tolower((uint8_t)b.data[j - 1]);
                bool swapped = i > 1 && j > 1 && a.data[i - 1] == b.data[j - 2] &&
                               a.data[i - 2] == b.data[j - 1];
                size_t ways[] = {table[i - 1][j] + 1U, table[i][j - 1] + 1U,
                                 table[i - 1][j - 1] + (size_t)!same,
                                 swapped ? table[i - 2][j - 2] + 1U : best};
                for (size_t way = 0; way < LENGTH(ways); way++)
                    best = ways[way] < best ? ways[way] : best;
            }
            table[i][j] = (uint8_t)best;
        }
    }
    return table[a.size][b.size];
}

void suggestion_consider(struct suggestion *suggestion, const char *name)
{
    struct span typed = suggestion->typed, candidate = span_of(name);
    if (typed.size > MAX_SUGGESTED || candidate.size > MAX_SUGGESTED)
        return;
    size_t distance = edit_distance(typed, candidate);
    if (typed.size >= 3 && distance > 1 && strncasecmp(name, typed.data, typed.size) == 0)
        distance = 2;
    if (distance <= 1 + typed.size / 3 && (!*suggestion->best || distance < suggestion->distance)) {
        memcpy(suggestion->best, name, candidate.size + 1);
        suggestion->distance = distance;
    }
}

const char *suggestion_text(const struct suggestion *suggestion, const char *prefix,
                            const char *otherwise)
{
    static char text[sizeof suggestion->best + 32];
    snprintf(text, sizeof text, "did you mean %s%s?", prefix, suggestion->best);
    return *suggestion->best ? text : otherwise;
}

int log_open(const char *path, bool timestamps)
{
    int fd = file_open_private(path, O_WRONLY | O_APPEND | O_CREAT);
    if (fd < 0)
        return fd;
    log_file = must(fdopen(fd, "a"));
    log_timestamps = timestamps;
    setlinebuf(log_file);
    return 0;
}

void log_line(const char *pattern, ...)
{
    char stamp[48] = "";
    if (!log_file)
        return;
    va_list arguments;
    va_start(arguments, pattern);
    char *line OWNED = printable_line(pattern, arguments);
    va_end(arguments);
    if (log_timestamps) {
        uint64_t now = clock_ns(CLOCK_REALTIME);
        struct tm local;
        size_t size = strftime(stamp, sizeof stamp, "%F %T",
                               localtime_r(&(time_t){(time_t)(now / 1000000000)}, &local));
        snprintf(stamp + size, sizeof stamp - size, ".%06u ", (unsigned)(now / 1000 % 1000000));
    }
    fprintf(log_file, "%s%s\n", stamp, line);
}

void progress_begin(const char *what)
{
    progress.what = isatty(STDERR_FILENO) ? what : NULL;
    progress.share[0] = '\0';
    progress.next_ns = clock_ns(CLOCK_MONOTONIC) + PROGRESS_AFTER_NS;
}

void progress_step(const char *what)
{
    log_line("%s", what);
    progress.share[0] = '\0';
    if (progress.what)
        progress.what = what;
}

void progress_update(uint64_t done, uint64_t total)
{
    if (!progress.what)
        return;
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    pthread_mutex_lock(&progress.lock);
    if (now >= progress.next_ns) {
        if (total > 0)
            snprintf(progress.share, sizeof progress.share, " %u%%", (uint8_t)(100 * done / total));
        fprintf(stderr, "\r\033[Kcalltap: %s%s", progress.what, progress.share);
        progress.next_ns = now + PROGRESS_EVERY_NS;
        progress.shown = true;
    }
    pthread_mutex_unlock(&progress.lock);
}

void progress_end(void)
{
    clear_progress();
    progress.what = NULL;
}
