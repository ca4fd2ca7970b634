/* The os agent: files, the heap, and the scheduler. It is a library of its own. */
#ifndef CALLTAP_AGENTS_OS_H
#define CALLTAP_AGENTS_OS_H

#include "preload/agent.h"

/* Loading the library is what asks for it. */
#define OS_CATEGORY (CATEGORY_OS | CATEGORY_ASKED)

/* Describes a kind of fact at its first use, and records one. */
void os_fact(struct function *fact, const struct agent *agent, const char *prototype,
             const struct call *call, const uint64_t *values);

/* Writes "/proc/BEFORE", a number, and `after`. snprintf would take too much of a small stack. */
void proc_path(char *path, const char *before, int number, const char *after);

/* ---- files.c ---- */

/* The blob with the path that a descriptor leads to, or 0 when it is not open. Keeps errno. */
uint32_t file_name(int fd);

/* For a descriptor that has just been opened or closed. */
void file_forget(int fd);

/* ---- io.c ---- */

extern const struct agent io_agent;

enum io_kind {
    IO_READ, /* the first four have the descriptor first */
    IO_WRITE,
    IO_OTHER,
    IO_CLOSE,
    IO_READ_MANY, /* messages, whose lengths are in the second argument */
    IO_WRITE_MANY,
    IO_SENDFILE,   /* to the first from the second */
    IO_COPY,       /* from the first to the third */
    IO_OPEN,       /* from here on they open: by a path that comes first, */
    IO_OPENAT,     /* or second, */
    IO_OPEN_OTHER, /* or by none */
    IO_FOPEN,      /* the last three return a stream */
    IO_TMPFILE,
    IO_OPENDIR,
};

/* The parameters that a row's own are followed by. */
#define IO_ERRNO ", out enum errno errno"
#define IO_TAIL_READ ", text from" IO_ERRNO
#define IO_TAIL_WRITE ", text to" IO_ERRNO
#define IO_TAIL_OTHER ", text file" IO_ERRNO
#define IO_TAIL_CLOSE IO_TAIL_OTHER
#define IO_TAIL_READ_MANY ", text from, out size bytes" IO_ERRNO
#define IO_TAIL_WRITE_MANY ", text to, out size bytes" IO_ERRNO
#define IO_TAIL_SENDFILE ", text from, text to" IO_ERRNO
#define IO_TAIL_COPY IO_TAIL_SENDFILE
#define IO_TAIL_OPEN IO_ERRNO
#define IO_TAIL_OPENAT IO_ERRNO
#define IO_TAIL_OPEN_OTHER IO_ERRNO
#define IO_TAIL_FOPEN IO_ERRNO
#define IO_TAIL_TMPFILE "out enum errno errno" /* it has no parameters */
#define IO_TAIL_OPENDIR IO_ERRNO

#define IO_IS_INT_int true
#define IO_IS_INT_long false
#define IO_IS_INT_ptr false

struct io_row {
    struct function *function;
    const char *name, *prototype;
    enum io_kind kind;
    unsigned count; /* of its own parameters */
    bool returns_int;
};

#define IO_ROW(function, kind, result, name, ...) \
    (&(struct io_row){function, #name, #result " " #name "(" #__VA_ARGS__ IO_TAIL_##kind ")", \
                      IO_##kind, IO_##kind == IO_TMPFILE ? 0 : COUNT_OF(__VA_ARGS__), \
                      IO_IS_INT_##result})

/* Makes the call and records it. `stream`, unless NULL, is passed instead of the descriptor. */
word io_trace(const struct io_row *row, struct origin origin, const word *arguments, void *real,
              void *stream);

/* ---- The parts' starts, from the constructor ---- */

void stdio_start(void);
void memory_start(void);

#endif
