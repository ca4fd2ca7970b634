/* How children ended, which only their parents can tell when a signal killed them. */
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

EXPORT pid_t wait4(pid_t pid, int *stat_loc, int options, struct rusage *usage)
{
    int unwanted, *status = stat_loc ? stat_loc : &unwanted;
    pid_t child = NEXT(wait4)(pid, status, options, usage);
    if (child > 0)
        write_reaped(child, *status);
    return child;
}

EXPORT pid_t waitpid(pid_t pid, int *stat_loc, int options)
{
    int unwanted, *status = stat_loc ? stat_loc : &unwanted;
    pid_t child = NEXT(waitpid)(pid, status, options);
    if (child > 0)
        write_reaped(child, *status);
    return child;
}

EXPORT pid_t wait3(int *stat_loc, int options, struct rusage *usage)
{
    return wait4(-1, stat_loc, options, usage);
}

EXPORT pid_t wait(int *stat_loc)
{
    return waitpid(-1, stat_loc, 0);
}

EXPORT int waitid(idtype_t idtype, id_t id, siginfo_t *infop, int options)
{
    siginfo_t unwanted, *info = infop ? infop : &unwanted;
    int result = NEXT(waitid)(idtype, id, info, options);
    if (result == 0 && info->si_code == CLD_EXITED)
        write_reaped(info->si_pid, W_EXITCODE(info->si_status, 0));
    else if (result == 0 && (info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED))
        write_reaped(info->si_pid, W_EXITCODE(0, info->si_status));
    return result;
}
