/*
 * Threads and their slots. A thread keeps its slot to its last instruction, since destructors that
 * run after ours still make calls. The slot is reused once the kernel no longer knows the thread.
 */
#include "preload/managed.h"
#include "preload/runtime.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#define FIRST_BUFFER_SIZE 4096
#define NAME_SIZE 16
#define LONGEST_NAME 1024 /* in a language */

/* The kernel maps nothing else this close to the first thread's stack. */
#define FIRST_THREADS_STACK (64 << 20)
#define USUAL_STACK (8 << 20)
#define DESCRIPTOR_SIZE 4096 /* at most */

static pthread_key_t end_key AT_START;
static bool has_end_key AT_START;

void write_switches(struct entry *entry, bool known)
{
    struct rusage usage;
    known = known && getrusage(RUSAGE_THREAD, &usage) == 0;
    entry_number(entry, known ? (uint64_t)usage.ru_nvcsw + 1 : 0);
    entry_number(entry, known ? (uint64_t)usage.ru_nivcsw + 1 : 0);
}

static void define_end(const struct slot *slot, uint64_t end, const char *name)
{
    struct definition definition;
    uint64_t cpu_ns = clock_ns(cpu_clock_of(slot->tid));
    if (!definition_open(&definition, DEFINE_THREAD_END, NAME_SIZE))
        return;
    entry_number(&definition.entry, slot->live.thread);
    entry_number(&definition.entry, end);
    entry_number(&definition.entry, cpu_ns);
    entry_text(&definition.entry, name);
    write_switches(&definition.entry, slot == own_slot());
    definition_close(&definition);
}

struct ending {
    struct slot *slot;
    bool in_record;
};

static void end_thread(void *context)
{
    const struct ending *ending = context;
    char name[NAME_SIZE] = "";
    if (ending->in_record)
        slot_seal(ending->slot);
    frames_end_thread(ending->slot);
    prctl(PR_GET_NAME, name);
    define_end(ending->slot, recorder_now(), name);
    __atomic_store_n(&ending->slot->ended, true, __ATOMIC_RELEASE);
}

/* Asynchronous cancellation may have cut into a record, or into an agent's own work. */
static void thread_ending(void *unused)
{
    (void)unused;
    struct ending ending = {own_slot(), calltap_thread.guard != 0};
    if (ending.slot)
        calltap_section(end_thread, &ending);
    calltap_thread.own_work = 0;
    guard_set(0);
}

void threads_start(void)
{
    has_end_key = pthread_key_create(&end_key, thread_ending) == 0;
}

void threads_at_exit(bool interrupted)
{
    if (process.live && !interrupted)
        frames_end_process(own_slot());
    for (const struct slot *slot = slots_first(); slot; slot = slot->next) {
        char path[48], name[NAME_SIZE + 1];
        if (slot->ended)
            continue;
        snprintf(path, sizeof path, "/proc/self/task/%d/comm", slot->tid);
        /* Opening a file could race with the other threads, were they not about to end. */
        file_read_line(path, name, sizeof name);
        define_end(slot, 0, name);
    }
}

static struct slot *find_unused(void)
{
    for (struct slot *slot = process.slots; slot; slot = slot->next)
        if (slot->ended && thread_is_gone(slot->tid))
            return slot;
    /* A thread whose first call came after its destructors never says that it has ended. */
    struct slot *slot = process.next_probe ? process.next_probe : process.slots;
    process.next_probe = slot ? slot->next : NULL;
    return slot && thread_is_gone(slot->tid) ? slot : NULL;
}

/* With threads_lock held. A `buffer_size` of 0 asks for all the slot's space, and no buffer. */
static struct slot *add_slot(uint32_t buffer_size)
{
    uint32_t index = process.live->threads;
    uint64_t offset = (index + 1ULL) * LIVE_SLOT_SIZE;
    uint64_t size = buffer_size ? LIVE_DATA_OFFSET + buffer_size : LIVE_SLOT_SIZE;
    if (index == LIVE_MAX_THREADS) {
        NOTE_ONCE("it had over 65,535 threads at once; the calls of the others were only counted");
        return NULL;
    }
    struct open_file file = descriptor_open(FILE_LIVE);
    int error = file.fd < 0 ? file.fd : file_reserve(file.fd, offset, size);
    struct slot *slot = error ? NULL : calltap_map(file.fd, offset, LIVE_SLOT_SIZE);
    descriptor_close(file);
    if (!slot) {
        process.live->write_error = error ? (uint32_t)-error : ENOMEM;
        return NULL;
    }
    slot->index = index;
    slot->epoch = calltap_recorder.epoch;
    slot->live.buffer.times_capacity = buffer_size * 3 / 8;
    slot->live.buffer.body_capacity = buffer_size * 5 / 8;
    __atomic_store_n(&process.live->threads, index + 1, __ATOMIC_RELEASE);
    return slot;
}

struct slot *slot_add_bare(void)
{
    calltap_lock(&process.threads_lock);
    struct slot *slot = add_slot(0);
    calltap_unlock(&process.threads_lock);
    return slot;
}

/* libc keeps a thread's descriptor at the top of its stack. A `size` of 0 is not known. */
static void locate_stack(struct slot *slot, size_t size)
{
    bool first = (uint64_t)slot->tid == process.birth.pid;
    slot->stack_is_exact = first || size;
    slot->stack_high = first ? getauxval(AT_RANDOM) : (uintptr_t)pthread_self();
    slot->stack_low = slot->stack_high - (first  ? FIRST_THREADS_STACK
                                          : size ? size - DESCRIPTOR_SIZE
                                                 : USUAL_STACK);
}

/* Returns the thread's number, or 0. `routine` is 0 where it is not known. */
static uint32_t define_thread(int tid, uintptr_t routine)
{
    char name[NAME_SIZE] = "";
    struct definition definition;
    prctl(PR_GET_NAME, name);
    calltap_lock(&process.definitions_lock);
    uint16_t module = routine ? module_id(routine) : 0;
    calltap_unlock(&process.definitions_lock);
    if (!definition_open(&definition, DEFINE_THREAD, NAME_SIZE))
        return 0;
    uint32_t thread = ++process.thread_count;
    entry_number(&definition.entry, thread);
    entry_number(&definition.entry, (uint64_t)tid);
    entry_number(&definition.entry, recorder_now());
    entry_text(&definition.entry, name);
    entry_number(&definition.entry, (uint64_t)pthread_self());
    entry_number(&definition.entry, module);
    entry_number(&definition.entry, routine ? routine + 1 : 0);
    definition_close(&definition);
    return thread;
}

static struct slot *take_slot(uintptr_t routine)
{
    int tid = own_thread_id();
    calltap_lock(&process.threads_lock);
    struct slot *slot = find_unused();
    bool is_new = !slot;
    if (slot || (slot = add_slot(FIRST_BUFFER_SIZE))) {
        slot->tid = tid;
        slot->ended = false;
    }
    if (slot && is_new) {
        slot->next = process.slots;
        __atomic_store_n(&process.slots, slot, __ATOMIC_RELEASE);
    }
    calltap_unlock(&process.threads_lock);
    if (!slot)
        return NULL;
    /* The thread before may have ended without its destructors. */
    frames_end_thread(slot);
    slot->live.held_count = 0;
    locate_stack(slot, 0);
    slot->live.thread = define_thread(tid, routine);
    if (slot_flush(slot, false) == 0)
        slot_open_buffer(slot);
    else
        slot_seal(slot);
    if (has_end_key)
        pthread_setspecific(end_key, slot);
    return slot;
}

static void give_slot(void *routine)
{
    /* A signal handler may have come first. */
    struct slot *slot = own_slot() ? own_slot() : take_slot((uintptr_t)routine);
    if (slot) {
        calltap_thread.slot = slot;
        calltap_thread.epoch = calltap_recorder.epoch;
    } else {
        process.slot_retry_ns = clock_ns(CLOCK_MONOTONIC_COARSE) + RETRY_NS;
    }
}

static struct slot *slot_of_routine(uintptr_t routine)
{
    if (!own_slot() && clock_ns(CLOCK_MONOTONIC_COARSE) >= process.slot_retry_ns &&
        process_is_own())
        calltap_section(give_slot, (void *)routine);
    return own_slot();
}

struct slot *thread_slot(void)
{
    return slot_of_routine(0);
}

static void prepare_for_threads(void *unused)
{
    (void)unused;
    descriptors_keep();
    /* An older glibc has keys only once libpthread has been loaded. */
    if (!has_end_key)
        threads_start();
    for (const struct agent *agent = runtime.agents; agent; agent = agent->next)
        if (agent->before_threads)
            agent->before_threads();
}

void calltap_before_thread(void)
{
    if (process.threaded || !process_is_own() || calltap_thread.guard)
        return;
    process.threaded = true;
    process_attach();
    calltap_section(prepare_for_threads, NULL);
}

void calltap_thread_started(uintptr_t routine, size_t stack_size)
{
    if (!process_start() || !process_attach())
        return;
    struct slot *slot = slot_of_routine(routine);
    if (slot)
        locate_stack(slot, stack_size);
    for (const struct agent *agent = runtime.agents; agent; agent = agent->next)
        if (agent->thread_started)
            agent->thread_started();
}

static void define_name(int tid, const char *name, bool is_languages)
{
    struct definition definition;
    if (!definition_open(&definition, DEFINE_THREAD_NAME, strlen(name)))
        return;
    entry_number(&definition.entry, (uint64_t)tid);
    entry_bytes(&definition.entry, name, strnlen(name, LONGEST_NAME));
    entry_number(&definition.entry, is_languages);
    definition_close(&definition);
}

void calltap_thread_named(int tid, const char *name)
{
    define_name(tid, name, false);
}

void thread_named_by_language(int tid, const char *name)
{
    if (process_attach() && thread_slot())
        define_name(tid, name, true);
}
