/* The signal handler. glibc's sigaction refuses its signal, so this asks the kernel itself. */
#include "agents/timer/timer.h"
#include "common/files.h"

#include <stdlib.h>

#define HAS_RESTORER 0x04000000

typedef void handler(int signal, siginfo_t *info, void *context);

struct kernel_action {
    handler *function;
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

static handler *glibcs;

#ifdef __x86_64__
/* Debuggers and unwinders know a signal's frame by these very instructions. */
void return_from_handler(void);
__asm__(".pushsection .text.return_from_handler, \"ax\"\n"
        "    nop\n"
        ".globl return_from_handler\n"
        ".hidden return_from_handler\n"
        "return_from_handler:\n"
        "    movq $15, %rax\n"
        "    syscall\n"
        ".popsection");

static bool has_other_signal(const ucontext_t *context)
{
    uint64_t pending = 0, blocked;
    memcpy(&blocked, &context->uc_sigmask, sizeof blocked);
    syscall(SYS_rt_sigpending, &pending, sizeof pending);
    return (pending & ~blocked) != 0;
}

/*
 * From Linux 5.10 a CPU timer's signal is sent only on the way back to the program. Before that, a
 * tick that comes as a thread enters poll or a sleep ends it with EINTR, despite SA_RESTART. Such a
 * call has not begun to wait, and is made again. Its number is in the instruction before it.
 */
static void restart_interrupted_call(ucontext_t *context)
{
    enum { MOVE_TO_EAX = 0xB8, CALL_SIZE = 7, SMALLEST_PAGE = 4096 };
    greg_t *registers = context->uc_mcontext.gregs;
    const uint8_t *call = (const uint8_t *)registers[REG_RIP] - CALL_SIZE;
    uint32_t number;
    /* The `syscall` instruction leaves its return address in rcx. */
    if (registers[REG_RAX] != -EINTR || registers[REG_RCX] != registers[REG_RIP] ||
        registers[REG_RIP] % SMALLEST_PAGE < CALL_SIZE || call[0] != MOVE_TO_EAX ||
        call[5] != 0x0F || call[6] != 0x05 || has_other_signal(context))
        return;
    memcpy(&number, call + 1, sizeof number);
    /* These two have had their effect. */
    if (number != SYS_close && number != SYS_rt_sigreturn)
        registers[REG_RIP] -= CALL_SIZE;
}

static bool sends_signals_early(void)
{
    char release[32], *rest;
    file_read_line("/proc/sys/kernel/osrelease", release, sizeof release);
    long major = strtol(release, &rest, 10);
    return major < 5 || (major == 5 && strtol(rest + 1, NULL, 10) < 10);
}
#else
#define return_from_handler NULL

static void restart_interrupted_call(ucontext_t *context)
{
    (void)context;
}

static bool sends_signals_early(void)
{
    return false;
}
#endif

static bool restarts_calls;

static void on_signal(int signal, siginfo_t *info, void *context)
{
    if (info->si_code != SI_TIMER) {
        if (glibcs)
            glibcs(signal, info, context);
        return;
    }
    int saved_errno = errno;
    uint32_t state = __atomic_load_n(&timer_memory->state, __ATOMIC_RELAXED);
    if (state == TIMER_SAMPLING)
        slots_add_sample(context, 1 + (uint32_t)info->si_overrun);
    else if (state == TIMER_CLOSED)
        timer_stop();
    if (restarts_calls)
        restart_interrupted_call(context);
    errno = saved_errno;
}

bool handler_install(void)
{
    static bool asked;
    struct kernel_action old,
        ours = {on_signal, SA_SIGINFO | SA_RESTART | SA_ONSTACK, return_from_handler, UINT64_MAX};
    if (!asked)
        restarts_calls = sends_signals_early();
    asked = true;
    ours.flags |= ours.restorer ? HAS_RESTORER : 0;
    if (syscall(SYS_rt_sigaction, TIMER_SIGNAL, NULL, &old, sizeof old.mask) != 0 ||
        old.function == on_signal)
        return false;
    if (old.flags & SA_SIGINFO)
        glibcs = old.function;
    return syscall(SYS_rt_sigaction, TIMER_SIGNAL, &ours, NULL, sizeof ours.mask) == 0;
}
