/* Slow paths: nothing interrupts them, and they have stacks of their own. */
#include "preload/runtime.h"
#include "preload/valgrind.h"

#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SIGNAL_BIT(number) (1ULL << ((number)-1))

/* Blocked, these would kill a program that handles them, as a sandbox does SIGSYS. */
#define SYNCHRONOUS_SIGNALS (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGSYS))

#define STACK_SIZE sizeof process.first_stack
#define IDLE_STACKS 16

void calltap_add_overhead(uint64_t began)
{
    if (process.live)
        __atomic_fetch_add(&process.live->overhead, recorder_now() - began, __ATOMIC_RELAXED);
}

/* ---- Holding interruptions back ---- */

/*
 * Blocking the signal that cancels is not enough: any library that restores its mask through libc
 * unblocks it. And libc's handler of that signal looks at the type alone.
 */
struct cancellation calltap_hold_cancellation(void)
{
    struct cancellation before;
    pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &before.type);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before.state);
    return before;
}

void calltap_allow_cancellation(struct cancellation before)
{
    pthread_setcancelstate(before.state, NULL);
    pthread_setcanceltype(before.type, NULL);
}

void section_begin(struct section *section)
{
    uint64_t blocked = ~SYNCHRONOUS_SIGNALS;
    section->saved_errno = errno;
    section->guard = calltap_thread.guard;
    if (section->guard == GUARD_RUNTIME)
        return;
    section->began = process.live ? recorder_now() : 0;
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, &section->signals, sizeof blocked);
    guard_set(GUARD_RUNTIME);
    section->holds_cancellation = !is_single_threaded();
    if (section->holds_cancellation)
        section->cancellation = calltap_hold_cancellation();
}

void section_end(const struct section *section)
{
    if (section->guard != GUARD_RUNTIME) {
        if (section->began && !calltap_thread.own_work)
            calltap_add_overhead(section->began);
        guard_set(section->guard);
        /* Before a handler can run, since it may never return. */
        if (section->holds_cancellation)
            calltap_allow_cancellation(section->cancellation);
        syscall(SYS_rt_sigprocmask, SIG_SETMASK, &section->signals, NULL, sizeof section->signals);
    }
    errno = section->saved_errno;
}

/* ---- Stacks ---- */

__attribute__((visibility("hidden"))) void call_on_stack(void *context, void (*work)(void *),
                                                         void *top);

/* clang-format off */
__asm__(".pushsection .text.call_on_stack, \"ax\"\n"
        ".balign 16\n"
        ".globl call_on_stack\n"
        ".hidden call_on_stack\n"
        ".type call_on_stack, %function\n"
        "call_on_stack:\n"
        "    .cfi_startproc\n"
#ifdef __x86_64__
        "    push %rbp\n"
        "    .cfi_def_cfa_offset 16\n"
        "    .cfi_offset %rbp, -16\n"
        "    mov %rsp, %rbp\n"
        "    .cfi_def_cfa_register %rbp\n"
        "    mov %rdx, %rsp\n"
        "    call *%rsi\n"
        "    leave\n"
        "    .cfi_def_cfa %rsp, 8\n"
#else
        "    stp x29, x30, [sp, -16]!\n"
        "    .cfi_def_cfa_offset 16\n"
        "    .cfi_offset x29, -16\n"
        "    .cfi_offset x30, -8\n"
        "    mov x29, sp\n"
        "    .cfi_def_cfa_register x29\n"
        "    mov sp, x2\n"
        "    blr x1\n"
        "    mov sp, x29\n"
        "    ldp x29, x30, [sp], 16\n"
        "    .cfi_def_cfa sp, 0\n"
        "    .cfi_restore x29\n"
        "    .cfi_restore x30\n"
#endif
        "    ret\n"
        "    .cfi_endproc\n"
        ".size call_on_stack, . - call_on_stack\n"
        ".popsection");
/* clang-format on */

/* Only threads that are in sections at the same time need more than the process's first. */
static void *idle_stacks[IDLE_STACKS];

__attribute__((noinline)) static uint8_t *take_stack(void)
{
    if (!__atomic_exchange_n(&process.first_stack_is_taken, true, __ATOMIC_ACQUIRE))
        return process.first_stack;
    uint8_t *stack = pool_take(idle_stacks, IDLE_STACKS);
    return stack ? stack : calltap_map(-1, 0, STACK_SIZE);
}

__attribute__((noinline)) static void give_back_stack(uint8_t *stack)
{
    if (stack == process.first_stack)
        __atomic_store_n(&process.first_stack_is_taken, false, __ATOMIC_RELEASE);
    else if (!pool_put(idle_stacks, IDLE_STACKS, stack))
        calltap_unmap(stack, STACK_SIZE);
}

void calltap_section(void (*work)(void *context), void *context)
{
    struct section section;
    section_begin(&section);
    /* Valgrind would take a switch to a nearby stack for a huge frame. */
    uint8_t *stack = calltap_thread.on_runtime_stack || under_valgrind() ? NULL : take_stack();
    if (stack) {
        calltap_thread.on_runtime_stack = true;
        call_on_stack(context, work, stack + STACK_SIZE);
        calltap_thread.on_runtime_stack = false;
        give_back_stack(stack);
    } else {
        work(context);
    }
    section_end(&section);
}

struct once {
    bool *done;
    void (*prepare)(void);
};

static void run_once(void *context)
{
    const struct once *once = context;
    calltap_lock(&process.once_lock);
    if (!*once->done)
        once->prepare();
    __atomic_store_n(once->done, true, __ATOMIC_RELEASE);
    calltap_unlock(&process.once_lock);
}

void calltap_once(bool *done, void (*prepare)(void))
{
    if (!LIKELY(__atomic_load_n(done, __ATOMIC_ACQUIRE)))
        calltap_section(run_once, &(struct once){done, prepare});
}
