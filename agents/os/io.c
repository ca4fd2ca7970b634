/* The calls that open, read and write files, pipes and sockets. */
#include "agents/os/os.h"
#include "common/pages.h"
#include "preload/blocking.h"

#include <dirent.h>
#include <stdio.h>
#include <sys/socket.h>

const struct agent io_agent = {.name = "io", .category = OS_CATEGORY};

static bool opens(enum io_kind kind)
{
    return kind >= IO_OPEN;
}

/*
 * Its texts are stored here, and not by the runtime: a file's name has its id already, and a path
 * may be a bad pointer. Threads that get here together write the same values.
 */
static void describe(const struct io_row *row)
{
    struct function described = {0}, *function = row->function;
    calltap_describe(&described, &io_agent, row->prototype);
    function->agent = described.agent;
    function->category = described.category;
    function->never_hidden = true;
    function->count = described.count;
    function->wide_outs = described.wide_outs;
    function->error_outs = function->narrow_outs = described.narrow_outs;
    __atomic_store_n(&function->prototype, row->prototype, __ATOMIC_RELEASE);
}

static uint64_t text_at(word address)
{
    if (!address)
        return 0;
    return page_is_readable(address) ? calltap_text((const char *)address)
                                     : address ^ UNREADABLE_TEXT;
}

static void name_files(const struct io_row *row, word *shown)
{
    word *names = shown + row->count;
    if (row->kind == IO_FOPEN)
        shown[1] = text_at(shown[1]);
    if (row->kind == IO_OPEN || row->kind == IO_FOPEN || row->kind == IO_OPENDIR)
        shown[0] = text_at(shown[0]);
    else if (row->kind == IO_OPENAT)
        shown[1] = text_at(shown[1]);
    else if (!opens(row->kind))
        names[0] = file_name((int)shown[row->kind == IO_SENDFILE]);
    if (row->kind == IO_SENDFILE || row->kind == IO_COPY)
        names[1] = file_name((int)shown[row->kind == IO_COPY ? 2 : 0]);
}

static uint64_t bytes_of_messages(const struct mmsghdr *messages, int64_t count)
{
    uint64_t bytes = 0;
    for (int64_t i = 0; i < count; i++)
        bytes += messages[i].msg_len;
    return bytes;
}

static int descriptor_of(enum io_kind kind, word opened)
{
    if (kind == IO_OPENDIR)
        return dirfd((DIR *)opened);
    return kind >= IO_FOPEN ? fileno((FILE *)opened) : (int)opened;
}

/* Only the descriptor tells which file a path has led to. */
static void record_opened(const struct call *call, int fd)
{
    static struct function fact;
    file_forget(fd);
    if (call->mode == CALL_RECORDED)
        os_fact(&fact, &io_agent, "void opened(text file)", call, (uint64_t[]){file_name(fd)});
}

/* The wait agent leaves these calls to this one. */
__attribute__((noinline)) static void record_wait(const struct io_row *row, const struct call *call,
                                                  int fd, bool failed)
{
    struct stopwatch watch = {call->start, call->end, calltap_recorder.uses_tsc};
    enum blocking kind = failed && errno == EINTR                            ? BLOCKED_ON_SIGNAL
                         : row->kind == IO_READ || row->kind == IO_COPY      ? BLOCKED_READING
                         : row->kind == IO_WRITE || row->kind == IO_SENDFILE ? BLOCKED_WRITING
                                                                             : BLOCKED_OTHER;
    if (calltap_wait_counts(&watch, call->origin, false))
        calltap_blocked(&watch, call->origin, row->name, kind,
                        kind == BLOCKED_READING || kind == BLOCKED_WRITING ? calltap_pipe_of(fd)
                                                                           : 0);
}

/* Inside the runtime, and in a child of vfork, which would record as its parent. */
static bool is_unwatched(void)
{
    return calltap_thread.guard == GUARD_RUNTIME || !calltap_is_own_process() ||
           !calltap_is_recording();
}

word io_trace(const struct io_row *row, struct origin origin, const word *arguments, void *real,
              void *stream)
{
    struct call call = {0};
    word shown[RECORD_MAX_VALUES] = {0}, given[MAX_ARGUMENTS] = {0};
    uint64_t values[RECORD_MAX_VALUES], bytes;
    memcpy(shown, arguments, row->count * sizeof *shown);
    /* The mode of a new file comes after the parameters of open. */
    memcpy(given, arguments, (row->count + opens(row->kind)) * sizeof *given);
    given[0] = stream ? (word)stream : given[0];
    if (!is_unwatched()) {
        if (!__atomic_load_n(&row->function->prototype, __ATOMIC_ACQUIRE))
            describe(row);
        calltap_find_caller(&origin);
        name_files(row, shown);
        calltap_enter(&call, row->function, origin, shown, values);
    }
    word returned = invoke(real, given, row->count);
    int64_t result = row->returns_int ? (int)returned : (int64_t)returned;
    /* stdio's own write returns 0 when it fails. */
    bool failed = row->kind >= IO_FOPEN || (stream && row->kind == IO_WRITE && arguments[2])
                      ? !result
                      : result < 0;
    if (row->kind == IO_READ_MANY || row->kind == IO_WRITE_MANY) {
        bytes = bytes_of_messages((const struct mmsghdr *)arguments[1], result);
        shown[row->count + 1] = (word)&bytes;
    }
    if (failed && call.mode == CALL_RECORDED)
        shown[row->function->count - 1] = (word)&errno;
    calltap_leave(&call, shown, values, (uint64_t)result, failed ? RECORD_FAILED : 0);
    if (call.mode == CALL_RECORDED && !opens(row->kind))
        record_wait(row, &call, (int)arguments[0], failed);
    if (failed && call.mode == CALL_RECORDED)
        calltap_name_errno(errno);
    if (row->kind == IO_CLOSE)
        file_forget((int)arguments[0]);
    else if (opens(row->kind) && !failed)
        record_opened(&call, descriptor_of(row->kind, returned));
    return returned;
}

/* libc is never unloaded. Every wrapper takes seven words, and passes on what its function has. */
#define FUNCTION(kind, result, name, ...) \
    WRAPPER(wrap_##name, #name, 7) \
    { \
        static struct function function; \
        static void *real; \
        if (!real) \
            real = calltap_find_next(&io_agent, #name, false); \
        return io_trace(IO_ROW(&function, kind, result, name, __VA_ARGS__), ORIGIN, \
                        (word[]){WORDS(7, )}, real, NULL); \
    }

#include "agents/os/io.def"
