/*
 * The Python frames of a thread that has just been sampled. They are on the heap, and not in the
 * sample's copy of the stack, so the launcher wakes at each sample to read them from the process.
 */
#include "launcher/sampler/managed.h"

#include "common/files.h"

/* Frames that are read any later say nothing of the sample. */
#define LONGEST_DELAY_NS 20000000
#define SEARCH_AGAIN_NS 100000000
#define MAX_THREADS 100000 /* a list that changes meanwhile may lead anywhere */

/* In what a pthread_t points to, since glibc 2.4. */
#ifdef __aarch64__
#define TID_OFFSET 208
#else
#define TID_OFFSET 720
#endif

struct python_thread {
    pid_t inner_tid; /* in its own namespace */
    uint64_t state, searched_ns;
};

static uint64_t top_frame_if_own(const struct cpython *python, struct memory *memory,
                                 const struct python_thread *thread, uint64_t state)
{
    const uint64_t handle = state ? peek_word(memory, state + python->at.thread_handle) : 0;
    return handle && peek_int(memory, handle + TID_OFFSET) == thread->inner_tid
               ? cpython_top_frame(python, memory, state)
               : 0;
}

/* A thread has a state in each interpreter that it has entered. */
static uint64_t search(const struct cpython *python, struct memory *memory,
                       struct python_thread *thread)
{
    unsigned left = MAX_THREADS;
    for (uint64_t interpreter = peek_word(memory, python->runtime + python->at.interpreters);
         interpreter && --left > 0;
         interpreter = peek_word(memory, interpreter + python->at.next_interpreter)) {
        for (thread->state = peek_word(memory, interpreter + python->at.threads);
             thread->state && left > 1;
             thread->state = peek_word(memory, thread->state + python->at.next_thread), left--) {
            const uint64_t frame = top_frame_if_own(python, memory, thread, thread->state);
            if (frame)
                return frame;
        }
    }
    return 0;
}

static uint64_t top_frame(struct managed_process *process, struct remote_memory *remote, pid_t tid,
                          bool is_certain)
{
    struct python_thread *thread =
        map_value(&process->python_threads, (uint64_t)tid, sizeof *thread);
    if (!thread->inner_tid)
        thread->inner_tid = procfs_inner_pid(tid);
    const uint64_t frame =
        top_frame_if_own(&process->python, &remote->memory, thread, thread->state);
    if (frame || (!is_certain && remote->now_ns - thread->searched_ns < SEARCH_AGAIN_NS))
        return frame;
    thread->searched_ns = remote->now_ns;
    return search(&process->python, &remote->memory, thread);
}

/* On a busy machine the sampler often gets its CPU because the thread has gone to sleep. */
static bool is_still_running(pid_t pid, pid_t tid)
{
    char *path OWNED = format("/proc/%d/task/%d/stat", pid, tid), line[128];
    file_read_line(path, line, sizeof line);
    const char *end_of_name = strrchr(line, ')');
    return end_of_name && strncmp(end_of_name, ") R", 3) == 0;
}

struct reading {
    const struct cpython *python;
    struct memory *memory;
    struct python_frame frame;
};

static bool describe(const void *context, unsigned depth, struct managed_frame *described)
{
    const struct reading *reading = context;
    return depth == 0 &&
           cpython_describe(reading->python, reading->memory, &reading->frame, described);
}

void python_add_frames(struct managed_sampler *sampler, struct managed_process *process,
                       const struct python_sample *sample, struct sampled_stack *stack)
{
    struct managed_runtime *runtime = &process->runtimes[LANGUAGE_PYTHON];
    if (!runtime->file || runtime->state == RUNTIME_UNREADABLE)
        return;
    struct reading reading = {&process->python,
                              .memory = remote_memory_of(&sampler->remote, sample->pid, 0)};
    if (runtime->state == RUNTIME_UNTRIED) {
        const struct runtime_exports exports = runtime_exports(runtime);
        peek_word(reading.memory, exports.exports.find(&exports.exports, CPYTHON_MARK));
        runtime_opened(sampler, runtime,
                       cpython_open(&process->python, reading.memory, &exports.exports));
    }
    if (runtime->state != RUNTIME_READABLE ||
        sampler->remote.now_ns - sample->time_ns > LONGEST_DELAY_NS)
        return;
    const size_t before = stack->depth;
    uint64_t next = top_frame(process, &sampler->remote, sample->tid, sample->is_in_interpreter);
    bool is_whole = true;
    for (unsigned left = 2 * MAX_STACK_DEPTH; next && is_whole; left--) {
        if (!cpython_read_frame(reading.python, reading.memory, &next, &reading.frame)) {
            is_whole = left > 1;
            continue;
        }
        is_whole = managed_add_frame(sampler, runtime,
                                     cpython_key(reading.python, reading.memory, &reading.frame),
                                     describe, &reading, stack) &&
                   left > 1;
        next = sample->has_no_stack ? 0 : next;
    }
    if (stack->depth > before && !is_still_running(sample->pid, sample->tid))
        stack->depth = before;
    if (stack->depth > before && !is_whole)
        stack->frames[stack->depth++] = (struct raw_frame){0, FRAME_TRUNCATED};
}
