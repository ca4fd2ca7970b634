/*
 * spawns WAY PROGRAM ARGUMENT...: clears its environment, and starts the program in one of the
 * rarer ways. It prints how that ended.
 */
#include "check.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pty.h>
#include <sched.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <wordexp.h>

#include <linux/sched.h>

#define STACK_SIZE (256 << 10)

static char *const nothing[] = {NULL};
static char stack[STACK_SIZE] __attribute__((aligned(16)));

static void say_status(pid_t child)
{
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    printf("status %d\n", status);
}

static int replace(void *words)
{
    execve(*(char **)words, words, nothing);
    _exit(98);
}

static void by_execve_number(char **words)
{
    CHECK(syscall(SYS_execve, 1, 1, 1) == -1 && errno == EFAULT);
    CHECK(syscall(SYS_execve, "/no/such/program", words, NULL) == -1 && errno == ENOENT);
    syscall(SYS_execve, words[0], words, nothing);
}

static void by_execveat_number(char **words)
{
    syscall(SYS_execveat, open(words[0], O_RDONLY), "", words, nothing, AT_EMPTY_PATH);
}

static void by_clone(char **words)
{
    say_status(clone(replace, stack + STACK_SIZE, SIGCHLD, words));
}

static void by_clone_as_vfork(char **words)
{
    say_status(clone(replace, stack + STACK_SIZE, CLONE_VM | CLONE_VFORK | SIGCHLD, words));
}

static void by_clone_with_shared_memory(char **words)
{
    say_status(clone(replace, stack + STACK_SIZE, CLONE_VM | SIGCHLD, words));
}

static void by_clone3(char **words)
{
    struct clone_args arguments = {.exit_signal = SIGCHLD};
    long child = syscall(SYS_clone3, &arguments, sizeof arguments);
    /* Containers often forbid it. */
    if (child < 0)
        child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0)
        replace(words);
    say_status((pid_t)child);
}

static void by_daemon(char **words)
{
    CHECK(daemon(1, 1) == 0);
    replace(words);
}

static void by_forkpty(char **words)
{
    int terminal, output = dup(STDOUT_FILENO);
    pid_t child = forkpty(&terminal, NULL, NULL, NULL);
    if (child == 0 && dup2(output, STDOUT_FILENO) >= 0)
        replace(words);
    say_status(child);
}

static void by_vfork(char **words)
{
    pid_t child = vfork();
    if (child == 0) {
        execve(words[0], words, nothing);
        _exit(97);
    }
    say_status(child);
}

static void by_spawn(char **words)
{
    pid_t child;
    CHECK(posix_spawn(&child, words[0], NULL, NULL, words, nothing) == 0);
    say_status(child);
}

static void by_spawn_into_a_namespace(char **words)
{
    CHECK(unshare(CLONE_NEWPID) == 0);
    by_spawn(words);
}

static void by_libcs_handle(char **words)
{
    __typeof__(execve) *found = dlsym(dlopen("libc.so.6", RTLD_NOW), "execve");
    found(words[0], words, nothing);
}

static void by_system(char **words)
{
    printf("status %d\n", system(words[0]));
}

static void by_wordexp(char **words)
{
    wordexp_t expanded;
    CHECK(wordexp(words[0], &expanded, 0) == 0);
    puts(expanded.we_wordv[0]);
}

/* FUNCTION PROGRAM ARGUMENT... */
static void by_pidfd(char **words)
{
    __typeof__(posix_spawn) *spawn = dlsym(RTLD_DEFAULT, words[0]);
    siginfo_t ending;
    int fd;
    if (!spawn) {
        puts("libc has none");
        return;
    }
    int error = spawn(&fd, words[1], NULL, NULL, words + 1, nothing);
    CHECK(error || waitid(P_PIDFD, (id_t)fd, &ending, WEXITED) == 0);
    printf("%s %d\n", error ? "error" : "status", error ? error : ending.si_status);
}

int main(int argc, char **argv)
{
    (void)argc;
    if (!getenv("KEEP_ENVIRONMENT"))
        clearenv();
    return run_scenario((const struct scenario[]){SCENARIO(by_execve_number),
                                                  SCENARIO(by_execveat_number),
                                                  SCENARIO(by_clone),
                                                  SCENARIO(by_clone_as_vfork),
                                                  SCENARIO(by_clone_with_shared_memory),
                                                  SCENARIO(by_clone3),
                                                  SCENARIO(by_daemon),
                                                  SCENARIO(by_forkpty),
                                                  SCENARIO(by_vfork),
                                                  SCENARIO(by_spawn),
                                                  SCENARIO(by_spawn_into_a_namespace),
                                                  SCENARIO(by_libcs_handle),
                                                  SCENARIO(by_system),
                                                  SCENARIO(by_wordexp),
                                                  SCENARIO(by_pidfd),
                                                  {0}},
                        argv);
}
