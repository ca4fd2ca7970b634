/* What the os agent's records say of one process: its files, its heap and its threads' scheduling.
 */
#ifndef CALLTAP_ANALYSIS_OS_OS_H
#define CALLTAP_ANALYSIS_OS_OS_H

#include "analysis/os/heap.h"
#include "analysis/records/cursor.h"
#include "analysis/symbols/symbols.h"
#include "support/dictionary.h"

/* What one thread did from one site to one file. */
struct file_sums {
    int64_t tid;
    uint32_t site;
    uint64_t name; /* a blob */
    uint64_t reads, read_bytes, writes, write_bytes, total_ns, opens, errors;
};

/* The allocations of the sites that have one name, or one stack. */
struct allocation_sums {
    struct heap_group group;
    const struct site *site; /* the first of them */
    bool of_stack;
};

/* What the scheduler counted between a thread's first reading and its last. Each may be UNKNOWN. */
struct thread_schedule {
    int64_t tid, running_ns, preempted_ns, blocked_ns, switches, migrations;
};

struct os_analysis {
    const struct process *process;
    const struct selection *selection;
    struct symbols *symbols;

    struct dictionary files;       /* of struct file_sums */
    struct dictionary allocations; /* of struct allocation_sums */
    bool lapsed;                   /* blocks may have been freed while the recording was off */
    VECTOR(struct thread_schedule) threads;

    struct os_state *state;
};

/* For an analysis with its first fields set. False, with nothing to free, if it would be empty. */
bool os_prepare(struct os_analysis *analysis);

/* Fills in the results. Unlike os_prepare, it may run for several processes at once. */
void os_read(struct os_analysis *analysis);

void os_free(struct os_analysis *analysis);

/* One of the three readers, each of which takes the records of one API in the order of their ends.
 */
struct os_reader {
    const char *api;
    void *(*begin)(struct os_analysis *analysis);
    void (*take)(void *state, const struct thread_cursor *cursor);
    void (*end)(void *state); /* it frees the state */
};

extern const struct os_reader io_reader, memory_reader, schedule_reader;

#endif
