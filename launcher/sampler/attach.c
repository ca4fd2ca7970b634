#include "launcher/sampler/attach.h"

#include "common/clock.h"
#include "common/files.h"
#include "common/system.h"
#include "launcher/sampler/procfs.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#define WAKE_EVERY_MS 50

static int check_target(const struct arguments *arguments, pid_t pid)
{
    struct text status = procfs_read(pid, "status");
    long process = strtol(procfs_field(&status, "Tgid"), NULL, 10);
    text_free(&status);
    if (arguments->operand_count > 0)
        return fail(
            "--pid samples a process that is running, so it takes no program (leave out '%s')",
            arguments->operands[0]);
    if (!process)
        return fail("cannot sample pid %d: there is no such process (for one in a container, give "
                    "the pid that `ps` shows here)",
                    pid);
    if (process != pid)
        return fail("cannot sample pid %d: it is a thread (give its process, --pid %ld)", pid,
                    process);
    if (pid == getpid())
        return fail("cannot sample pid %d: it is calltap itself", pid);
    return procfs_may_inspect(pid) ? 0
                                   : fail("cannot sample pid %d: it is not yours to inspect (run "
                                          "as its user, or as root)",
                                          pid);
}

char **attach_command(struct arguments *arguments, pid_t pid)
{
    VECTOR(char *) words = {0};
    if (check_target(arguments, pid))
        return NULL;
    struct text line = procfs_read(pid, "cmdline");
    size_t size = line.size;
    char *all = pool_adopt(&arguments->pool, text_take(&line));
    for (size_t at = 0; at == 0 || at < size; at += strlen(all + at) + 1)
        *PUSH(words) = all + at;
    *PUSH(words) = NULL;
    return pool_adopt(&arguments->pool, words.items);
}

static bool is_alive(pid_t pid)
{
    struct text status = procfs_read(pid, "status");
    bool alive = status.size > 0 && (!strstr(text_string(&status), "\nState:\tZ") ||
                                     strtol(procfs_field(&status, "Threads"), NULL, 10) > 1);
    text_free(&status);
    return alive;
}

/* Where the kernel or a container has no pidfd to give, `process` is -1. */
static void wait_for_end(const struct supervision *supervision, pid_t pid, int process, int signals)
{
    struct pollfd ends[] = {{process, POLLIN, 0}, {signals, POLLIN, 0}};
    struct signalfd_siginfo taken;
    do
        *supervision->watched_ns = clock_ns(CLOCK_REALTIME);
    while ((!supervision->deadline_ns || *supervision->watched_ns < supervision->deadline_ns) &&
           poll(ends, LENGTH(ends), WAKE_EVERY_MS) <= 0 && (process >= 0 || is_alive(pid)));
    /* The signal that ended the sampling must not also end its report. */
    while (read(signals, &taken, sizeof taken) > 0)
        continue;
}

sigset_t ending_signals(void)
{
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGINT);
    sigaddset(&ending, SIGTERM);
    sigaddset(&ending, SIGHUP);
    return ending;
}

int attach(struct supervision *supervision, pid_t pid, struct sampler *const *sampler)
{
    sigset_t ending = ending_signals(), mask;
    int process = (int)syscall(SYS_pidfd_open, pid, 0);
    supervision->status = STILL_RUNNING;
    if (process < 0 && errno == ESRCH)
        return fail("cannot sample pid %d: %s", pid, strerror(errno));
    sigprocmask(SIG_BLOCK, &ending, &mask);
    int signals = signalfd(-1, &ending, SFD_CLOEXEC | SFD_NONBLOCK);
    supervision->started(supervision->context, pid);
    bool watched = sampler_works(*sampler);
    if (watched && !supervision->quiet)
        say("sampling pid %d%s", pid, supervision->deadline_ns ? "" : " until it ends, or Ctrl-C");
    if (watched)
        wait_for_end(supervision, pid, process, signals);
    file_close(signals);
    file_close(process);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    return watched ? 0 : -1;
}
