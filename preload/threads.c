/*
 * Threads and their slots. A thread keeps its slot to its last instruction, since destructors that
 * run after ours still make calls. The slot is reused once the kernel no longer knows the thread.
 */
#include "preload/runtime.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FIRST_BUFFER_SIZE 4096
#define NAME_SIZE 16

static pthread_key_t end_key AT_START;
static bool has_end_key AT_START;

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
    definition_close(&definition);
}

static void thread_ending(void *unused)
{
    (void)unused;
    char name[NAME_SIZE] = "";
    struct slot *slot = own_slot();
    if (!slot)
        return;
    guard_set((uintptr_t)name);
    calls_drop_unwound(slot, UINTPTR_MAX);
    guard_set(0);
    prctl(PR_GET_NAME, name);
    define_end(slot, recorder_now(), name);
    __atomic_store_n(&slot->ended, true, __ATOMIC_RELEASE);
}

void threads_start(void)
{
    has_end_key = pthread_key_create(&end_key, thread_ending) == 0;
}

void threads_at_exit(bool interrupted)
{
    /* What is open of this thread's will never return. An exit inside a library stays pending. */
    struct slot *own = process.live ? own_slot() : NULL;
    if (own && own->live.depth > 0 && !own->live.frames[0].hides && !interrupted)
        calls_drop_unwound(own, UINTPTR_MAX);
    uint32_t count = process.live ? __atomic_load_n(&process.live->threads, __ATOMIC_ACQUIRE) : 0;
    for (uint32_t index = 0; index < count; index++) {
        char path[48], name[NAME_SIZE + 1];
        const struct slot *slot = process.slots[index];
        if (slot->ended)
            continue;
        snprintf(path, sizeof path, "/proc/self/task/%d/comm", slot->tid);
        /* Opening a file could race with the other threads, were they not about to end. */
        file_read_line(path, name, sizeof name);
        define_end(slot, 0, name);
    }
}

static bool is_gone(const struct slot *slot)
{
    return syscall(SYS_tgkill, process.birth.pid, slot->tid, 0) != 0 && errno == ESRCH;
}

static struct slot *find_unused(void)
{
    uint32_t count = process.live->threads;
    for (uint32_t index = 0; index < count; index++)
        if (process.slots[index]->ended && is_gone(process.slots[index]))
            return process.slots[index];
    /* A thread whose first call came after its destructors never says that it has ended. */
    struct slot *slot = count ? process.slots[process.next_probe++ % count] : NULL;
    return slot && is_gone(slot) ? slot : NULL;
}

static struct slot *add_slot(void)
{
    uint32_t index = process.live->threads;
    uint64_t offset = (index + 1ULL) * LIVE_SLOT_SIZE;
    if (index == LIVE_MAX_THREADS)
        return NULL;
    struct open_file file = descriptor_open(FILE_LIVE);
    int error =
        file.fd < 0 ? file.fd : file_reserve(file.fd, offset, LIVE_DATA_OFFSET + FIRST_BUFFER_SIZE);
    struct slot *slot = error ? NULL : file_map(file.fd, offset, LIVE_SLOT_SIZE);
    descriptor_close(file);
    if (!slot) {
        process.live->write_error = error ? (uint32_t)-error : ENOMEM;
        return NULL;
    }
    slot->index = index;
    slot->live.buffer.times_capacity = FIRST_BUFFER_SIZE * 3 / 8;
    slot->live.buffer.body_capacity = FIRST_BUFFER_SIZE * 5 / 8;
    process.slots[index] = slot;
    __atomic_store_n(&process.live->threads, index + 1, __ATOMIC_RELEASE);
    return slot;
}

/* Returns the thread's number, or 0. */
static uint32_t define_thread(int tid)
{
    char name[NAME_SIZE] = "";
    struct definition definition;
    prctl(PR_GET_NAME, name);
    if (!definition_open(&definition, DEFINE_THREAD, NAME_SIZE))
        return 0;
    uint32_t thread = ++process.thread_count;
    entry_number(&definition.entry, thread);
    entry_number(&definition.entry, (uint64_t)tid);
    entry_number(&definition.entry, recorder_now());
    entry_text(&definition.entry, name);
    entry_number(&definition.entry, (uint64_t)pthread_self());
    definition_close(&definition);
    return thread;
}

static struct slot *take_slot(void)
{
    int tid = gettid();
    calltap_lock(&process.threads_lock);
    struct slot *slot = find_unused();
    if (!slot)
        slot = add_slot();
    if (slot) {
        slot->tid = tid;
        slot->ended = false;
    }
    calltap_unlock(&process.threads_lock);
    if (!slot)
        return NULL;
    slot->live.depth = slot->live.held_count = 0;
    slot->live.thread = define_thread(tid);
    if (slot_flush(slot, false) == 0)
        slot_open_buffer(slot);
    else
        slot_seal(slot);
    if (has_end_key)
        pthread_setspecific(end_key, slot);
    return slot;
}

struct slot *thread_slot(void)
{
    struct slot *slot = own_slot();
    if (slot || clock_ns(CLOCK_MONOTONIC_COARSE) < process.slot_retry_ns || !process_is_own())
        return slot;
    struct section section;
    section_begin(&section);
    /* A signal handler may have come first. */
    slot = own_slot() ? own_slot() : take_slot();
    if (slot) {
        calltap_thread.slot = slot;
        calltap_thread.epoch = calltap_recorder.epoch;
    } else {
        process.slot_retry_ns = clock_ns(CLOCK_MONOTONIC_COARSE) + RETRY_NS;
    }
    section_end(&section);
    return slot;
}

void calltap_before_thread(void)
{
    if (process.threaded || !process_is_own() || calltap_thread.guard)
        return;
    process.threaded = true;
    process_attach();
    struct section section;
    section_begin(&section);
    descriptors_keep();
    for (const struct agent *agent = runtime.agents; agent; agent = agent->next)
        if (agent->before_threads)
            agent->before_threads();
    section_end(&section);
}

void calltap_thread_started(void)
{
    if (!process_start() || !process_attach())
        return;
    thread_slot();
    for (const struct agent *agent = runtime.agents; agent; agent = agent->next)
        if (agent->thread_started)
            agent->thread_started();
}

void calltap_thread_named(int tid, const char *name)
{
    struct definition definition;
    if (!definition_open(&definition, DEFINE_THREAD_NAME, NAME_SIZE))
        return;
    entry_number(&definition.entry, (uint64_t)tid);
    entry_text(&definition.entry, name);
    definition_close(&definition);
}
