/* How children ended, which only their parents can tell after a signal; and the waits for them. */
#include "preload/blocking.h"
#include "preload/runtime.h"

#include <sys/resource.h>
#include <sys/wait.h>

struct ending {
    pid_t child;
    int status;
};

static void write_in_section(void *context)
{
    const struct ending *ending = context;
    uint8_t memory[256];
    struct entry entry;
    struct journal_subject subject = journal_self();
    subject.pid = (uint64_t)ending->child;
    journal_begin(&entry, memory, sizeof memory, JOURNAL_REAPED, &subject);
    entry_number(&entry, (uint64_t)ending->status);
    journal_write(&entry);
}

static void write_reaped(pid_t child, int status)
{
    if (child > 0 && (WIFEXITED(status) || WIFSIGNALED(status)) && process_start())
        calltap_section(write_in_section, &(struct ending){child, status});
}

/* `child` is what the call found, or -1 where it failed. */
static void after_wait(struct stopwatch *watch, struct origin origin, const char *function,
                       pid_t child, int status)
{
    write_reaped(child, status);
    if (child != 0 && stopwatch_counts(watch, origin, false))
        calltap_blocked(watch, origin, function,
                        child < 0 && errno == EINTR ? BLOCKED_ON_SIGNAL : BLOCKED_ON_CHILD,
                        child < 0 ? 0 : (uint64_t)child);
}

/* `usage` points to the argument of that name, for the functions that have one. */
static pid_t wait_for(struct origin origin, const char *function, pid_t pid, int *given,
                      int options, struct rusage *const *usage)
{
    int unwanted, *status = given ? given : &unwanted;
    struct stopwatch watch = stopwatch_start();
    pid_t child =
        usage ? NEXT(wait4)(pid, status, options, *usage) : NEXT(waitpid)(pid, status, options);
    after_wait(&watch, origin, function, child, child > 0 ? *status : 0);
    return child;
}

EXPORT pid_t wait4(pid_t pid, int *stat_loc, int options, struct rusage *usage)
{
    return wait_for(ORIGIN, "wait4", pid, stat_loc, options, &usage);
}

EXPORT pid_t waitpid(pid_t pid, int *stat_loc, int options)
{
    return wait_for(ORIGIN, "waitpid", pid, stat_loc, options, NULL);
}

EXPORT pid_t wait3(int *stat_loc, int options, struct rusage *usage)
{
    return wait_for(ORIGIN, "wait3", -1, stat_loc, options, &usage);
}

EXPORT pid_t wait(int *stat_loc)
{
    return wait_for(ORIGIN, "wait", -1, stat_loc, 0, NULL);
}

static int status_of(const siginfo_t *info)
{
    if (info->si_code == CLD_EXITED)
        return W_EXITCODE(info->si_status, 0);
    return info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED
               ? W_EXITCODE(0, info->si_status)
               : W_STOPCODE(SIGSTOP);
}

EXPORT int waitid(idtype_t idtype, id_t id, siginfo_t *infop, int options)
{
    siginfo_t unwanted, *info = infop ? infop : &unwanted;
    struct stopwatch watch = stopwatch_start();
    int result = NEXT(waitid)(idtype, id, info, options);
    after_wait(&watch, ORIGIN, "waitid", result ? -1 : info->si_pid, result ? 0 : status_of(info));
    return result;
}
