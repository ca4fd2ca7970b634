/*
 * The timer agent, for an explicit --sample where perf events are forbidden. Each thread gets a
 * timer on its own CPU clock, and so a signal only while it runs.
 */
#include "agents/timer/timer.h"

#include <pthread.h>
#include <sys/mman.h>

/* The thread may be on a small fiber. The program's SA_ONSTACK handlers use this stack too. */
#define SIGNAL_STACK_SIZE (256 << 10)

static __thread struct {
    bool has_timer;
    int timer;
    void *signal_stack;
} own;

static bool is_sampled, has_key;
static pthread_key_t end_key;

void timer_stop(void)
{
    if (own.has_timer)
        syscall(SYS_timer_delete, own.timer);
    own.has_timer = false;
}

static void add_signal_stack(void)
{
    stack_t stack;
    if (sigaltstack(NULL, &stack) != 0 || !(stack.ss_flags & SS_DISABLE) ||
        !(own.signal_stack = calltap_map(-1, 0, SIGNAL_STACK_SIZE)))
        return;
    mprotect(own.signal_stack, (size_t)getpagesize(), PROT_NONE);
    sigaltstack(&(stack_t){.ss_sp = own.signal_stack, .ss_size = SIGNAL_STACK_SIZE}, NULL);
}

static void remove_signal_stack(void *unused)
{
    (void)unused;
    stack_t stack;
    if (own.signal_stack && sigaltstack(NULL, &stack) == 0 &&
        (stack.ss_sp != own.signal_stack ||
         sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0))
        calltap_unmap(own.signal_stack, SIGNAL_STACK_SIZE);
    own.signal_stack = NULL;
}

static void start_timer(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TIMER_SIGNAL};
    const struct timespec period = {(time_t)(timer_memory->period_ns / 1000000000),
                                    (long)(timer_memory->period_ns % 1000000000)};
    event._sigev_un._tid = own_thread_id();
    /* glibc installs its own handler as it starts the first thread. */
    handler_install();
    own.has_timer = syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &own.timer) == 0;
    if (own.has_timer)
        syscall(SYS_timer_settime, own.timer, 0, &(struct itimerspec){period, period}, NULL);
    else
        NOTE_ONCE("some threads are not sampled, as they could have no timer (raise `ulimit -i`)");
}

static void end_thread(void *unused)
{
    timer_stop();
    calltap_section(remove_signal_stack, unused);
}

static void begin_thread(void *unused)
{
    (void)unused;
    add_signal_stack();
    start_timer();
}

static void thread_started(void)
{
    if (!is_sampled || !has_key)
        return;
    calltap_section(begin_thread, NULL);
    pthread_setspecific(end_key, &own);
}

static void before_threads(void)
{
    has_key = has_key || pthread_key_create(&end_key, end_thread) == 0;
}

/* A forked child has no timer, and has the signal stack of the thread that forked. */
static void start(const struct settings *settings)
{
    (void)settings;
    own.has_timer = false;
    if ((is_sampled = slots_open()))
        begin_thread(NULL);
}

static void before_end(void)
{
    if (!is_sampled)
        return;
    /* As for a thread of glibc's own, or as an older glibc loads libpthread. */
    if (!has_key && handler_install())
        calltap_note("some samples are missing, as glibc took the timer's signal back");
    slots_add_end();
}

static struct agent agent = {
    .name = "timer",
    .start = start,
    .before_threads = before_threads,
    .thread_started = thread_started,
    .before_end = before_end,
};

__attribute__((constructor)) static void load(void)
{
    calltap_register(&agent);
}
