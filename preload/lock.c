/*
 * The lock of the runtime and the agents. Its word names the thread that holds it, so one that will
 * never be released is taken over: after a fork, or a longjmp out of a signal handler.
 */
#include "preload/runtime.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/futex.h>

enum { HAS_WAITERS = 1, WAS_ASYNCHRONOUS = 2, HOLDER_SHIFT = 2 };

/* libc knows the id without a system call, and shows it in the thread's CPU clock. */
static int own_tid(void)
{
    /* A process that records nothing is spared a fault on the recorder's page. */
    const struct slot *slot = calltap_thread.slot ? own_slot() : NULL;
    clockid_t clock;
    if (LIKELY(slot))
        return slot->tid;
    return pthread_getcpuclockid(pthread_self(), &clock) == 0 ? ~clock >> 3 : own_thread_id();
}

bool thread_is_gone(int tid)
{
    /* A child of vfork shares its locks with its parent's threads. */
    pid_t pid = process.birth.pid ? (pid_t)process.birth.pid : getpid();
    return syscall(SYS_tgkill, pid, tid, 0) != 0 && errno == ESRCH;
}

static bool replace(int *lock, int expected, int wanted)
{
    return __atomic_compare_exchange_n(lock, &expected, wanted, false, __ATOMIC_ACQUIRE,
                                       __ATOMIC_RELAXED);
}

__attribute__((noinline)) static void wait_for(int *lock, int own)
{
    const struct timespec patience = {.tv_nsec = RETRY_NS};
    int saved_errno = errno;
    for (;;) {
        int found = __atomic_load_n(lock, __ATOMIC_RELAXED), holder = found >> HOLDER_SHIFT;
        if (!found || holder == own >> HOLDER_SHIFT || thread_is_gone(holder)) {
            if (replace(lock, found, own | HAS_WAITERS))
                break;
        } else if (replace(lock, found, found | HAS_WAITERS)) {
            syscall(SYS_futex, lock, FUTEX_WAIT_PRIVATE, found | HAS_WAITERS, &patience, NULL, 0);
        }
    }
    errno = saved_errno;
}

void calltap_lock(int *lock)
{
    int type = PTHREAD_CANCEL_DEFERRED;
    if (!is_single_threaded())
        pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &type);
    int own = own_tid() << HOLDER_SHIFT | (type == PTHREAD_CANCEL_DEFERRED ? 0 : WAS_ASYNCHRONOUS);
    if (!LIKELY(replace(lock, 0, own)))
        wait_for(lock, own);
}

void calltap_unlock(int *lock)
{
    int found = __atomic_exchange_n(lock, 0, __ATOMIC_RELEASE);
    if (found & HAS_WAITERS)
        syscall(SYS_futex, lock, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
    if (found & WAS_ASYNCHRONOUS)
        /* NOLINTNEXTLINE(cert-pos47-c,concurrency-thread-canceltype-asynchronous) */
        pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
}
