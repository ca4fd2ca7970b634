/*
 * failing ROOT N FAULT COMMAND...: runs a command, and spoils the Nth of calltap's operations that
 * change something under ROOT. It names that operation on stderr. With an N of 0, it spoils none
 * and names them all.
 *
 *   FAULT is an errno, for that operation alone; with a + after it, for all from then on; or a
 *   signal's number after a -, which is sent just before it.
 *
 * With FAILING_READS set, opening and reading files count too. It works through seccomp, and so
 * sees the writes of stdio and of every library. It exits with 77 where the kernel lacks that.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define UNSUPPORTED 77

/* How an operation names its file: by a descriptor, or by the path in its first or second argument.
 */
enum naming { WRITTEN, READ, SYNCED, FIRST_PATH, SECOND_PATH, OPENED };

#define OPERATION(name, naming) \
    { \
        SYS_##name, #name, naming \
    }

static const struct operation {
    unsigned number;
    const char *name;
    enum naming naming;
} operations[] = {
    OPERATION(write, WRITTEN),         OPERATION(pwrite64, WRITTEN),
    OPERATION(writev, WRITTEN),        OPERATION(ftruncate, WRITTEN),
    OPERATION(fallocate, WRITTEN),     OPERATION(close, WRITTEN),
    OPERATION(sendfile, WRITTEN),      OPERATION(read, READ),
    OPERATION(pread64, READ),          OPERATION(fsync, SYNCED),
    OPERATION(fdatasync, SYNCED),      OPERATION(openat, OPENED),
    OPERATION(mkdirat, SECOND_PATH),   OPERATION(renameat, SECOND_PATH),
    OPERATION(renameat2, SECOND_PATH),
#ifdef SYS_rename
    OPERATION(rename, FIRST_PATH),     OPERATION(mkdir, FIRST_PATH),
#endif
};

#define OPERATION_COUNT (sizeof operations / sizeof *operations)

static const char *root;
static long chosen, fault, seen;
static bool persists, with_reads;
static int handover[2];

static ssize_t read_proc(unsigned pid, const char *name, off_t offset, char *text, size_t size)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%u/%s", pid, name);
    int fd = open(path, O_RDONLY);
    ssize_t got = pread(fd, text, size - 1, offset);
    close(fd);
    text[got > 0 ? got : 0] = '\0';
    return got;
}

static bool counts(const struct seccomp_notif *call, enum naming naming, char path[PATH_MAX])
{
    char name[64];
    struct stat link;
    read_proc(call->pid, "comm", 0, name, sizeof name);
    if (strcmp(name, "calltap\n") != 0 || (naming == READ && !with_reads))
        return false;
    if (naming >= FIRST_PATH) {
        read_proc(call->pid, "mem", (off_t)call->data.args[naming != FIRST_PATH], path, PATH_MAX);
        return (naming != OPENED || with_reads || call->data.args[2] & (O_CREAT | O_ACCMODE)) &&
               (*path != '/' || strncmp(path, root, strlen(root)) == 0);
    }
    snprintf(name, sizeof name, "/proc/%u/fd/%d", call->pid, (int)call->data.args[0]);
    ssize_t size = readlink(name, path, PATH_MAX - 1);
    path[size > 0 ? size : 0] = '\0';
    /* The link's own mode shows how the file was opened. */
    return strncmp(path, root, strlen(root)) == 0 && lstat(name, &link) == 0 &&
           (naming != WRITTEN || link.st_mode & S_IWUSR);
}

static int verdict(const struct seccomp_notif *call)
{
    char path[PATH_MAX];
    const struct operation *operation = operations;
    while (operation->number != (unsigned)call->data.nr)
        operation++;
    if (!counts(call, operation->naming, path))
        return 0;
    if (++seen == chosen || chosen == 0)
        fprintf(stderr, "failing: %s %s\n", operation->name, path);
    if (chosen == 0 || seen < chosen || (seen > chosen && !persists))
        return 0;
    if (fault < 0)
        kill((pid_t)call->pid, (int)-fault);
    return fault < 0 ? 0 : (int)fault;
}

/* This thread is started before the filter, and so is not subject to it. */
static void *judge(void *unused)
{
    int listener;
    if (read(handover[0], &listener, sizeof listener) != sizeof listener)
        return unused;
    for (;;) {
        struct seccomp_notif call = {0};
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0)
            continue;
        struct seccomp_notif_resp answer = {.id = call.id, .error = -verdict(&call)};
        answer.flags = answer.error ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE;
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
    }
}

static int install_filter(void)
{
    struct sock_filter code[OPERATION_COUNT + 3] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        [OPERATION_COUNT + 1] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
    };
    for (size_t i = 0; i < OPERATION_COUNT; i++) {
        bool watched = operations[i].naming != READ || with_reads;
        code[i + 1] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, operations[i].number,
                                                   watched ? OPERATION_COUNT - i : 0, 0);
    }
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                        &(struct sock_fprog){OPERATION_COUNT + 3, code});
}

int main(int count, char **words)
{
    pthread_t thread;
    int status;
    if (count < 5 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, handover) != 0)
        return EXIT_FAILURE;
    root = words[1];
    chosen = strtol(words[2], NULL, 10);
    fault = strtol(words[3], NULL, 10);
    persists = strchr(words[3], '+');
    with_reads = getenv("FAILING_READS");
    pthread_create(&thread, NULL, judge, NULL);
    int listener = install_filter();
    if (listener < 0)
        return UNSUPPORTED;
    /* A write would wait for the judge, who is waiting for this. */
    send(handover[1], &listener, sizeof listener, 0);
    pid_t child = fork();
    if (child == 0) {
        execvp(words[4], words + 4);
        _exit(127);
    }
    waitpid(child, &status, 0);
    _exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}
