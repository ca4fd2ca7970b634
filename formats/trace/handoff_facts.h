/*
 * The facts of Python's and Java's locks, as writer and reader share them. Such a lock makes no
 * call until a thread has to wait for it, so only its handoffs are known. Each fact follows the
 * call of libc's that did the waiting or the waking, and has its site and times.
 */
#ifndef CALLTAP_FORMATS_TRACE_HANDOFF_FACTS_H
#define CALLTAP_FORMATS_TRACE_HANDOFF_FACTS_H

/*
 * `lock` is the address that the thread slept on, which may be its own and not the lock's; or with
 * SHARED_LOCK, what all the processes that have the lock know it by.
 */
#define WAITED_PROTOTYPE "void waited(ptr lock, uint kind, uint woken)"

/* `held` is how long before its start the thread had both the lock and a waiter, as a raw time. */
#define RELEASED_PROTOTYPE "void released(ptr lock, uint kind, size held)"

#define SHARED_LOCK (1ULL << 63)

enum handoff_kind {
    HANDOFF_NONE,
    HANDOFF_PYTHON_GIL,
    HANDOFF_PYTHON_LOCK,
    HANDOFF_JAVA_MONITOR,
    HANDOFF_JAVA_LOCK,
    HANDOFF_FUTEX, /* which has the facts of wait_facts.h instead */
    HANDOFF_KINDS,
};

#endif
