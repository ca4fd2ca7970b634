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
    IO_SENDFILE, /* to the first from the second */
    IO_COPY,     /* from the first to the third */
    IO_OPEN,
    IO_FOPEN,
};

/* The parameters that a row's own are followed by. */
#define IO_TAIL_READ ", text from"
#define IO_TAIL_WRITE ", text to"
#define IO_TAIL_OTHER ", text file"
#define IO_TAIL_CLOSE IO_TAIL_OTHER
#define IO_TAIL_READ_MANY IO_TAIL_READ ", out size bytes"
#define IO_TAIL_WRITE_MANY IO_TAIL_WRITE ", out size bytes"
#define IO_TAIL_SENDFILE IO_TAIL_READ IO_TAIL_WRITE
#define IO_TAIL_COPY IO_TAIL_SENDFILE
#define IO_TAIL_OPEN ""
#define IO_TAIL_FOPEN ""

#define IO_IS_INT_int true
#define IO_IS_INT_long false
#define IO_IS_INT_ptr false

struct io_row {
    struct function *function;
    const char *prototype;
    enum io_kind kind;
    unsigned count; /* of its own parameters */
    bool returns_int;
};

#define IO_ROW(function, kind, result, name, ...) \
    (&(struct io_row){function, \
                      #result " " #name "(" #__VA_ARGS__ IO_TAIL_##kind ", out enum errno errno)", \
                      IO_##kind, COUNT_OF(__VA_ARGS__), IO_IS_INT_##result})

/* Makes the call and records it. `stream`, unless NULL, is passed in place of the descriptor. */
word io_trace(const struct io_row *row, struct origin origin, const word *arguments, void *real,
              void *stream);

/* ---- The parts' starts, from the constructor ---- */

void stdio_start(void);
void memory_start(void);

#endif
