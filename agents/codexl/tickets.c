/*
 * Getting a process's files written, however it ends. It leaves a ticket in a temporary directory,
 * and starts a `calltap codexl` that waits for its end. At an orderly exit it runs another and
 * waits for that, so the files are there when the program returns. Whichever comes first takes the
 * ticket.
 */
#include "agents/codexl/codexl.h"
#include "common/clock.h"
#include "common/files.h"
#include "common/span.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define STACK_SIZE ((size_t)65536)

static char directory[PATH_MAX - NAME_MAX];
static pid_t holder;
static char *words[7], *variables[3];

const char *tickets_open(void)
{
    static char run[PATH_MAX];
    const char *temporary = secure_getenv("TMPDIR");
    snprintf(directory, sizeof directory, "%s/" CODEXL_TICKETS "XXXXXX",
             temporary && *temporary == '/' ? temporary : "/tmp");
    if (!mkdtemp(directory))
        return NULL;
    snprintf(run, sizeof run, "%s/run", directory);
    return run;
}

static void touch(const char *path)
{
    file_close(file_open_private(path, O_WRONLY | O_CREAT));
}

void tickets_want(const char *suffix)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", directory, suffix);
    touch(path);
}

struct launch {
    char *stacks;
    bool detached;
};

/* These two share the program's memory, and so make raw system calls only. */
static int execute(void *argument)
{
    const struct launch *launch = argument;
    syscall(SYS_setsid);
    syscall(SYS_close_range, 3, ~0U, 0);
    int null = file_open("/dev/null", O_RDWR);
    for (int fd = 0; fd <= (launch->detached ? STDERR_FILENO : STDOUT_FILENO); fd++)
        if (syscall(SYS_dup3, null, fd, 0) < 0)
            syscall(SYS_fcntl, fd, F_SETFD, 0);
    syscall(SYS_execve, words[0], words, variables);
    return EXIT_FAILURE;
}

static int start_writer(void *argument)
{
    const struct launch *launch = argument;
    int writer =
        clone(execute, launch->stacks + STACK_SIZE, CLONE_VM | CLONE_VFORK | SIGCHLD, argument);
    if (writer > 0 && !launch->detached)
        syscall(SYS_wait4, writer, NULL, 0, NULL);
    return EXIT_SUCCESS;
}

/* Through a child that sends no signal as it ends, so the program's own `wait` never sees one. */
static void run_writer(bool detached)
{
    struct launch launch = {file_map(-1, 0, 2 * STACK_SIZE), detached};
    uint64_t all = ~0ULL, before;
    if (!launch.stacks)
        return;
    words[5] = detached ? "--after-end" : NULL;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
    int child =
        clone(start_writer, launch.stacks + 2 * STACK_SIZE, CLONE_VM | CLONE_VFORK, &launch);
    if (child > 0)
        syscall(SYS_wait4, child, NULL, __WALL, NULL);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof before);
    file_unmap(launch.stacks, 2 * STACK_SIZE);
}

static void at_exit(int status, void *unused)
{
    (void)status, (void)unused;
    if (holder == getpid())
        run_writer(false);
}

static void keep_variables(void)
{
    size_t count = 0;
    for (char **variable = environ; variable && *variable && count < 2; variable++)
        if (span_matches_any(span_of(*variable), "HOME=*,TMPDIR=*"))
            variables[count++] = strdup(*variable);
}

void ticket_issue(const char *calltap, const char *run)
{
    static char ticket[PATH_MAX];
    if (holder == getpid())
        return;
    if (!holder) {
        words[0] = strdup(calltap);
        words[1] = "codexl";
        words[2] = (char *)run;
        words[3] = "--ticket";
        words[4] = ticket;
        keep_variables();
        on_exit(at_exit, NULL);
    }
    holder = getpid();
    snprintf(ticket, sizeof ticket, "%s/%d-%llu", directory, holder,
             (unsigned long long)clock_ns(CLOCK_REALTIME));
    touch(ticket);
    run_writer(true);
}
