/*
 * The Python and Java frames of samples. Java's are found in a sample's copy of the stack. Python's
 * are on the heap, and so are read from the process itself, as soon after the sample as can be.
 */
#ifndef CALLTAP_SAMPLER_MANAGED_H
#define CALLTAP_SAMPLER_MANAGED_H

#include "languages/cpython.h"
#include "languages/hotspot.h"
#include "launcher/sampler/remote_memory.h"
#include "launcher/sampler/unwind.h"

/* The frames of one sample, from the innermost outwards. One is always left for the mark of a cut.
 */
struct sampled_stack {
    struct raw_frame frames[MAX_STACK_DEPTH];
    size_t depth;
};

static inline bool stack_has_room(const struct sampled_stack *stack)
{
    return stack->depth < MAX_STACK_DEPTH - 1;
}

/* What all processes share. */
struct managed_sampler {
    struct writer *writer;
    struct remote_memory remote;
    struct dictionary modules; /* their ids, by language, function and file */
    size_t runtimes;           /* of the processes that are alive */
    bool told_of_denial;
};

/* A language's runtime in one process. Zeroed, it has not been met. */
struct managed_runtime {
    const struct mapped_file *file;
    uint64_t bias;
    enum { RUNTIME_UNTRIED, RUNTIME_READABLE, RUNTIME_UNREADABLE } state;
    struct map frames; /* by key */
};

struct managed_process {
    struct managed_runtime runtimes[LANGUAGE_COUNT];
    struct cpython python;
    struct map python_threads; /* by tid */
    struct hotspot *jvm;
    unsigned jvm_attempts;
};

/* ---- managed.c ---- */

/* Keeps the symbols of a file that is a language's runtime. */
void managed_examine(struct mapped_file *file, const struct elf_file *elf);

/* Takes note of a frame of the process's, which is at `address` there and at `in_file` in its file.
 */
void managed_meet(struct managed_sampler *sampler, struct managed_process *process,
                  const struct mapped_file *file, uint64_t address, uint64_t in_file);

void managed_process_free(struct managed_sampler *sampler, struct managed_process *process);
void managed_sampler_free(struct managed_sampler *sampler);

/* For the two files below. */
struct runtime_exports {
    struct exports exports;
    const struct managed_runtime *runtime;
};
struct runtime_exports runtime_exports(const struct managed_runtime *runtime);

/* Sets the state, after an attempt to open the runtime. */
void runtime_opened(struct managed_sampler *sampler, struct managed_runtime *runtime, bool opened);

/* As hotspot_describe, for the frame that `context` has. */
typedef bool frame_describer(const void *context, unsigned depth, struct managed_frame *described);

/* Adds what a frame stands for, which is described only if its key is new. False if that fails. */
bool managed_add_frame(struct managed_sampler *sampler, struct managed_runtime *runtime,
                       uint64_t key, frame_describer *describe, const void *context,
                       struct sampled_stack *stack);

/* ---- python.c ---- */

struct python_sample {
    pid_t pid, tid;
    uint64_t time_ns;
    bool is_in_interpreter; /* else it may be of a thread that is not Python's */
    bool has_no_stack;      /* so it gets the innermost frame alone */
};

/* Adds the thread's frames, unless they are no longer those of its sample. */
void python_add_frames(struct managed_sampler *sampler, struct managed_process *process,
                       const struct python_sample *sample, struct sampled_stack *stack);

/* ---- java.c ---- */

enum java_walk { JAVA_NONE, JAVA_CUT, JAVA_WHOLE };

/*
 * Adds the frames from one of generated code outwards, unless that is no JVM's that can be read.
 * After JAVA_WHOLE, `unwinding` is at the native code that called the outermost.
 */
enum java_walk java_add_frames(struct managed_sampler *sampler, struct managed_process *process,
                               pid_t pid, struct unwinding *unwinding, struct sampled_stack *stack);

#endif
