/* Blocks in many ways. For each it prints "expect FUNCTION KIND OBJECT". */
#include "check.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>

#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>

#define LONG_US 12000

static void expect(const char *function, const char *kind, unsigned long object)
{
    dprintf(STDOUT_FILENO, "expect %s %s %lu\n", function, kind, object);
}

static unsigned long inode_of(int fd)
{
    struct stat status;
    CHECK(fstat(fd, &status) == 0);
    return status.st_ino;
}

/* A sleep that no wrapper sees. */
static void nap(long microseconds)
{
    syscall(SYS_nanosleep, &(struct timespec){0, microseconds * 1000}, NULL);
}

/* Returns once the thread has been asleep for a while, however busy the machine is. */
static void outwait(pid_t tid)
{
    char path[32], line[256];
    snprintf(path, sizeof path, "/proc/%d/stat", tid);
    for (int asleep = 0; asleep < 2; nap(1000)) {
        int fd = open(path, O_RDONLY);
        long size = syscall(SYS_read, fd, line, sizeof line - 1);
        CHECK(size > 0 && close(fd) == 0);
        line[size] = '\0';
        asleep += strrchr(line, ')')[2] == 'S';
    }
}

static int ends[2];
static unsigned word;

static void *feed(void *unused)
{
    outwait(getpid());
    CHECK(syscall(SYS_write, ends[1], "a\n", 2) == 2);
    return unused;
}

static void *drain(void *unused)
{
    static char all[1 << 20];
    outwait(getpid());
    CHECK(syscall(SYS_read, ends[0], all, sizeof all) > 0);
    return unused;
}

static void *wake(void *unused)
{
    outwait(getpid());
    word = 1;
    CHECK(syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0) == 1);
    CHECK(syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0) == 0);
    return unused;
}

static void *interrupt(void *unused)
{
    outwait(getpid());
    CHECK(tgkill(getpid(), getpid(), SIGUSR1) == 0);
    return unused;
}

#define WHILE(routine, condition) \
    do { \
        pthread_t other = start_thread(routine, NULL); \
        CHECK(condition); \
        pthread_join(other, NULL); \
    } while (0)

static void on_pipes(char **arguments)
{
    (void)arguments;
    char text[4096] = "";
    fd_set set;
    CHECK(pipe(ends) == 0);
    unsigned long inode = inode_of(ends[0]);
    WHILE(feed, read(ends[0], text, 2) == 2);
    expect("read", "reading", inode);
    WHILE(feed, poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, -1) == 1 && read(ends[0], text, 2));
    expect("poll", "reading", inode);
    FD_ZERO(&set);
    FD_SET(ends[0], &set);
    WHILE(feed, select(ends[0] + 1, &set, NULL, NULL, NULL) == 1 && read(ends[0], text, 2));
    expect("select", "reading", inode);
    FILE *stream = fdopen(ends[0], "r");
    WHILE(feed, fgets(text, sizeof text, stream));
    expect("fgets", "reading", inode);
    CHECK(fcntl(ends[1], F_SETPIPE_SZ, sizeof text) >= 0);
    for (int left = fcntl(ends[1], F_GETPIPE_SZ); left > 0; left -= (int)sizeof text)
        CHECK(syscall(SYS_write, ends[1], text, sizeof text) == sizeof text);
    WHILE(drain, write(ends[1], text, sizeof text) == sizeof text);
    expect("write", "writing", inode);
}

static void ignore(int number)
{
    (void)number;
}

static void nap_in_handler(int number)
{
    (void)number;
    usleep(200);
}

static void on_time_and_signals(char **arguments)
{
    (void)arguments;
    struct epoll_event event;
    sigset_t none;
    errno = EDOM;
    CHECK(usleep(LONG_US) == 0 && errno == EDOM);
    expect("usleep", "sleeping", 0);
    CHECK(nanosleep(&(struct timespec){0, 30000}, NULL) == 0);
    expect("nanosleep", "sleeping", 0);
    CHECK(epoll_wait(epoll_create1(0), &event, 1, 20) == 0);
    expect("epoll_wait", "sleeping", 0);
    sigemptyset(&none);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore}, NULL);
    WHILE(interrupt, sleep(100) > 0);
    expect("sleep", "signal", 0);
    WHILE(interrupt, sigsuspend(&none) == -1 && errno == EINTR);
    expect("sigsuspend", "signal", 0);
    /* The last argument, which is on the stack, decides each of these. */
    CHECK(syscall(SYS_mmap, NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L) != -1 &&
          syscall(SYS_mmap, NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 1L) == -1);
    WHILE(wake, syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, 0, NULL, NULL, 1) == 0);
    expect("futex", "futex", (unsigned long)&word);
}

static void around_a_handler(char **arguments)
{
    (void)arguments;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = nap_in_handler}, NULL);
    WHILE(interrupt, poll(NULL, 0, -1) == -1);
    expect("usleep", "sleeping", 0);
    expect("poll", "signal", 0);
}

static void on_children(char **arguments)
{
    (void)arguments;
    CHECK(usleep(LONG_US) == 0);
    expect("usleep", "sleeping", 0);
    pid_t child = fork();
    if (child == 0) {
        outwait(getppid());
        _exit(0);
    }
    CHECK(waitpid(child, NULL, 0) == child);
    expect("waitpid", "child", (unsigned long)child);
    CHECK(system("sleep 0.02") == 0);
    expect("system", "child", 0);
}

static void *sleep_long(void *unused)
{
    sleep(100);
    return unused;
}

static void is_cancelled(char **arguments)
{
    (void)arguments;
    void *result;
    pthread_t sleeper = start_thread(sleep_long, NULL);
    start_thread(sleep_long, NULL);
    CHECK(pthread_cancel(sleeper) == 0 && pthread_join(sleeper, &result) == 0);
    CHECK(result == PTHREAD_CANCELED);
}

/* COUNT: reads that never block. */
static void never(char **arguments)
{
    char letter;
    int fd = open("/dev/zero", O_RDONLY);
    for (long left = number(arguments[0]); left > 0; left--)
        CHECK(read(fd, &letter, 1) == 1);
}

static void block_twice(void)
{
    char text[2];
    CHECK(usleep(LONG_US) == 0 && write(ends[1], "", 1) == 1);
    CHECK(read(ends[0], text, 1) == 1 && poll(NULL, 0, 1) == 0);
}

/* Prints how much of a fiber's stack its first waits have used. */
static void on_a_fiber(char **arguments)
{
    (void)arguments;
    static char stack[32768];
    static ucontext_t fiber, caller;
    CHECK(pipe(ends) == 0 && getcontext(&fiber) == 0);
    fiber.uc_stack =
        (stack_t){.ss_sp = memset(stack, 'x', sizeof stack - 1), .ss_size = sizeof stack - 16};
    fiber.uc_link = &caller;
    makecontext(&fiber, block_twice, 0);
    CHECK(swapcontext(&caller, &fiber) == 0);
    printf("%zu\n", sizeof stack - strspn(stack, "x"));
}

/* prctl|syscall: installs a filter that kills it for opening a file. */
static void in_a_sandbox(char **arguments)
{
    struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 1),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    if (strcmp(arguments[0], "prctl") == 0
            ? prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)
            : syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter))
        dprintf(STDOUT_FILENO, "no seccomp\n");
    usleep(LONG_US);
    syscall(SYS_exit_group, 0);
}

int main(int argc, char **argv)
{
    (void)argc;
    return run_scenario((const struct scenario[]){SCENARIO(on_pipes),
                                                  SCENARIO(on_time_and_signals),
                                                  SCENARIO(on_children),
                                                  SCENARIO(is_cancelled),
                                                  SCENARIO(never),
                                                  SCENARIO(around_a_handler),
                                                  SCENARIO(on_a_fiber),
                                                  SCENARIO(in_a_sandbox),
                                                  {0}},
                        argv);
}
