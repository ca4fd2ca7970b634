/* The ways in which a preloaded library can change a program, one scenario each. */
#include "timing.h"

#include <dlfcn.h>
#include <grp.h>
#include <limits.h>
#include <link.h>
#include <sched.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

#define ENOUGH_TO_FLUSH 100000
#define NOBODY 65534

#define SCENARIO_WITHOUT_ARGUMENTS(name) static void name(__attribute__((unused)) char **arguments)

int clGetPlatformIDs(unsigned, void *, unsigned *) __attribute__((weak));
int MPI_Initialized(int *) __attribute__((weak));

static void *lock_a_lot(void *unused)
{
    lock_times(ENOUGH_TO_FLUSH);
    return unused;
}

static void wait_for_success(void)
{
    int status;
    CHECK(wait(&status) > 0 && status == 0);
}

SCENARIO_WITHOUT_ARGUMENTS(keeps_dlerror)
{
    CHECK(!dlopen("/no/such/library.so", RTLD_NOW));
    lock_and_say(ENOUGH_TO_FLUSH);
    const char *error = dlerror();
    puts(error ? error : "no error");
}

SCENARIO_WITHOUT_ARGUMENTS(keeps_errno)
{
    sem_t semaphore;
    for (int i = 0; i < ENOUGH_TO_FLUSH; i++) {
        errno = 1234;
        lock_times(1);
        CHECK(errno == 1234);
    }
    sem_init(&semaphore, 0, 0);
    CHECK(sem_trywait(&semaphore) == -1 && errno == EAGAIN);
    did("pthread_mutex_lock", ENOUGH_TO_FLUSH);
}

static void *lock_and_spawn(void *unused)
{
    lock_a_lot(NULL);
    if (fork() == 0)
        execlp("true", "true", NULL);
    wait_for_success();
    return unused;
}

SCENARIO_WITHOUT_ARGUMENTS(small_stack)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN) == 0);
    CHECK(pthread_create(&thread, &attributes, lock_and_spawn, NULL) == 0);
    pthread_join(thread, NULL);
    did("pthread_mutex_lock", ENOUGH_TO_FLUSH);
}

SCENARIO_WITHOUT_ARGUMENTS(probes_for_libraries)
{
    unsigned platforms = 0;
    int initialised = 0;
    if (clGetPlatformIDs)
        clGetPlatformIDs(0, NULL, &platforms);
    if (MPI_Initialized)
        MPI_Initialized(&initialised);
    printf("%u platforms, MPI %d\n", platforms, initialised);
    for (const char *const *name = (const char *[]){"MPI_Init", "clFinish", NULL}; *name; name++) {
        CHECK(!dlsym(RTLD_DEFAULT, *name) && dlerror());
        CHECK(!dlsym(RTLD_NEXT, *name) && dlerror());
        CHECK(!dlsym(dlopen(NULL, RTLD_NOW), *name) && strstr(dlerror(), *name));
    }
    lock_and_say(1);
}

#ifdef __x86_64__
int old_cond_init(void *, void *), old_cond_signal(void *), old_cond_destroy(void *);
int old_cond_timedwait(void *, pthread_mutex_t *, const struct timespec *);
__asm__(".symver old_cond_init, pthread_cond_init@GLIBC_2.2.5\n"
        ".symver old_cond_signal, pthread_cond_signal@GLIBC_2.2.5\n"
        ".symver old_cond_timedwait, pthread_cond_timedwait@GLIBC_2.2.5\n"
        ".symver old_cond_destroy, pthread_cond_destroy@GLIBC_2.2.5");
#endif

/* The old layout is one pointer, so the new functions would write past it. */
SCENARIO_WITHOUT_ARGUMENTS(old_conditions)
{
    lock_and_say(1);
#ifdef __x86_64__
    long memory[8] = {0, 1, 2, 3, 4, 5, 6, 7};
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    CHECK(pthread_mutex_trylock(&mutex) == 0 && old_cond_init(memory, NULL) == 0);
    CHECK(old_cond_timedwait(memory, &mutex, &(struct timespec){1, 0}) == ETIMEDOUT);
    CHECK(old_cond_signal(memory) == 0 && old_cond_destroy(memory) == 0);
    for (long i = 1; i < 8; i++)
        CHECK(memory[i] == i);
    did("pthread_cond_timedwait", 1);
#endif
}

static void check_own_file(int fd)
{
    struct stat status;
    CHECK(fstat(fd, &status) == 0 && status.st_size == 0);
}

static void *do_nothing(void *unused)
{
    return unused;
}

SCENARIO_WITHOUT_ARGUMENTS(closes_everything)
{
    pthread_join(start_thread(lock_a_lot, NULL), NULL);
    CHECK(open("/dev/null", O_RDONLY) == 3);
    closefrom(3);
    for (int fd = 3; fd < 100; fd++)
        CHECK(open("own", O_RDWR | O_CREAT, 0600) == fd);
    pthread_join(start_thread(lock_a_lot, NULL), NULL);
    check_own_file(3);
    did("pthread_mutex_lock", 2L * ENOUGH_TO_FLUSH);
}

static void *lock_a_lot_and_stay(void *barrier)
{
    lock_a_lot(NULL);
    pthread_barrier_wait(barrier);
    return NULL;
}

/* While threads start and flush. At a thread's end, the os agent does open a file. */
SCENARIO_WITHOUT_ARGUMENTS(reopens_one_number)
{
    pthread_barrier_t done;
    pthread_barrier_init(&done, NULL, 3);
    int fd = open("own", O_RDWR | O_CREAT, 0600);
    pthread_t threads[] = {start_thread(lock_a_lot_and_stay, &done),
                           start_thread(lock_a_lot_and_stay, &done)};
    for (int i = 0; i < 20000; i++)
        CHECK(close(fd) == 0 && open("own", O_RDWR) == fd);
    pthread_barrier_wait(&done);
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    check_own_file(fd);
    did("pthread_mutex_lock", 2L * ENOUGH_TO_FLUSH);
}

static void *outlive_main(void *unused)
{
    await_other_threads();
    lock_and_say(5);
    return unused;
}

SCENARIO_WITHOUT_ARGUMENTS(main_leaves_first)
{
    start_thread(outlive_main, NULL);
    pthread_exit(NULL);
}

SCENARIO_WITHOUT_ARGUMENTS(stays_alone)
{
    int tasks = 0;
    lock_and_say(ENOUGH_TO_FLUSH);
    DIR *listing = opendir("/proc/self/task");
    while (listing && readdir(listing))
        tasks++;
    printf("%d tasks; unshare gives %d\n", tasks - 2, unshare(CLONE_THREAD));
}

SCENARIO_WITHOUT_ARGUMENTS(keeps_signals)
{
    sigset_t mask;
    pthread_join(start_thread(lock_a_lot, NULL), NULL);
    lock_a_lot(NULL);
    sigprocmask(SIG_BLOCK, NULL, &mask);
    for (int signal = 1; signal <= SIGSYS; signal++) {
        struct sigaction action;
        sigaction(signal, NULL, &action);
        printf("%d: %p %d\n", signal, (void *)action.sa_handler, sigismember(&mask, signal));
    }
    did("pthread_mutex_lock", 2L * ENOUGH_TO_FLUSH);
}

static pthread_mutex_t shared = PTHREAD_MUTEX_INITIALIZER;
static volatile int reached_end;

static void unlock_shared(void *unused)
{
    (void)unused;
    pthread_mutex_unlock(&shared);
    puts("cleaned up");
}

/* None of the locks is a cancellation point, so the thread must get through them all. */
static void *be_cancelled(void *unused)
{
    pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    pthread_cancel(pthread_self());
    lock_a_lot(NULL);
    reached_end = 1;
    pthread_mutex_lock(&shared);
    pthread_cleanup_push(unlock_shared, NULL);
    pthread_cond_wait(&never, &shared);
    pthread_cleanup_pop(0);
    return unused;
}

SCENARIO_WITHOUT_ARGUMENTS(cancels)
{
    void *result;
    pthread_join(start_thread(be_cancelled, NULL), &result);
    CHECK(result == PTHREAD_CANCELED && reached_end);
    did("pthread_cond_wait", 1);
    did("pthread_mutex_unlock", ENOUGH_TO_FLUSH + 1);
}

static sigjmp_buf escape;
static sem_t posted;
static volatile long handled;

static void jump_out(int signal)
{
    siglongjmp(escape, signal);
}

static long count_sleeps(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

static volatile long sleeps_before;

/* On a busy machine, the alarm may come before the wait has begun. */
static void jump_out_once_asleep(int signal)
{
    if (count_sleeps() > sleeps_before)
        jump_out(signal);
    ualarm(20000, 0);
}

SCENARIO_WITHOUT_ARGUMENTS(jumps_out_of_a_wait)
{
    sem_init(&posted, 0, 0);
    sigaction(SIGALRM,
              &(struct sigaction){.sa_handler = jump_out_once_asleep, .sa_flags = SA_RESTART},
              NULL);
    for (volatile int round = 0; round < 12; round++) {
        if (!sigsetjmp(escape, 1)) {
            sleeps_before = count_sleeps();
            ualarm(20000, 0);
            sem_wait(&posted);
        }
    }
    sem_post(&posted);
    lock_and_say(ENOUGH_TO_FLUSH);
}

static void post(int signal)
{
    (void)signal;
    sem_post(&posted);
    handled++;
}

/* The counts are chance. The handler's goes to stderr. With an argument, on another stack. */
static void handlers_call(char **arguments)
{
    static char other_stack[65536];
    sem_init(&posted, 0, 0);
    sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL);
    sigaction(SIGALRM,
              &(struct sigaction){.sa_handler = post, .sa_flags = arguments[0] ? SA_ONSTACK : 0},
              NULL);
    ualarm(100, 100);
    long rounds = 0;
    for (; rounds < 30 || handled <= 100; rounds++)
        lock_times(ENOUGH_TO_FLUSH);
    ualarm(0, 0);
    did("pthread_mutex_lock", rounds * ENOUGH_TO_FLUSH);
    fprintf(stderr, "calls sem_post %ld\n", handled);
}

/* A jump out of the recorder itself must not end the recording. */
SCENARIO_WITHOUT_ARGUMENTS(jumps_out_of_anything)
{
    pthread_spinlock_t spins[2];
    signal(SIGALRM, jump_out);
    for (volatile int round = 0; round < 300; round++) {
        if (!sigsetjmp(escape, 1)) {
            ualarm(100, 0);
            for (unsigned i = 0;; i++)
                pthread_spin_init(&spins[i % 2], 0);
        }
    }
    lock_and_say(ENOUGH_TO_FLUSH);
}

static int lock_inside_loader(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)info, (void)size, (void)unused;
    reached_end = 1;
    pthread_mutex_lock(&shared);
    pthread_mutex_unlock(&shared);
    return 1;
}

static void *iterate_objects(void *unused)
{
    dl_iterate_phdr(lock_inside_loader, NULL);
    return unused;
}

/* One thread holds the loader's lock and waits for ours, while we make calls that are new. */
SCENARIO_WITHOUT_ARGUMENTS(holds_loader_lock)
{
    pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
    pthread_mutex_lock(&shared);
    pthread_t thread = start_thread(iterate_objects, NULL);
    while (!reached_end)
        usleep(100);
    pthread_rwlock_rdlock(&lock);
    pthread_mutex_unlock(&shared);
    pthread_join(thread, NULL);
    did("pthread_rwlock_rdlock", 1);
}

SCENARIO_WITHOUT_ARGUMENTS(changes_directory)
{
    CHECK(chdir("/") == 0);
    lock_and_say(ENOUGH_TO_FLUSH);
    if (fork() == 0)
        execl("/proc/self/exe", "hazards", "keeps_errno", NULL);
    wait_for_success();
}

SCENARIO_WITHOUT_ARGUMENTS(changes_root)
{
    CHECK((mkdir("jail", 0700) == 0 || errno == EEXIST) && chroot("jail") == 0 && chdir("/") == 0);
    lock_and_say(ENOUGH_TO_FLUSH);
}

/* As a server does: it detaches, becomes another user, and then starts threads and workers. */
static void drops_privileges(char **arguments)
{
    CHECK(daemon(0, 1) == 0 && setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 &&
          setuid(NOBODY) == 0);
    pthread_join(start_thread(lock_a_lot, NULL), NULL);
    did("pthread_mutex_lock", ENOUGH_TO_FLUSH);
    if (!arguments[0])
        return;
    if (fork() == 0) {
        lock_times(50);
        _exit(0);
    }
    wait_for_success();
    CHECK(system("/bin/echo started by nobody") == 0);
}

static void uses_every_descriptor(char **arguments)
{
    if (arguments[0])
        lock_and_say(1);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){20, 20});
    while (open("/dev/null", O_RDONLY) >= 0)
        continue;
    lock_and_say(ENOUGH_TO_FLUSH);
}

static void limits_file_size(char **arguments)
{
    rlim_t size = (rlim_t)number(arguments[0]);
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){size, size}) == 0);
    lock_and_say(10L * ENOUGH_TO_FLUSH);
}

/* forbids_perf PROGRAM...: runs it as a container's seccomp profile would. */
static void forbids_perf(char **arguments)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) == 0);
    execv(arguments[0], arguments);
    _exit(98);
}

static void lock_in_destructor(void *unused)
{
    (void)unused;
    lock_and_say(3);
}

static void *set_key(void *key)
{
    pthread_setspecific(*(pthread_key_t *)key, key);
    return NULL;
}

SCENARIO_WITHOUT_ARGUMENTS(calls_in_thread_destructors)
{
    pthread_key_t key;
    pthread_key_create(&key, lock_in_destructor);
    for (int i = 0; i < 5; i++)
        pthread_join(start_thread(set_key, &key), NULL);
}

static void fork_here(void)
{
    if (fork() != 0)
        wait_for_success();
}

/* The call that is open at the fork returns twice, and was made once. */
SCENARIO_WITHOUT_ARGUMENTS(forks_inside_a_call)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_join(start_thread(do_nothing, NULL), NULL);
    did("pthread_once", 1);
    pthread_once(&once, fork_here);
    lock_and_say(4);
}

/* loads LIBRARY...: calls each one's `work`, and unloads it before the next. */
static void loads(char **arguments)
{
    for (; *arguments; arguments++) {
        void *library = dlopen(*arguments, RTLD_NOW | RTLD_LOCAL);
        void (*work)(void) = library ? (void (*)(void))dlsym(library, "work") : NULL;
        CHECK(work);
        if (work)
            work();
        dlclose(library);
    }
}

static void count_signal(int signal)
{
    (void)signal;
    handled++;
}

SCENARIO_WITHOUT_ARGUMENTS(counts_interrupts)
{
    signal(SIGINT, count_signal);
    lock_and_say(1);
    while (!handled)
        usleep(1000);
    for (int i = 0; i < 20; i++)
        usleep(10000);
    printf("%ld interrupts\n", handled);
}

int main(int argc, char **argv)
{
    (void)argc;
    return run_scenario((struct scenario[]){SCENARIO(keeps_dlerror),
                                            SCENARIO(keeps_errno),
                                            SCENARIO(small_stack),
                                            SCENARIO(probes_for_libraries),
                                            SCENARIO(old_conditions),
                                            SCENARIO(closes_everything),
                                            SCENARIO(reopens_one_number),
                                            SCENARIO(main_leaves_first),
                                            SCENARIO(stays_alone),
                                            SCENARIO(keeps_signals),
                                            SCENARIO(cancels),
                                            SCENARIO(jumps_out_of_a_wait),
                                            SCENARIO(handlers_call),
                                            SCENARIO(jumps_out_of_anything),
                                            SCENARIO(holds_loader_lock),
                                            SCENARIO(changes_directory),
                                            SCENARIO(changes_root),
                                            SCENARIO(drops_privileges),
                                            SCENARIO(uses_every_descriptor),
                                            SCENARIO(limits_file_size),
                                            SCENARIO(forbids_perf),
                                            SCENARIO(calls_in_thread_destructors),
                                            SCENARIO(forks_inside_a_call),
                                            SCENARIO(loads),
                                            SCENARIO(counts_interrupts),
                                            {0}},
                        argv);
}
