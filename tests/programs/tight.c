/* Programs with little stack or lockable memory, and ones that are interrupted anywhere. */
#include "stack_use.h"

#include <calltap.h>
#include <fcntl.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>

/* Enough to fill a buffer several times. */
#define MANY 40000

/* ---- The use of the stack ---- */

static void locks(void)
{
    lock_times(MANY);
}

static void fails(void)
{
    sem_t empty;
    sem_init(&empty, 0, 0);
    for (int i = 0; i < MANY; i++)
        sem_trywait(&empty);
    pthread_setname_np(pthread_self(), "tight");
}

static void nap(void)
{
    usleep(4000);
}

static void is_slow(void)
{
    static pthread_once_t onces[2];
    for (int i = 0; i < 2; i++)
        pthread_once(&onces[i], nap);
}

static void reaches_a_limit(void)
{
    static pthread_mutex_t mutexes[40];
    for (int i = 0; i < 40; i++)
        pthread_mutex_lock(&mutexes[i]);
    for (int i = 0; i < 40; i++)
        pthread_mutex_unlock(&mutexes[i]);
}

static void regions(void)
{
    for (int i = 0; i < MANY / 10; i++) {
        calltap_begin("region");
        calltap_mark("mark");
        calltap_end();
    }
}

static void asked(void)
{
    for (int i = 0; i < MANY; i++)
        CHECK(access("/", F_OK) == 0);
}

static void files(void)
{
    for (int i = 0; i < MANY / 20; i++) {
        int fd = open("/dev/null", O_WRONLY);
        CHECK(write(fd, "", 1) == 1);
        close(fd);
    }
}

static void allocates(void)
{
    for (int i = 0; i < MANY; i++) {
        void *volatile block = malloc(8);
        free(block);
    }
}

static void reaps(void)
{
    CHECK(wait(NULL) > 0);
}

static void exits(void)
{
    lock_times(1);
    _exit(0);
}

static void uses_stack(char **arguments)
{
    unsigned char *shared =
        mmap(NULL, PAINTED_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    (void)arguments;
    MEASURE(locks);
    MEASURE(fails);
    MEASURE(is_slow);
    MEASURE(reaches_a_limit);
    MEASURE(regions);
    MEASURE(asked);
    MEASURE(files);
    MEASURE(allocates);
    if (fork() == 0)
        run_painted(exits, shared);
    MEASURE(reaps);
    say_use("exits", shared);
}

/* ---- Small stacks, with nothing mapped below ---- */

static sem_t posted;

static void post(int unused)
{
    (void)unused;
    sem_post(&posted);
}

static void *guarded(size_t size)
{
    char *all = mmap(NULL, 3 << 16, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(all + (1 << 16), size, PROT_READ | PROT_WRITE) == 0);
    return all + (1 << 16);
}

static void small_fiber(char **arguments)
{
    static ucontext_t home, fiber;
    size_t size = number(arguments[0]);
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = guarded(size), .ss_size = size};
    fiber.uc_link = &home;
    makecontext(&fiber, (void (*)(void))post, 0);
    swapcontext(&home, &fiber);
    did("sem_post", 1);
}

static void small_signal_stack(char **arguments)
{
    size_t size = number(arguments[0]);
    sem_init(&posted, 0, 0);
    CHECK(sigaltstack(&(stack_t){.ss_sp = guarded(size), .ss_size = size}, NULL) == 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = post, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    did("sem_post", 1);
}

/* ---- Interruptions. Each call has a site of its own, so that many take a slow path. ---- */

#define TEN(code) code code code code code code code code code code

static void from_many_sites(void)
{
    pthread_spinlock_t lock;
    TEN(TEN(TEN(pthread_spin_init(&lock, 0);)))
}

static void *runs_until_cancelled(void *started)
{
    /* NOLINTNEXTLINE(cert-pos47-c,concurrency-thread-canceltype-asynchronous) */
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    __atomic_store_n((int *)started, 1, __ATOMIC_RELEASE);
    for (;;)
        from_many_sites();
    return NULL;
}

static void cancels(char **arguments)
{
    (void)arguments;
    for (int round = 0; round < 30; round++) {
        int started = 0;
        void *result;
        pthread_t thread = start_thread(runs_until_cancelled, &started);
        while (!__atomic_load_n(&started, __ATOMIC_ACQUIRE))
            usleep(50);
        usleep(100);
        CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
        CHECK(result == PTHREAD_CANCELED);
    }
    lock_and_say(100);
}

static sigjmp_buf landing;

static void jump(int unused)
{
    (void)unused;
    siglongjmp(landing, 1);
}

static void jumps_from_handlers(char **arguments)
{
    static volatile int jumps;
    (void)arguments;
    signal(SIGALRM, jump);
    sigsetjmp(landing, 1);
    if (jumps++ < 300) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 30 + jumps}, NULL);
        for (;;)
            from_many_sites();
    }
    lock_and_say(100);
}

static void *stays_busy(void *done)
{
    while (!__atomic_load_n((int *)done, __ATOMIC_ACQUIRE))
        from_many_sites();
    return NULL;
}

static void forks(char **arguments)
{
    int done = 0, status;
    pthread_t thread = start_thread(stays_busy, &done);
    (void)arguments;
    for (int child = 0; child < 20; child++) {
        if (fork() == 0)
            exits();
        CHECK(wait(&status) > 0 && status == 0);
    }
    __atomic_store_n(&done, 1, __ATOMIC_RELEASE);
    pthread_join(thread, NULL);
    did("pthread_mutex_lock", 20);
}

/* ---- Locked memory ---- */

static long status_bytes(const char *name)
{
    static char text[8192];
    int fd = open("/proc/self/status", O_RDONLY);
    CHECK(read(fd, text, sizeof text - 1) > 0 && strstr(text, name));
    close(fd);
    return number(strstr(text, name) + strlen(name)) * 1024;
}

static void *locks_in_a_region(void *barrier)
{
    calltap_begin("thread");
    lock_times(1000);
    calltap_end();
    pthread_barrier_wait(barrier);
    return NULL;
}

/* Its size, after it has done all that the next scenario does before it locks. */
static void tells_its_size(char **arguments)
{
    (void)arguments;
    lock_times(1);
    printf("%ld\n", status_bytes("VmSize:"));
}

/* LIMIT SPARE THREADS: locks all; then starts threads, and maps what is left but for some. */
static void locks_memory(char **arguments)
{
    static pthread_t threads[100];
    long limit = number(arguments[0]), count = number(arguments[2]);
    pthread_attr_t small;
    pthread_barrier_t barrier;
    lock_times(1);
    CHECK(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){limit, limit}) == 0);
    errno = 0;
    int result = mlockall(MCL_CURRENT | MCL_FUTURE);
    printf("mlockall %d, errno %d\n", result, errno);
    if (result != 0)
        return;
    /* Memory that is locked cannot be given up. */
    CHECK(madvise((void *)((size_t)threads & -getpagesize()), 1, MADV_COLD) != 0);
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN);
    pthread_barrier_init(&barrier, NULL, count + 1);
    long left = limit - status_bytes("VmLck:"),
         stacks = count * (PTHREAD_STACK_MIN + getpagesize());
    CHECK(left > stacks + number(arguments[1]));
    for (long i = 0; i < count; i++)
        CHECK(pthread_create(&threads[i], &small, locks_in_a_region, &barrier) == 0);
    pthread_barrier_wait(&barrier);
    CHECK(mmap(NULL, left - stacks - number(arguments[1]), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS,
               -1, 0) != MAP_FAILED);
    CHECK(mmap(NULL, limit, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    did("pthread_mutex_lock", 1 + 1000 * count);
}

/* Leaves no room for another mapping, and goes on calling. */
static void fills_its_address_space(char **arguments)
{
    (void)arguments;
    lock_and_say(1);
    rlim_t size = status_bytes("VmSize:");
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){size, size}) == 0);
    from_many_sites();
    lock_and_say(MANY);
}

/* ---- Limits ---- */

static void nest(void)
{
    static pthread_once_t onces[12];
    static int depth;
    if (depth < 12)
        pthread_once(&onces[depth++], nest);
}

static void reaches_limits(char **arguments)
{
    static char name[300];
    (void)arguments;
    reaches_a_limit();
    nest();
    calltap_mark(memset(name, 'x', sizeof name - 1));
    for (int i = 0; i < 1030; i++)
        calltap_begin("deep");
    for (int i = 0; i < 1030; i++)
        calltap_end();
}

int main(int argc, char **argv)
{
    (void)argc;
    return run_scenario((struct scenario[]){SCENARIO(uses_stack),
                                            SCENARIO(small_fiber),
                                            SCENARIO(small_signal_stack),
                                            SCENARIO(cancels),
                                            SCENARIO(jumps_from_handlers),
                                            SCENARIO(forks),
                                            SCENARIO(tells_its_size),
                                            SCENARIO(locks_memory),
                                            SCENARIO(fills_its_address_space),
                                            SCENARIO(reaches_limits),
                                            {0}},
                        argv);
}
