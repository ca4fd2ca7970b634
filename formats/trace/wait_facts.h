/* The facts of the wait agent, as writer and reader share them. */
#ifndef CALLTAP_FORMATS_TRACE_WAIT_FACTS_H
#define CALLTAP_FORMATS_TRACE_WAIT_FACTS_H

#define WAIT_API "wait"

/*
 * A call that blocked for long, with its site, start and end. `function` is its name, and `kind` an
 * enum blocking, which says what `object` is. It is 0 where there is none. `waker` is the tid of a
 * thread that has woken this one and has not recorded `woke` yet, or 0. If the process ends now, it
 * never will.
 */
#define BLOCKED_PROTOTYPE "void blocked(text function, uint kind, size object, uint waker)"

/* A call that woke a waiter of a futex, however short it was. `held` is as in handoff_facts.h. */
#define WOKE_PROTOTYPE "void woke(ptr futex, size held)"

enum blocking {
    BLOCKED_OTHER,
    BLOCKED_SLEEPING,  /* also a poll or a futex wait that timed out */
    BLOCKED_READING,   /* the inode of a pipe; also a poll that ended with a descriptor readable */
    BLOCKED_WRITING,   /* likewise */
    BLOCKED_ON_SIGNAL, /* also any call that a signal interrupted */
    BLOCKED_ON_CHILD,  /* the pid that it returned */
    BLOCKED_ON_FUTEX,  /* its address */
};

#endif
