/* The wait agent: libc's functions that block. preload/blocking.h says what is kept of them. */
#include "preload/blocking.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/select.h>

/* With more than this in a stream's buffer, the next line is taken to be there. */
#define USUAL_LINE 256

enum kind {
    SLEEP,      /* fails with -1 */
    SLEEP_LEFT, /* returns 0 unless it was cut short */
    POLL,
    SELECT,
    EPOLL,
    READ, /* these two have a descriptor first */
    WRITE,
    SIGNAL,
    CHILD,
    OTHER,
    CONTROL, /* blocks only to take a lock */
    LINE,    /* from here on they are stdio's, which reaches the kernel past any wrapper */
    GET,     /* these two move the product of their second and third arguments */
    PUT,
    FLUSH,
};

/* How a function's calls are passed on. Zeroed, that is not known yet. */
struct route {
    void *next;
    bool timed;
};

RUNS_AT_START static void start(const struct settings *settings);

static struct agent agent AT_START = {
    .name = WAIT_API, .category = CATEGORY_THREADS, .chosen_by = AGENT_BIT(wait), .start = start};

/* A forked child inherits its parent's choice, which a sandbox may have changed. */
static void start(const struct settings *settings)
{
    static bool started AT_START;
    if (!started && agent_is_chosen(&agent, settings))
        calltap_wait_agent = &agent;
    started = true;
    calltap_wait_begin();
}

__attribute__((constructor)) static void load(void)
{
    calltap_register(&agent);
}

/*
 * The os agent records the waits of the calls that it wraps, and those of stdio. A library may have
 * its own function of such a name as `getline`, whose arguments must not be taken for pointers.
 */
__attribute__((noinline)) static void find_route(struct route *route, const char *name,
                                                 enum kind kind)
{
    void *of_os = calltap_os_wrapper(name);
    void *next = of_os ? of_os : calltap_find_next(&agent, name, false);
    bool reads_arguments = kind >= LINE || kind == POLL || kind == SELECT;
    route->timed = !of_os && !(kind >= LINE && calltap_os_wrapper("fopen")) &&
                   (!reads_arguments || calltap_is_in_libc(next));
    __atomic_store_n(&route->next, next, __ATOMIC_RELEASE);
}

/* ---- What a call turns out to have waited for ---- */

struct cause {
    enum blocking kind;
    int fd; /* or -1 */
};

static struct cause polled(const struct pollfd *fds, word count)
{
    for (const struct pollfd *at = fds; at < fds + count; at++)
        if (at->revents)
            return (struct cause){at->events & POLLIN && at->revents != POLLOUT ? BLOCKED_READING
                                                                                : BLOCKED_WRITING,
                                  at->fd};
    return (struct cause){BLOCKED_OTHER, -1};
}

/* A set may be larger than an fd_set, or smaller. */
static int first_of(const unsigned long *set, int count)
{
    const int bits = 8 * sizeof *set;
    for (int fd = 0; set && fd < count; fd++)
        if (set[fd / bits] >> fd % bits & 1)
            return fd;
    return -1;
}

static struct cause selected(const word *arguments)
{
    int fd = first_of((const unsigned long *)arguments[1], (int)arguments[0]);
    if (fd >= 0)
        return (struct cause){BLOCKED_READING, fd};
    fd = first_of((const unsigned long *)arguments[2], (int)arguments[0]);
    return (struct cause){fd >= 0 ? BLOCKED_WRITING : BLOCKED_OTHER, fd};
}

/* `subject` is a descriptor or a stream, for the kinds that have one. */
static struct cause cause_of(enum kind kind, const word *arguments, word subject, word returned)
{
    int result = (int)returned;
    if ((kind < LINE && result == -1 && errno == EINTR) || (kind == SLEEP_LEFT && result))
        return (struct cause){BLOCKED_ON_SIGNAL, -1};
    if (kind <= SLEEP_LEFT || (kind <= EPOLL && result == 0))
        return (struct cause){BLOCKED_SLEEPING, -1};
    if (kind <= EPOLL && result < 0)
        return (struct cause){BLOCKED_OTHER, -1};
    int fd = kind < LINE ? (int)subject : subject ? ((const FILE *)subject)->_fileno : -1;
    switch (kind) {
    case POLL:
        return polled((const struct pollfd *)arguments[0], arguments[1]);
    case SELECT:
        return selected(arguments);
    case EPOLL:
        return (struct cause){BLOCKED_READING, -1};
    case READ:
    case LINE:
    case GET:
        return (struct cause){BLOCKED_READING, fd};
    case WRITE:
    case PUT:
    case FLUSH:
        return (struct cause){BLOCKED_WRITING, fd};
    case SIGNAL:
        return (struct cause){result == -1 ? BLOCKED_SLEEPING : BLOCKED_ON_SIGNAL, -1};
    default:
        return (struct cause){kind == CHILD ? BLOCKED_ON_CHILD : BLOCKED_OTHER, -1};
    }
}

/* ---- Calls ---- */

struct row {
    const char *name;
    enum kind kind;
    unsigned subject; /* the position of its descriptor or stream */
};

__attribute__((noinline)) static void record(struct row row, const struct stopwatch *watch,
                                             struct origin origin, const word *arguments,
                                             word returned)
{
    struct cause cause = cause_of(row.kind, arguments, arguments[row.subject], returned);
    calltap_blocked(watch, origin, row.name, cause.kind, calltap_pipe_of(cause.fd));
}

__attribute__((noinline)) static word timed(WORDS(6, word), void *next, const char *name,
                                            enum kind kind, unsigned subject, struct origin origin)
{
    ARGUMENTS(6);
    struct stopwatch watch = stopwatch_start();
    word returned = invoke(next, arguments, 6);
    if (stopwatch_counts(&watch, origin, kind <= SLEEP_LEFT))
        record((struct row){name, kind, subject}, &watch, origin, arguments, returned);
    return returned;
}

/* The stream is read with no lock, as a wrong answer only costs a fact or two clock readings. */
ALWAYS_INLINE bool may_block(enum kind kind, word second, word third, word subject)
{
    const FILE *stream = (const FILE *)subject;
    if (kind == CONTROL)
        return (int)second == F_SETLKW || (int)second == F_OFD_SETLKW;
    if (kind < LINE || kind == FLUSH || !stream)
        return true;
    if (kind == PUT)
        return second * third > (word)(stream->_IO_write_end - stream->_IO_write_ptr);
    return (kind == GET ? second * third : USUAL_LINE) >
           (word)(stream->_IO_read_end - stream->_IO_read_ptr);
}

/* Each takes six words, and passes on what its function has. libc is never unloaded. */
#define STREAM(kind, name, subject) \
    WRAPPER(wrap_##name, #name, 6) \
    { \
        static struct route route; \
        if (!LIKELY(__atomic_load_n(&route.next, __ATOMIC_ACQUIRE))) \
            find_route(&route, #name, kind); \
        if (!route.timed || !calltap_wait_agent || !may_block(kind, a1, a2, a##subject)) \
            return ((__typeof__(&wrap_##name))route.next)(WORDS(6, )); \
        return timed(WORDS(6, ), route.next, #name, kind, subject, ORIGIN); \
    }
#define FUNCTION(kind, name) STREAM(kind, name, 0)

#include "agents/wait/functions.def"

/* A sandbox may forbid the system calls that recording makes. The runtime watches `syscall`. */
WRAPPER(wrap_prctl, "prctl", 5)
{
    static void *next AT_START;
    if (!next)
        next = calltap_find_next(&agent, "prctl", false);
    if ((int)a0 == PR_SET_SECCOMP)
        calltap_wait_agent = NULL;
    return ((__typeof__(&wrap_prctl))next)(WORDS(5, ));
}
