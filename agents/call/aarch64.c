/*
 * Closures on aarch64. libffi's return either x0 or q0 there, and drop x8 and x16, which hold the
 * address for a large result and the slot for lazy binding. These are a table of stubs instead.
 */
#include "agents/call/call.h"

#ifdef __aarch64__

#define STUBS 8192
#define STUB_SIZE 12
#define QUOTED(number) #number
#define IN_DIGITS(number) QUOTED(number)

/* The results replace the arguments. */
struct registers {
    word frame, return_address;
    word integers[CALL_INTEGER_REGISTERS], result_address, stub;
    long double reals[CALL_REAL_REGISTERS];
    word stack[];
};

_Static_assert(sizeof(struct registers) == 224, "as in the instructions below");

#pragma GCC visibility push(hidden)
extern const char closure_stubs[];
void closure_entered(struct registers *registers);
void closure_call(struct registers *registers, void *real, const void *slot, word stack_words);
#pragma GCC visibility pop

/* `hint 34` is the landing pad of branch protection. */
/* clang-format off */
__asm__(".pushsection .text.closures, \"ax\"\n"
        ".balign 4\n"
        ".globl closure_stubs, closure_call\n"
        ".hidden closure_stubs, closure_call\n"
        "closure_stubs:\n"
        "    .cfi_startproc\n"
        "    .rept " IN_DIGITS(STUBS) "\n"
        "    hint 34\n"
        "    adr x17, .\n"
        "    b 1f\n"
        "    .endr\n"
        "1:  stp x29, x30, [sp, -224]!\n"
        "    .cfi_def_cfa_offset 224\n"
        "    .cfi_offset x29, -224\n"
        "    .cfi_offset x30, -216\n"
        "    mov x29, sp\n"
        "    stp x0, x1, [sp, 16]\n"
        "    stp x2, x3, [sp, 32]\n"
        "    stp x4, x5, [sp, 48]\n"
        "    stp x6, x7, [sp, 64]\n"
        "    stp x8, x17, [sp, 80]\n"
        "    stp q0, q1, [sp, 96]\n"
        "    stp q2, q3, [sp, 128]\n"
        "    stp q4, q5, [sp, 160]\n"
        "    stp q6, q7, [sp, 192]\n"
        "    mov x0, sp\n"
        "    bl closure_entered\n"
        "    ldp x0, x1, [sp, 16]\n"
        "    ldp q0, q1, [sp, 96]\n"
        "    ldp q2, q3, [sp, 128]\n"
        "    ldp x29, x30, [sp], 224\n"
        "    .cfi_def_cfa_offset 0\n"
        "    .cfi_restore x29\n"
        "    .cfi_restore x30\n"
        "    ret\n"
        "    .cfi_endproc\n"
        "closure_call:\n"
        "    .cfi_startproc\n"
        "    stp x29, x30, [sp, -32]!\n"
        "    .cfi_def_cfa_offset 32\n"
        "    .cfi_offset x29, -32\n"
        "    .cfi_offset x30, -24\n"
        "    mov x29, sp\n"
        "    .cfi_def_cfa_register x29\n"
        "    str x0, [x29, 16]\n"
        "    mov x9, x0\n"
        "    mov x17, x1\n"
        "    mov x16, x2\n"
        "    sub x10, x29, x3, lsl 3\n"
        "    and sp, x10, -16\n"
        "    add x11, x9, 224\n"
        "2:  cbz x3, 3f\n"
        "    sub x3, x3, 1\n"
        "    ldr x10, [x11, x3, lsl 3]\n"
        "    str x10, [sp, x3, lsl 3]\n"
        "    b 2b\n"
        "3:  ldp x0, x1, [x9, 16]\n"
        "    ldp x2, x3, [x9, 32]\n"
        "    ldp x4, x5, [x9, 48]\n"
        "    ldp x6, x7, [x9, 64]\n"
        "    ldr x8, [x9, 80]\n"
        "    ldp q0, q1, [x9, 96]\n"
        "    ldp q2, q3, [x9, 128]\n"
        "    ldp q4, q5, [x9, 160]\n"
        "    ldp q6, q7, [x9, 192]\n"
        "    blr x17\n"
        "    ldr x9, [x29, 16]\n"
        "    stp x0, x1, [x9, 16]\n"
        "    stp q0, q1, [x9, 96]\n"
        "    stp q2, q3, [x9, 128]\n"
        "    mov sp, x29\n"
        "    ldp x29, x30, [sp], 32\n"
        "    .cfi_def_cfa sp, 0\n"
        "    .cfi_restore x29\n"
        "    .cfi_restore x30\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".popsection");
/* clang-format on */

static const struct binding *bindings[STUBS];

const void *closure_forward(const struct binding *binding, void **arguments, void *result)
{
    (void)arguments;
    struct registers *registers = result;
    closure_call(registers, binding->real, binding->key, binding->traced->stack_words);
    return is_real(binding->traced->result) ? (void *)registers->reals : registers->integers;
}

__attribute__((used)) void closure_entered(struct registers *registers)
{
    void *arguments[CALL_REGISTERS + 1];
    for (int i = 0; i < CALL_INTEGER_REGISTERS; i++)
        arguments[i] = &registers->integers[i];
    for (int i = 0; i < CALL_REAL_REGISTERS; i++)
        arguments[CALL_INTEGER_REGISTERS + i] = &registers->reals[i];
    arguments[CALL_REGISTERS] = registers->stack;
    binding_trace(bindings[(registers->stub - (word)closure_stubs) / STUB_SIZE], arguments,
                  registers->return_address, registers);
}

const void *closures_start(void)
{
    return closure_stubs;
}

void *closure_new(struct binding *binding)
{
    static size_t made;
    if (made == STUBS)
        return NULL;
    bindings[made] = binding;
    return (void *)&closure_stubs[STUB_SIZE * made++];
}

#endif
