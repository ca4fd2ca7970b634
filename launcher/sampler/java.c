/* The Java frames in a sample's copy of a stack. Their names are read from the JVM as it runs. */
#include "launcher/sampler/managed.h"

/* Code is seldom freed and replaced this soon. Code that is newer is found by a second attempt. */
#define CODE_LASTS_NS 250000000

#define MOST_ATTEMPTS 8 /* a JVM runs some generated code before it has all that is needed */

struct reading {
    const struct hotspot *jvm;
    struct memory *memory;
    struct java_frame frame;
};

static bool describe(const void *context, unsigned depth, struct managed_frame *described)
{
    const struct reading *reading = context;
    return hotspot_describe(reading->jvm, reading->memory, &reading->frame, depth, described);
}

static void open_jvm(struct managed_sampler *sampler, struct managed_process *process, pid_t pid)
{
    struct managed_runtime *runtime = &process->runtimes[LANGUAGE_JAVA];
    const struct runtime_exports exports = runtime_exports(runtime);
    if (!process->jvm)
        process->jvm = allocate(sizeof *process->jvm);
    const bool opened =
        hotspot_open(process->jvm, remote_memory_of(&sampler->remote, pid, 0), &exports.exports);
    if (opened || ++process->jvm_attempts == MOST_ATTEMPTS)
        runtime_opened(sampler, runtime, opened);
}

/* False where a frame in the code cache could not be read. */
static bool walk(struct managed_sampler *sampler, struct managed_process *process,
                 struct memory *memory, struct hotspot_cursor *cursor, struct sampled_stack *stack)
{
    struct reading reading = {process->jvm, .memory = memory};
    while (hotspot_next(reading.jvm, memory, cursor, &reading.frame))
        if (!managed_add_frame(sampler, &process->runtimes[LANGUAGE_JAVA], reading.frame.key,
                               describe, &reading, stack))
            return !stack_has_room(stack);
    return cursor->pc == reading.jvm->call_stub_return ||
           !hotspot_has_code(reading.jvm, cursor->pc);
}

enum java_walk java_add_frames(struct managed_sampler *sampler, struct managed_process *process,
                               pid_t pid, struct unwinding *unwinding, struct sampled_stack *stack)
{
    const struct managed_runtime *runtime = &process->runtimes[LANGUAGE_JAVA];
    if (runtime->file && runtime->state == RUNTIME_UNTRIED)
        open_jvm(sampler, process, pid);
    const struct hotspot_cursor start = unwind_java_cursor(unwinding);
    if (runtime->state != RUNTIME_READABLE || !hotspot_has_code(process->jvm, start.pc))
        return JAVA_NONE;
    const size_t before = stack->depth;
    struct hotspot_cursor cursor = start;
    if (!walk(sampler, process, remote_memory_of(&sampler->remote, pid, CODE_LASTS_NS), &cursor,
              stack)) {
        stack->depth = before;
        cursor = start;
        walk(sampler, process, remote_memory_of(&sampler->remote, pid, 0), &cursor, stack);
    }
    if (stack->depth == before)
        return JAVA_NONE;
    return cursor.is_whole && unwind_from_java(unwinding, &cursor) ? JAVA_WHOLE : JAVA_CUT;
}
