/* Unwinding a copy of a thread's stack, one frame at a time, with libunwind. */
#ifndef CALLTAP_SAMPLER_UNWIND_H
#define CALLTAP_SAMPLER_UNWIND_H

#include "languages/hotspot.h"
#include "launcher/sampler/modules.h"

#define MAX_REGISTERS 64

/* A thread as a sample caught it, and then each of its callers in turn. */
struct unwinding {
    uint64_t registers[MAX_REGISTERS]; /* by the kernel's numbers */
    uint64_t stack_start;
    struct bytes stack;
    bool interrupted; /* its address is that of an instruction, and not one to return to */
    bool described;   /* a table led to it, and not a frame pointer */
};

enum step { STEP_TO_CALLER, STEP_OUTERMOST, STEP_FAILED };

/* The registers that a sample must have. */
uint64_t unwind_register_mask(void);

/* `registers` are those of the mask, in order. */
void unwind_begin(struct unwinding *unwinding, const uint64_t *registers, struct bytes stack);

/* An address inside the instruction that the frame is at. */
uint64_t unwind_address(const struct unwinding *unwinding);

/* The same frame, for a walk through a JVM's code. */
struct hotspot_cursor unwind_java_cursor(const struct unwinding *unwinding);

/* Goes on from the end of such a walk, to the caller of the stub that it is in. */
bool unwind_from_java(struct unwinding *unwinding, const struct hotspot_cursor *cursor);

/* `file` is the frame's, or NULL, and `address` is unwind_address in that file. One thread only. */
enum step unwind_step(struct unwinding *unwinding, const struct mapped_file *file,
                      uint64_t address);

#endif
