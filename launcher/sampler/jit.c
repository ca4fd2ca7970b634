#include "launcher/sampler/jit.h"

#include "common/clock.h"
#include "common/files.h"
#include "launcher/sampler/procfs.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define JCMD_PATIENCE_SECONDS 20
#define STAT_START_TIME 22

/* Of a process that has ended, it is known only that it was there a moment ago. */
static time_t birth_of(pid_t pid)
{
    struct text stat = procfs_read(pid, "stat");
    uint64_t ticks = procfs_stat_field(&stat, STAT_START_TIME);
    time_t boot = (time_t)((clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME)) / 1000000000);
    text_free(&stat);
    return (ticks ? boot + (time_t)ticks / sysconf(_SC_CLK_TCK) : time(NULL)) - 2;
}

uint32_t jit_module(struct jit *jit, struct writer *writer, pid_t pid)
{
    if (jit->module)
        return jit->module;
    struct stat status;
    char *process OWNED = format("/proc/%d", pid), *tmp OWNED = format("/proc/%d/root/tmp", pid);
    pid_t inner_pid = procfs_inner_pid(pid);
    jit->module = writer_module(writer, MODULE_JIT, (struct bytes){0}, "[jit]");
    jit->pid = pid;
    jit->inner_pid = inner_pid ? inner_pid : pid;
    jit->owner = stat(process, &status) == 0 ? status.st_uid : geteuid();
    jit->born = birth_of(pid);
    jit->directory = file_open(tmp, O_PATH | O_DIRECTORY);
    if (jit->directory < 0)
        jit->directory = file_open("/tmp", O_PATH | O_DIRECTORY);
    return jit->module;
}

/* jcmd knocks with SIGQUIT, which would end a process that does not catch it. */
static bool catches_quit(pid_t pid)
{
    struct text status = procfs_read(pid, "status");
    uint64_t caught = strtoull(procfs_field(&status, "SigCgt"), NULL, 16);
    text_free(&status);
    return caught >> (SIGQUIT - 1) & 1;
}

static void ask_running_jvm(pid_t pid)
{
    char *number OWNED = format("%d", pid);
    pid_t child = catches_quit(pid) ? fork() : -1;
    if (child == 0) {
        int null = open("/dev/null", O_WRONLY);
        dup2(null, STDOUT_FILENO);
        dup2(null, STDERR_FILENO);
        sigprocmask(SIG_SETMASK, &(sigset_t){0}, NULL);
        alarm(JCMD_PATIENCE_SECONDS);
        execvpe("jcmd", (char *[]){"jcmd", number, "Compiler.perfmap", NULL}, (char *[]){NULL});
        _exit(EXIT_FAILURE);
    }
    if (child > 0)
        waitpid(child, NULL, 0);
}

void jit_finish(struct jit *jit, struct writer *writer, bool asks_jvm)
{
    struct stat status;
    if (!jit->module)
        return;
    if (asks_jvm)
        ask_running_jvm(jit->pid);
    char *name OWNED = format("perf-%d.map", jit->inner_pid);
    char *suffix OWNED = format(".%s", name);
    int fd = openat(jit->directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    /* Anyone can write to /tmp, and an earlier process may have had this pid. */
    if (fd >= 0 && file_status(fd, &status) == 0 && S_ISREG(status.st_mode) &&
        (status.st_uid == jit->owner || status.st_uid == geteuid()) && status.st_mtime >= jit->born)
        writer_copy(writer, jit->module, suffix, fd);
    file_close(fd);
    file_close(jit->directory);
}
