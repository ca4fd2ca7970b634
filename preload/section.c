/* Slow paths, and the locks that they take. */
#include "preload/runtime.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/futex.h>

enum { UNLOCKED, LOCKED, CONTENDED };

#define SIGNAL_BIT(number) (1ULL << ((number)-1))

/* Blocked, these would kill a program that handles them, as a sandbox does SIGSYS. */
#define SYNCHRONOUS_SIGNALS (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGSYS))

void calltap_add_overhead(uint64_t began)
{
    if (process.live)
        __atomic_fetch_add(&process.live->overhead, recorder_now() - began, __ATOMIC_RELAXED);
}

void section_begin(struct section *section)
{
    uint64_t blocked = ~SYNCHRONOUS_SIGNALS;
    section->saved_errno = errno;
    section->guard = calltap_thread.guard;
    if (section->guard == GUARD_RUNTIME)
        return;
    section->began = process.live ? recorder_now() : 0;
    /* The raw call also holds back asynchronous cancellation, which libc's would let through. */
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, &section->signals, sizeof blocked);
    guard_set(GUARD_RUNTIME);
}

void section_end(const struct section *section)
{
    if (section->guard != GUARD_RUNTIME) {
        if (section->began && !calltap_thread.own_work)
            calltap_add_overhead(section->began);
        guard_set(section->guard);
        syscall(SYS_rt_sigprocmask, SIG_SETMASK, &section->signals, NULL, sizeof section->signals);
    }
    errno = section->saved_errno;
}

void calltap_lock(int *lock)
{
    int expected = UNLOCKED;
    if (__atomic_compare_exchange_n(lock, &expected, LOCKED, false, __ATOMIC_ACQUIRE,
                                    __ATOMIC_RELAXED))
        return;
    while (__atomic_exchange_n(lock, CONTENDED, __ATOMIC_ACQUIRE) != UNLOCKED)
        syscall(SYS_futex, lock, FUTEX_WAIT_PRIVATE, CONTENDED, NULL, NULL, 0);
}

void calltap_unlock(int *lock)
{
    if (__atomic_exchange_n(lock, UNLOCKED, __ATOMIC_RELEASE) == CONTENDED)
        syscall(SYS_futex, lock, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

void calltap_once(bool *done, void (*prepare)(void))
{
    if (LIKELY(__atomic_load_n(done, __ATOMIC_ACQUIRE)))
        return;
    struct section section;
    section_begin(&section);
    calltap_lock(&process.once_lock);
    if (!*done)
        prepare();
    __atomic_store_n(done, true, __ATOMIC_RELEASE);
    calltap_unlock(&process.once_lock);
    section_end(&section);
}
