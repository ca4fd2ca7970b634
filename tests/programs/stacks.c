/* Traced calls at the end of known stacks. */
#include "check.h"

#include <signal.h>

#define FRAME __attribute__((noinline)) static

static pthread_mutex_t shared = PTHREAD_MUTEX_INITIALIZER;

FRAME void leaf(void)
{
    pthread_mutex_lock(&shared);
    pthread_mutex_unlock(&shared);
}

FRAME void left(void)
{
    leaf();
}

/* Its frame has no fixed size, and is aligned beyond what the ABI promises. */
FRAME void right(long size)
{
    _Alignas(64) volatile char fixed[64], varying[size];
    fixed[0] = varying[0] = 0;
    leaf();
}

FRAME void *worker(void *unused)
{
    left();
    return unused;
}

FRAME void paths(char **arguments)
{
    for (long i = number(arguments[0]); i > 0; i--) {
        left();
        right(1 + i % 300);
    }
    pthread_join(start_thread(worker, NULL), NULL);
}

FRAME void handler(int number)
{
    (void)number;
    leaf();
}

FRAME void interrupted(char **arguments)
{
    static char memory[1 << 16];
    struct sigaction action = {.sa_handler = handler, .sa_flags = arguments[0] ? SA_ONSTACK : 0};
    CHECK(sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = sizeof memory}, NULL) == 0);
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0 && raise(SIGUSR1) == 0);
}

FRAME void odd(long depth, long turns);

/* Each value of `turns` is another stack. */
FRAME void even(long depth, long turns)
{
    if (depth == 0)
        leaf();
    else
        (turns & 1 ? odd : even)(depth - 1, turns >> 1);
}

FRAME void odd(long depth, long turns)
{
    even(depth, turns);
}

FRAME void tree(char **arguments)
{
    for (long turns = 0; turns < number(arguments[1]); turns++)
        even(number(arguments[0]), turns);
}

FRAME void stuck(char **arguments)
{
    (void)arguments;
    pthread_mutex_lock(&shared);
    left();
}

#ifdef __x86_64__
/* It claims that its caller's frame is where its argument points. */
void misleading(void *frame, void (*function)(void));
__asm__(".text\nmisleading: .cfi_startproc\npush %rbp\nmov %rdi, %rbp\n.cfi_def_cfa %rbp, 16\n"
        "call *%rsi\npop %rbp\nret\n.cfi_endproc");
#else
#define misleading(frame, function) function()
#endif

FRAME void misled(char **arguments)
{
    for (; *arguments; arguments++)
        misleading((void *)number(*arguments), leaf);
}

int main(int argc, char **argv)
{
    (void)argc;
    return run_scenario((struct scenario[]){SCENARIO(paths),
                                            SCENARIO(interrupted),
                                            SCENARIO(tree),
                                            SCENARIO(stuck),
                                            SCENARIO(misled),
                                            {0}},
                        argv);
}
