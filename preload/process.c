/* The start and the end of a process, as the journal tells them. */
#include "preload/children.h"
#include "preload/modules.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_COMMAND 16384

struct process process;
struct recorder calltap_recorder;
__thread struct thread_state calltap_thread;

static char **program_arguments AT_START;
static struct journal_subject parent AT_START;
static bool is_forked AT_START;

/* What pthread_atfork calls. That needs the start files, which every process would pay to run. */
int register_fork_handlers(void (*before)(void), void (*in_parent)(void), void (*in_child)(void),
                           void *library) __asm__("__register_atfork");

static void write_pipes(struct entry *entry)
{
    struct stat status;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        entry_number(entry,
                     file_status(fd, &status) == 0 && S_ISFIFO(status.st_mode) ? status.st_ino : 0);
}

/* Here and for the thread's name, a function of its own would cost every process a page fault. */
static void write_cpus(struct entry *entry)
{
    cpu_set_t cpus = {0};
    int first = 0;
    int count = syscall(SYS_sched_getaffinity, 0, sizeof cpus, &cpus) > 0 ? CPU_COUNT(&cpus) : 0;
    while (count > 0 && !CPU_ISSET(first, &cpus))
        first++;
    entry_number(entry, (uint64_t)count);
    entry_number(entry, (uint64_t)first);
}

static void write_start(void)
{
    static char command[MAX_COMMAND];
    struct entry entry;
    journal_begin(&entry, start_entry_memory(), START_ENTRY_SIZE, JOURNAL_START, &process.birth);
    entry_number(&entry, (uint64_t)getppid());
    entry_text(&entry, mapped_program_name());
    if (program_arguments) {
        entry_words(&entry, program_arguments);
    } else {
        /* Another library's constructor made a traced call before ours was given the arguments. */
        int fd = file_open("/proc/self/cmdline", O_RDONLY);
        ssize_t size = file_read_at(fd, command, sizeof command, 0);
        file_close(fd);
        entry_bytes(&entry, command, size > 0 ? (size_t)size : 0);
    }
    write_pipes(&entry);
    write_cpus(&entry);
    journal_write(&entry);
    if (runtime.bad_setting) {
        snprintf(command, sizeof command, "%s has a bad value, and was ignored",
                 runtime.bad_setting);
        calltap_note(command);
    }
}

static void write_fork(void)
{
    uint8_t memory[256];
    struct entry entry;
    journal_begin(&entry, memory, sizeof memory, JOURNAL_FORK, &process.birth);
    entry_number(&entry, parent.pid);
    entry_number(&entry, parent.pid_namespace);
    entry_number(&entry, parent.when.realtime_ns);
    journal_write(&entry);
}

static void start_locked(void)
{
    bool forked = is_forked = runtime.configured;
    if (forked) {
        descriptors_after_fork();
        libraries_after_fork();
    } else {
        syscall(SYS_madvise, &process, sizeof process, MADV_WIPEONFORK);
        lookup_start();
        runtime_configure();
        threads_start();
    }
    process.birth = (struct journal_subject){(uint64_t)getpid(), namespace_id("/proc/self/ns/pid"),
                                             clock_anchor()};
    if (forked)
        write_fork();
    else
        write_start();
    parent = process.birth;
    __atomic_store_n(&process.started, true, __ATOMIC_RELEASE);
    for (struct agent *agent = runtime.agents; forked && agent; agent = agent->next)
        if (agent->start)
            agent->start(&runtime.settings);
}

static void start_in_section(void *unused)
{
    (void)unused;
    calltap_lock(&process.start_lock);
    if (!process.started)
        start_locked();
    calltap_unlock(&process.start_lock);
}

bool process_start(void)
{
    if (LIKELY(__atomic_load_n(&process.started, __ATOMIC_ACQUIRE)))
        return true;
    /* calltap itself is no part of the run that its shell's variables name. */
    if (!runtime.configured &&
        (!environ || module_symbol(_r_debug.r_map, "calltap_launcher", false)))
        return false;
    libc_start();
    calltap_section(start_in_section, NULL);
    return true;
}

bool process_is_own(void)
{
    return process_start() && process.birth.pid == (uint64_t)getpid();
}

bool calltap_is_own_process(void)
{
    return process_is_own();
}

static void write_main_thread(struct entry *entry)
{
    char name[16] = "";
    bool is_main = (uint64_t)own_thread_id() == process.birth.pid;
    if (is_main)
        syscall(SYS_prctl, PR_GET_NAME, name, 0, 0, 0);
    entry_text(entry, name);
    entry_number(entry, is_main ? clock_ns(CLOCK_THREAD_CPUTIME_ID) : 0);
}

struct ending {
    enum entry_kind kind;
    int status;
    const char *successor;
    bool interrupted; /* as for threads_at_exit */
};

static void write_end(void *context)
{
    const struct ending *ending = context;
    uint8_t memory[JOURNAL_ENTRY_SIZE];
    struct entry entry;
    struct journal_subject self = journal_self();
    uint64_t unwritten = __atomic_exchange_n(&process.unwritten_calls, 0, __ATOMIC_RELAXED);
    journal_begin(&entry, memory, sizeof memory, ending->kind, &self);
    entry_number(&entry, (uint64_t)ending->status & 0xFF);
    entry_number(&entry, unwritten);
    write_main_thread(&entry);
    const struct agent *counters = runtime.agents;
    while (counters && !counters->write_counters)
        counters = counters->next;
    if (counters)
        counters->write_counters(&entry);
    else
        entry_number(&entry, 0);
    entry_text(&entry, span_base_name(span_of(ending->successor)).data);
    write_switches(&entry, (uint64_t)own_thread_id() == process.birth.pid);
    /* A shell gives its subshells their pipes after the fork. */
    if (is_forked && ending->kind == JOURNAL_EXIT)
        write_pipes(&entry);
    if (journal_write(&entry) && unwritten)
        __atomic_fetch_sub(&runtime.control->unwritten_calls, unwritten, __ATOMIC_RELAXED);
    threads_at_exit(ending->interrupted);
}

static void end(enum entry_kind kind, int status, const char *successor)
{
    if (!process_is_own() || calltap_thread.guard == GUARD_RUNTIME)
        return;
    libraries_at_end();
    for (const struct agent *agent = runtime.agents; agent; agent = agent->next)
        if (agent->before_end)
            agent->before_end();
    calltap_section(write_end, &(struct ending){kind, status, successor,
                                                calltap_thread.guard || kind == JOURNAL_EXEC});
}

void process_end(enum entry_kind kind, int status)
{
    end(kind, status, NULL);
}

void process_end_by_exec(const char *successor)
{
    end(JOURNAL_EXEC, 0, successor);
}

static void after_exit(int status, void *unused)
{
    (void)unused;
    process_end(JOURNAL_EXIT, status);
}

static void after_fork(void)
{
    /* Emulators accept MADV_WIPEONFORK, and ignore it. */
    if (process.started && process.birth.pid != (uint64_t)getpid()) {
        memset(&process, 0, sizeof process);
        memset(&calltap_recorder, 0, sizeof calltap_recorder);
    }
    process_start();
}

bool calltap_register(struct agent *agent)
{
    if (!process_start())
        return false;
    agent->next = runtime.agents;
    runtime.agents = agent;
    if (agent->start) {
        struct section section;
        section_begin(&section);
        agent->start(&runtime.settings);
        section_end(&section);
    }
    return true;
}

/* Before the agents' constructors. */
__attribute__((constructor(101))) static void load(int count, char **arguments)
{
    (void)count;
    program_arguments = arguments;
    objects_changed(OBJECTS_STARTING);
    /* A page that is first read and then written faults twice. */
    __atomic_fetch_or(&process.started, 0, __ATOMIC_RELAXED);
    if (!process_start())
        return;
    struct section section;
    section_begin(&section);
    register_fork_handlers(NULL, NULL, after_fork, NULL);
    on_exit(after_exit, NULL);
    section_end(&section);
}

#define EXIT_WRAPPER(name) \
    EXPORT void name(int status) \
    { \
        process_end(JOURNAL_EXIT, status); \
        NEXT(name)(status); \
        __builtin_unreachable(); \
    }

EXIT_WRAPPER(_exit)
EXIT_WRAPPER(_Exit)
EXIT_WRAPPER(quick_exit)
