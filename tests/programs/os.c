/* Known amounts of reading, writing, allocating and running. */
#include "../../include/calltap.h"
#include "timing.h"

#include <sched.h>
#include <signal.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <wchar.h>

#define SCENARIO_WITHOUT_ARGUMENTS(name) static void name(__attribute__((unused)) char **arguments)

static char data[100000];

static int create(const char *path)
{
    int fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0640);
    CHECK(fd >= 0);
    return fd;
}

/* ---- Files ---- */

SCENARIO_WITHOUT_ARGUMENTS(descriptors)
{
    struct iovec parts[] = {{data, 30}, {data, 70}};
    struct stat status;
    umask(0);
    int fd = create("plain"), copy = create("copy");
    CHECK(fstat(fd, &status) == 0 && (status.st_mode & 0777) == 0640);
    CHECK(write(fd, data, 1000) == 1000 && pwrite(fd, data, 200, 1000) == 200);
    CHECK(writev(fd, parts, 2) == 100 && pwritev2(fd, parts, 2, 1200, 0) == 100);
    CHECK(fsync(fd) == 0 && lseek(fd, 0, SEEK_SET) == 0);
    CHECK(readv(fd, parts, 2) == 100 && pread(fd, data, 50, 7) == 50);
    CHECK(sendfile(copy, fd, NULL, 300) == 300);
    CHECK(copy_file_range(fd, NULL, copy, NULL, 400, 0) == 400);
    CHECK(read(fd, data, sizeof data) == 500);
    CHECK(read(fd, data, sizeof data) == 0);
    CHECK(close(fd) == 0);
}

SCENARIO_WITHOUT_ARGUMENTS(streams)
{
    FILE *text = fopen("text", "w+"), *wide = fopen("wide", "w");
    CHECK(text && wide);
    for (int i = 0; i < 5000; i++) {
        fprintf(text, "%d ", i); /* the formatter */
        putc_unlocked('\n', text);
    }
    fwrite(data, 1, sizeof data, text);
    rewind(text);
    CHECK(fgets(data, 100, text) && fread(data, 1, sizeof data, text) == sizeof data);
    while (getc_unlocked(text) != EOF)
        continue;
    CHECK(fclose(text) == 0);
    /* This one is left for exit to flush. */
    fwprintf(wide, L"%ls", L"seventeen letters");
}

SCENARIO_WITHOUT_ARGUMENTS(sockets)
{
    int ends[2];
    struct iovec parts[] = {{data, 30}, {data, 70}};
    struct mmsghdr messages[] = {{.msg_hdr = {.msg_iov = parts, .msg_iovlen = 1}},
                                 {.msg_hdr = {.msg_iov = parts + 1, .msg_iovlen = 1}}};
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
    CHECK(send(ends[0], data, 11, 0) == 11 && recv(ends[1], data, 100, 0) == 11);
    CHECK(sendmmsg(ends[0], messages, 2, 0) == 2 && recvmmsg(ends[1], messages, 2, 0, NULL) == 2);
}

/* One number leads to three files, by ways that are traced and ways that are not. */
SCENARIO_WITHOUT_ARGUMENTS(one_number)
{
    int fd = create("first"), other = create("second");
    CHECK(write(fd, data, 1) == 1);
    CHECK(dup2(other, fd) == fd && write(fd, data, 20) == 20);
    closefrom(fd);
    CHECK(create("third") == fd && write(fd, data, 300) == 300);
    pid_t child = fork();
    if (child == 0)
        _exit(write(fd, data, 4000) != 4000);
    CHECK(waitpid(child, NULL, 0) == child);
}

SCENARIO_WITHOUT_ARGUMENTS(failures)
{
    const char *volatile nowhere = (const char *)8;
    int fd = open("/dev/full", O_WRONLY);
    CHECK(open("missing", O_RDONLY) < 0 && errno == ENOENT);
    CHECK(open(nowhere, O_RDONLY) < 0 && errno == EFAULT);
    CHECK(read(-1, data, 1) < 0 && errno == EBADF);
    CHECK(write(fd, data, 5) < 0 && errno == ENOSPC);
    FILE *stream = fdopen(fd, "w");
    CHECK(fputs("lost", stream) >= 0 && fflush(stream) == EOF && errno == ENOSPC);
}

SCENARIO_WITHOUT_ARGUMENTS(dribbles)
{
    int fd = create("log");
    for (int i = 0; i < 100000; i++)
        CHECK(write(fd, data, 3) == 3); /* the dribble */
}

/* ---- The heap ---- */

static void *volatile kept[100];

SCENARIO_WITHOUT_ARGUMENTS(heap)
{
    void *block;
    for (int i = 0; i < 100; i++) {
        kept[0] = malloc(1000); /* one at a time */
        free(kept[0]);
    }
    for (int i = 0; i < 100; i++)
        kept[i] = calloc(50, 1000); /* all at once */
    for (int i = 0; i < 100; i++)
        free(kept[i]);
    kept[0] = NULL;
    for (size_t size = 100; size <= 1000; size += 100)
        kept[0] = realloc(kept[0], size); /* growing */
    CHECK(!realloc(kept[0], (size_t)number("0x7000000000000000")));
    for (int i = 0; i < 20; i++)
        kept[i] = malloc(100000);                /* forgotten */
    CHECK(posix_memalign(&block, 64, 640) == 0); /* aligned */
    free(block);
    kept[0] = strdup(program_invocation_short_name); /* inside libc */
    puts("done");
}

static void *allocate_for_another(void *unused)
{
    (void)unused;
    for (int i = 0; i < 20000; i++) {
        void *block = malloc(48); /* passed on */
        free(__atomic_exchange_n(&kept[i % 4], block, __ATOMIC_ACQ_REL));
    }
    return NULL;
}

SCENARIO_WITHOUT_ARGUMENTS(shared_heap)
{
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        threads[i] = start_thread(allocate_for_another, NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

SCENARIO_WITHOUT_ARGUMENTS(pauses)
{
    kept[0] = malloc(300); /* before the pause */
    calltap_pause();
    free(kept[0]);
    CHECK(write(create("unseen"), data, 1) == 1);
    calltap_resume();
}

SCENARIO_WITHOUT_ARGUMENTS(killed)
{
    kept[0] = malloc(5000000); /* in use at the kill */
    CHECK(write(create("last"), data, 77) == 77);
    raise(SIGKILL);
}

/* ---- The scheduler ---- */

static void *spin(void *unused)
{
    static int started;
    long start_ns = now_ns(CLOCK_THREAD_CPUTIME_ID), preempted_before = preempted_ns();
    pthread_setname_np(pthread_self(), "spinner");
    /* Neither begins alone, so the one that ends last has waited while the other ran. */
    __atomic_fetch_add(&started, 1, __ATOMIC_RELAXED);
    while (__atomic_load_n(&started, __ATOMIC_RELAXED) < 2)
        sched_yield();
    for (long end = now_ns(CLOCK_THREAD_CPUTIME_ID) + 200000000;
         now_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
        continue;
    measured("ran", now_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
    measured("preempted", preempted_ns() - preempted_before);
    return unused;
}

static void *doze(void *unused)
{
    pthread_setname_np(pthread_self(), "sleeper");
    long awake_before = awake_ns(), start_ns = now_ns(CLOCK_MONOTONIC);
    for (int i = 0; i < 20; i++)
        usleep(10000);
    long took_ns = now_ns(CLOCK_MONOTONIC) - start_ns;
    measured("slept", took_ns - (awake_ns() - awake_before));
    return unused;
}

SCENARIO_WITHOUT_ARGUMENTS(one_cpu)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    CHECK(sched_setaffinity(0, sizeof cpus, &cpus) == 0);
    pthread_t threads[] = {start_thread(spin, NULL), start_thread(spin, NULL),
                           start_thread(doze, NULL)};
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    long main_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
    measured("all_ran", now_ns(CLOCK_PROCESS_CPUTIME_ID) - main_ns);
}

int main(int argc, char **argv)
{
    (void)argc;
    return run_scenario((struct scenario[]){SCENARIO(descriptors),
                                            SCENARIO(streams),
                                            SCENARIO(sockets),
                                            SCENARIO(one_number),
                                            SCENARIO(failures),
                                            SCENARIO(dribbles),
                                            SCENARIO(heap),
                                            SCENARIO(shared_heap),
                                            SCENARIO(pauses),
                                            SCENARIO(killed),
                                            SCENARIO(one_cpu),
                                            {0}},
                        argv);
}
