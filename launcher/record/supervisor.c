#include "launcher/record/supervisor.h"

#include "common/clock.h"
#include "common/files.h"
#include "common/system.h"
#include "support/messages.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define ANNOUNCE_AFTER_NS 300000000
#define WITNESS_PATIENCE_NS 20000000
#define WAKE_EVERY_NS 100000000
#define MAX_NAMED 4

struct supervisor {
    struct supervision *supervision;
    sigset_t handled;
    pid_t program, witness;
    int witness_socket;
    bool ended, gives_up;
    uint64_t announce_ns; /* when to say whom we wait for; 0 for never */
};

/* All that would end calltap and can be caught, except its own faults. The stops act on it as
 * usual. */
static sigset_t handled_signals(void)
{
    static const int own[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGSEGV,
                              SIGBUS,  SIGILL,  SIGFPE,  SIGTRAP, SIGSYS};
    sigset_t set;
    sigfillset(&set);
    for (size_t i = 0; i < LENGTH(own); i++)
        sigdelset(&set, own[i]);
    return set;
}

/*
 * A signal to the whole process group has reached the program too, and must not be sent again. It
 * looks just like one to calltap alone, so an idle member of the group is asked whether it got one.
 */
static void start_witness(struct supervisor *supervisor)
{
    int sockets[2], number;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
        return;
    /* With no exit signal, it is not among the children that are waited for. */
    supervisor->witness = (pid_t)syscall(SYS_clone, 0, NULL, NULL, NULL, 0);
    if (supervisor->witness != 0) {
        close(sockets[1]);
        supervisor->witness_socket = sockets[0];
        return;
    }
    sigset_t set;
    sigfillset(&set);
    sigprocmask(SIG_BLOCK, &set, NULL);
    prctl(PR_SET_NAME, "signal-witness");
    dup2(sockets[1], 0);
    close_from(1);
    while (read(0, &number, sizeof number) == sizeof number) {
        sigemptyset(&set);
        sigaddset(&set, number);
        bool got = sigtimedwait(&set, NULL, &(struct timespec){0, WITNESS_PATIENCE_NS}) == number;
        if (write(0, &got, sizeof got) != sizeof got)
            break;
    }
    _exit(0);
}

static bool was_sent_to_group(const struct supervisor *supervisor, int number)
{
    bool got = false;
    return supervisor->witness > 0 &&
           send(supervisor->witness_socket, &number, sizeof number, MSG_NOSIGNAL) ==
               sizeof number &&
           read(supervisor->witness_socket, &got, sizeof got) == sizeof got && got;
}

typedef VECTOR(pid_t) pid_list;

static pid_list list_children(const struct supervisor *supervisor)
{
    pid_list children = {0};
    char line[65536];
    file_read_line("/proc/thread-self/children", line, sizeof line);
    struct span list = span_of(line), item;
    while (span_next(&list, " ", &item)) {
        pid_t child = (pid_t)strtol(item.data, NULL, 10);
        /* Inside a pid namespace, /proc may still be the outer one's. */
        siginfo_t info;
        if (child != supervisor->witness &&
            waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT) == 0)
            *PUSH(children) = child;
    }
    return children;
}

static void announce_waiting(struct supervisor *supervisor)
{
    pid_list children = list_children(supervisor);
    struct text names = {0};
    for (size_t i = 0; i < children.count && i < MAX_NAMED; i++) {
        char *path OWNED = format("/proc/%d/comm", children.items[i]), name[32];
        file_read_line(path, name, sizeof name);
        text_separate(&names, ", ");
        text_printf(&names, "%s (pid %d)", name, children.items[i]);
    }
    if (children.count > MAX_NAMED)
        text_printf(&names, " and %zu more", children.count - MAX_NAMED);
    say("the program has ended; waiting for %s (Ctrl-C or --no-wait stops waiting)",
        names.size ? text_string(&names) : "its children");
    supervisor->announce_ns = 0;
    text_free(&names);
    free(children.items);
}

static void forward(struct supervisor *supervisor, const siginfo_t *info)
{
    int number = info->si_signo;
    if (info->si_code <= 0 && info->si_pid == getpid())
        return;
    bool to_group = was_sent_to_group(supervisor, number);
    pid_list targets = {0};
    if (supervisor->ended)
        targets = list_children(supervisor);
    else
        *PUSH(targets) = supervisor->program;
    /* A daemon has left the terminal, so a key that is pressed there is not for it. */
    EACH (target, targets) {
        if (to_group && (supervisor->ended || getpgid(*target) == getpgrp()))
            continue;
        if (info->si_code == SI_QUEUE)
            sigqueue(*target, number, info->si_value);
        else
            kill(*target, number);
    }
    free(targets.items);
    supervisor->gives_up |= supervisor->ended && (number == SIGINT || number == SIGTERM ||
                                                  number == SIGQUIT || number == SIGHUP);
}

/* False once there is no child left. */
static bool reap(struct supervisor *supervisor)
{
    struct supervision *supervision = supervisor->supervision;
    int status;
    pid_t child;
    while ((child = waitpid(-1, &status, WNOHANG)) > 0) {
        supervision->reaped(supervision->context, child, status);
        if (child != supervisor->program || supervisor->ended)
            continue;
        supervision->status = status;
        supervisor->ended = true;
        supervisor->gives_up = !supervision->waits_for_descendants;
        supervisor->announce_ns =
            supervision->quiet ? 0 : clock_ns(CLOCK_REALTIME) + ANNOUNCE_AFTER_NS;
    }
    return child == 0;
}

static void wait_for_all(struct supervisor *supervisor)
{
    const struct supervision *supervision = supervisor->supervision;
    while (reap(supervisor) && !supervisor->gives_up) {
        uint64_t now = clock_ns(CLOCK_REALTIME);
        if (!supervision->watch_period_ns ||
            now > *supervision->watched_ns + supervision->watch_period_ns)
            *supervision->watched_ns = now;
        if (supervision->deadline_ns && now >= supervision->deadline_ns)
            return;
        if (supervisor->announce_ns && now >= supervisor->announce_ns)
            announce_waiting(supervisor);
        siginfo_t info;
        if (sigtimedwait(&supervisor->handled, &info, &(struct timespec){0, WAKE_EVERY_NS}) > 0 &&
            info.si_signo != SIGCHLD)
            forward(supervisor, &info);
    }
}

/* The child waits for a word from the parent, and answers only if exec fails. */
static _Noreturn void become_program(const struct supervision *supervision, int socket,
                                     const sigset_t *mask, const struct sigaction *on_child)
{
    char go;
    if (read(socket, &go, sizeof go) == sizeof go) {
        sigaction(SIGCHLD, on_child, NULL);
        sigprocmask(SIG_SETMASK, mask, NULL);
        execvpe(supervision->path, supervision->arguments, supervision->environment);
    }
    int error = errno;
    send(socket, &error, sizeof error, MSG_NOSIGNAL);
    _exit(error == ENOENT ? 127 : 126);
}

/* When the program closes a pipe, its other end should see that. */
static void let_go_of_files(void)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(null, STDIN_FILENO);
    dup2(null, STDOUT_FILENO);
    if (null > STDERR_FILENO)
        close(null);
    /* Our own all close on exec, so the others were inherited. */
    DIR *listing = opendir("/proc/self/fd");
    for (struct dirent *file; listing && (file = readdir(listing));) {
        int fd = (int)strtol(file->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0)
            close(fd);
    }
    if (listing)
        closedir(listing);
}

int supervise(struct supervision *supervision)
{
    struct supervisor supervisor = {
        .supervision = supervision, .handled = handled_signals(), .witness_socket = -1};
    struct sigaction on_child;
    sigset_t mask;
    int sockets[2];
    supervision->status = STILL_RUNNING;
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &on_child);
    sigprocmask(SIG_BLOCK, &supervisor.handled, &mask);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0 ||
        (supervisor.program = fork()) < 0)
        return fail("cannot start %s: %s", supervision->path, strerror(errno));
    if (supervisor.program == 0) {
        close(sockets[0]);
        become_program(supervision, sockets[1], &mask, &on_child);
    }
    close(sockets[1]);
    start_witness(&supervisor);
    /* Before any library that `started` loads can open a file of its own. */
    let_go_of_files();
    supervision->started(supervision->context, supervisor.program);
    send(sockets[0], "", 1, MSG_NOSIGNAL);
    if (read(sockets[0], &supervision->exec_error, sizeof(int)) != sizeof(int))
        supervision->exec_error = 0;
    close(sockets[0]);
    wait_for_all(&supervisor);

    file_close(supervisor.witness_socket);
    if (supervisor.witness > 0 && kill(supervisor.witness, SIGKILL) == 0)
        waitpid(supervisor.witness, NULL, __WCLONE);
    /* The signal that ended the program must not also end its report. */
    while (sigtimedwait(&supervisor.handled, NULL, &(struct timespec){0}) > 0)
        continue;
    sigaddset(&mask, SIGPIPE);
    sigaddset(&mask, SIGXFSZ);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    return 0;
}

int end_like(int status)
{
    if (status == STILL_RUNNING)
        return EXIT_SUCCESS;
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, WTERMSIG(status));
    /* A core of calltap would overwrite the program's. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    prctl(PR_SET_DUMPABLE, 0);
    signal(WTERMSIG(status), SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    raise(WTERMSIG(status));
    /* Process 1 is not ended by its own signals. */
    return 128 + WTERMSIG(status);
}
