/*
 * Spends 60%, 30% and 10% of its CPU time in three functions, by its own clock.
 *
 *     split MILLISECONDS [deep | threads | fork | jit | memfd | signal | wait]
 *     split N faults: takes 5,000 page faults, N times
 */
#include "check.h"

#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>

#define ROUNDS 10
#define LONGEST_TURN_NS 8 /* of the loop in `spin` */
#ifdef __clang__
#define SEPARATE __attribute__((noinline))
#else
#define SEPARATE __attribute__((noinline, noclone))
#endif
#define INLINED static inline __attribute__((always_inline))

static volatile uint64_t sink;
static int64_t total_ns;

static int64_t cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/*
 * It reads its clock seldom. On a busy machine a thread loses its CPU in that call, and one that
 * always does so between the kernel's ticks gets few samples from a timer.
 */
INLINED void spin(int64_t duration_ns)
{
    const int64_t end = cpu_ns() + duration_ns;
    for (int64_t left_ns = duration_ns; left_ns > 0; left_ns = end - cpu_ns()) {
        const int64_t turns = left_ns / LONGEST_TURN_NS + 20000;
        /* clang-format off */
        for (int64_t i = 0; i < turns; i++) sink = sink * 3 + 1; /* the hot line */
        /* clang-format on */
    }
}

SEPARATE static void sixty(int64_t tenth_ns)
{
    spin(6 * tenth_ns);
}

SEPARATE static void thirty(int64_t tenth_ns)
{
    spin(3 * tenth_ns);
}

SEPARATE static void ten(int64_t tenth_ns)
{
    spin(tenth_ns);
}

SEPARATE static void both(int64_t tenth_ns)
{
    thirty(tenth_ns);
    ten(tenth_ns);
}

SEPARATE static void *rounds(void *unused)
{
    for (int i = 0; i < ROUNDS; i++) {
        sixty(total_ns / ROUNDS / 10);
        both(total_ns / ROUNDS / 10);
    }
    return unused;
}

/* Each frame takes a kilobyte. */
SEPARATE static int descend(int depth)
{
    volatile char room[1024] = {0};
    if (depth == 0)
        rounds(NULL);
    return depth ? descend(depth - 1) + room[depth] : 0;
}

SEPARATE static void fault(int pages)
{
    size_t page = (size_t)getpagesize();
    volatile char *memory =
        mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < pages; i++) {
        *memory = 1;
        madvise((void *)memory, page, MADV_DONTNEED);
    }
}

/* Runs a loop in memory that is no file's, and names it as a JIT compiler does. */
SEPARATE static void generate(int fd)
{
#ifdef __x86_64__
    static const uint8_t loop[] = {0x48, 0xFF, 0xCF, 0x75, 0xFB, 0xC3};
#else
    static const uint32_t loop[] = {0xF1000400, 0x54FFFFE1, 0xD65F03C0};
#endif
    char path[64];
    if (fd >= 0 && ftruncate(fd, 4096) != 0)
        abort();
    char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                      fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
    memcpy(code, loop, sizeof loop);
    __builtin___clear_cache(code, code + sizeof loop);
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "%lx 40 replaced\n%lx %zx =made; at run time\n", (long)code, (long)code,
            sizeof loop);
    fclose(map);
    puts(path);
    for (int64_t end = cpu_ns() + total_ns; cpu_ns() < end;)
        ((void (*)(long))code)(200000);
}

static void on_signal(int number)
{
    (void)number;
    rounds(NULL);
}

int main(int count, char **words)
{
    const char *mode = count > 2 ? words[2] : "";
    pthread_t thread;
    total_ns = strtol(words[1], NULL, 10) * 1000000;
    if (strcmp(mode, "deep") == 0)
        return descend(24);
    if (strcmp(mode, "signal") == 0)
        return signal(SIGUSR1, on_signal) == SIG_ERR || raise(SIGUSR1);
    if (strcmp(mode, "faults") == 0) {
        fault(5000 * (int)(total_ns / 1000000));
    } else if (strcmp(mode, "jit") == 0) {
        generate(-1);
    } else if (strcmp(mode, "memfd") == 0) {
        generate(memfd_create("code", 0));
    } else if (strcmp(mode, "threads") == 0) {
        pthread_create(&thread, NULL, rounds, NULL);
        rounds(NULL);
        pthread_join(thread, NULL);
    } else if (strcmp(mode, "fork") == 0) {
        fork();
        rounds(NULL);
        wait(NULL);
    } else if (strcmp(mode, "wait") == 0) {
        /* It works once for each line that it reads. */
        for (puts("ready"), fflush(stdout); getchar() == '\n'; puts("done"), fflush(stdout))
            rounds(NULL);
    } else {
        rounds(NULL);
    }
    return 0;
}
