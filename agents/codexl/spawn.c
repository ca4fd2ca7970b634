/* Running `calltap` from inside the program, without the program's noticing. */
#include "agents/codexl/codexl.h"
#include "common/files.h"
#include "common/system.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define STACK_SIZE ((size_t)65536)

struct launch {
    char *const *words, *const *variables;
    char *stacks;
    bool detached;
};

/* These two share the program's memory, and so make raw system calls only. */
static int execute(void *argument)
{
    const struct launch *launch = argument;
    syscall(SYS_setsid);
    close_from(STDERR_FILENO + 1);
    int null = file_open("/dev/null", O_RDWR);
    for (int fd = 0; fd <= (launch->detached ? STDERR_FILENO : STDOUT_FILENO); fd++)
        if (syscall(SYS_dup3, null, fd, 0) < 0)
            syscall(SYS_fcntl, fd, F_SETFD, 0);
    syscall(SYS_execve, launch->words[0], launch->words, launch->variables);
    return EXIT_FAILURE;
}

static int start_command(void *argument)
{
    const struct launch *launch = argument;
    int command =
        clone(execute, launch->stacks + STACK_SIZE, CLONE_VM | CLONE_VFORK | SIGCHLD, argument);
    if (command > 0 && !launch->detached)
        syscall(SYS_wait4, command, NULL, 0, NULL);
    return EXIT_SUCCESS;
}

/* Through a child that sends no signal as it ends, so the program's own `wait` never sees one. */
void spawn_unseen(char *const *words, char *const *variables, bool detached)
{
    struct launch launch = {words, variables, file_map(-1, 0, 2 * STACK_SIZE), detached};
    uint64_t all = ~0ULL, before;
    if (!launch.stacks)
        return;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
    int child =
        clone(start_command, launch.stacks + 2 * STACK_SIZE, CLONE_VM | CLONE_VFORK, &launch);
    if (child > 0)
        syscall(SYS_wait4, child, NULL, __WALL, NULL);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof before);
    file_unmap(launch.stacks, 2 * STACK_SIZE);
}
