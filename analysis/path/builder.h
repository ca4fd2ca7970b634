/*
 * What the builder of the graph and its topics share. The builder reads all threads side by side,
 * and tells a call's topic when the call starts and when it ends. It does that on a thread of its
 * own, where neither symbols nor the request's callback may be used. The graph goes to a temporary
 * file, so memory grows with the threads and the distinct stacks, and not with the run's length.
 *
 * This wait                                depends on
 * a receive, probe or wait for a request   the send
 * a send that blocked                      the receive
 * a collective                             the last member that it needs
 * a lock that has a condition or was       the release before it
 *   waited for much
 * the GIL, a lock of Python or Java        the release that ended the wait
 * a condition, semaphore or futex          the signal, post or wake
 * a barrier, a join                        the last to come, the thread's end
 * an OpenMP thread's start in a region     the fork
 * a wait for an OpenMP task                the latest task that was made or ended meanwhile
 * a device command                         its enqueue, and the command before it
 * clFinish, clWaitForEvents, a blocking    the command that it waited for
 *   transfer
 * a wait for a child                       the child's end
 * a read or a write on a pipe              the process at the other end
 * a loop of polls, naps or timed waits     what its last turn found
 *
 * A thread that a timer wakes, such as a monitor, holds up others only if they were already waiting
 * when it fired. supervisors.c has the other kind of thread that would lead the walk astray.
 */
#ifndef CALLTAP_ANALYSIS_PATH_BUILDER_H
#define CALLTAP_ANALYSIS_PATH_BUILDER_H

#include "analysis/locks/holders.h"
#include "analysis/path/lines.h"
#include "analysis/records/cursor.h"
#include "analysis/records/facts.h"
#include "formats/trace/wait_facts.h"
#include "support/parallel.h"

struct builder;
struct thread_line;

/* Whatever has things to do at certain times. `act` returns false once it has no more. */
struct actor {
    int64_t due; /* see due_at */
    bool (*act)(struct builder *builder, struct actor *actor);
    /* Optional, before a turn: fetches into the CPU's cache what is so many pointers away. */
    void (*prefetch)(const struct actor *actor, unsigned depth);
};

#define PREFETCH_DEPTH 3
#define CACHE_LINE 64

static inline void prefetch_bytes(const void *first, size_t size)
{
    for (size_t offset = 0; offset < size; offset += CACHE_LINE)
        __builtin_prefetch((const char *)first + offset);
    __builtin_prefetch((const char *)first + size - 1);
}

/* At one instant, causes come before the waits that they end. */
static inline int64_t due_at(int64_t time_ns, bool ends_wait)
{
    return 2 * time_ns + ends_wait;
}

/* Which records of a function are steps. The others count as own code. */
enum relevance { NEVER, IF_LONG, IF_ORDERED, ALWAYS };

/* What a function's records mean for the graph. */
struct role {
    const struct path_topic *topic; /* or NULL, for a call that only takes time */
    enum relevance relevance;
    enum activity_kind kind;
    int action, parameter; /* the topic's own; the second is the address for IF_ORDERED */
    bool polls;            /* a call with no facts has found nothing */
    bool spans_code;       /* it is recorded as that code ends, and counts only then */
    struct fact_layout layout;
};

struct call_record {
    const struct role *role;
    const uint64_t *values;
};

/*
 * A call with its facts, or a fact alone: the records in a row that have the same times. The part
 * of a call that comes before a nested one has no records and no topic.
 */
struct path_call {
    const struct path_topic *topic;
    const char *name;
    const struct site *site;
    int64_t start_ns, end_ns;
    uint32_t flags;
    bool is_nested;  /* a fact alone does not tell */
    bool is_pending; /* it ends as it starts, and is never left */
    struct {
        const struct call_record *items;
        size_t count;
    } records; /* valid until the thread's next call is read */
};

/*
 * Reads a thread's calls some at a time. Going to and fro between thousands of decoders would take
 * longer than the decoding.
 */
struct call_reader {
    VECTOR(struct path_call) calls;
    size_t next;
    VECTOR(struct call_record) records;
    VECTOR(uint64_t) values;
    const struct process_state *state;
    bool has_next_record; /* the cursor is at the first that is in none of the calls */
    const struct pending_call *pending; /* that comes after all the records, or NULL */
    struct thread_cursor cursor;
};

static inline uint64_t record_field(const struct call_record *record, int field)
{
    int index = record->role->layout.indexes[field];
    return index < 0 ? 0 : record->values[index];
}

struct path_topic {
    /* Fills in the role, and returns true, for a function that is its own. */
    bool (*classify)(const struct graph_request *request, const struct function *function,
                     struct role *role);
    /* At the call's start, with the line advanced to it and `current` set. */
    void (*enter)(struct builder *builder, struct thread_line *thread);
    /* At its end. Whatever time this leaves is spent in the call. */
    void (*leave)(struct builder *builder, struct thread_line *thread);
    /* Optional. Whether the call must have waited for something that has not been read yet. */
    bool (*lacks_cause)(struct builder *builder, struct thread_line *thread);
};

extern const struct path_topic threads_path_topic, mpi_path_topic, device_path_topic,
    blocking_path_topic, regions_path_topic, openmp_path_topic, handoffs_path_topic;

/* Points that wait to be taken in order, each under a key. Zeroed, it is empty. */
struct point_queue {
    struct queued_point {
        struct point *point; /* NULL once it is taken */
        uint64_t key;
    } * items;
    size_t count, capacity, first;
};

struct thread_line {
    struct actor actor;
    struct line line;
    struct process_state *state;
    const struct thread *thread; /* or NULL, for a main thread that made no call */
    int64_t tid, end_ns; /* the second is UNKNOWN for one that lasts as long as its process */

    struct path_call call; /* that it is in, or the next */
    bool has_call, in_call, is_scheduled, has_ended;

    int64_t code_since_ns, active_ns; /* the end of its last call, and its latest sign of running */
    int64_t sleeps;                   /* the times that it is known to have blocked */
    int64_t resumed_ns;     /* when it last got a CPU after it had blocked, by the samples */
    bool naps;              /* its timer is a plain sleep */
    bool produces;          /* it wakes others after its naps, which are then its work */
    bool waits_for_threads; /* in its current call */
    enum blocking blocking; /* of its current call, if that is a `blocked` fact */
    uint64_t blocked_on;

    struct siblings *siblings,
        *started;                   /* the threads that it was started with, and that it starts */
    struct barrier_round *round;    /* that it is in */
    struct memberships *teams;      /* of OpenMP; NULL until its first */
    struct activity *between_calls; /* what it does then, where that is not own code */

    struct call_reader reader; /* last, as a turn needs little of it */
};

struct creation {
    struct point *point;
    struct siblings *siblings;
};

struct process_state {
    const struct process *process;
    bool is_selected, is_alive, has_ended, is_joined;
    bool has_switches, has_blocked_facts;
    int64_t preempted_ns, crowded_until_ns;   /* recent time preempted, and when that lapses */
    struct process_state *parent, *successor; /* the second is by exec */

    const struct role **roles; /* by site */
    uint64_t dull_sites;       /* as in a cursor */
    struct pool pool;
    VECTOR(struct thread_line *) threads; /* that are alive */
    struct map threads_by_tid;
    struct thread_line *main_thread;

    struct address_set ordered;        /* the locks and conditions whose order is kept */
    struct address_set with_condition; /* those of the locks that guard a condition */
    struct map objects, futexes;       /* by address */
    VECTOR(struct creation) creations; /* whose threads have not started */
    struct map teams;                  /* of OpenMP, by address */
    struct mpi_state *mpi;
    struct device_queues *devices;

    VECTOR(struct process_state *) children; /* that are alive, or have not been joined */
    struct point *end;                       /* NULL for one that was killed as it waited */
    struct point *dependents_end; /* of its children, and of the ranks that descend from it */
    int64_t starter;              /* the tid of the parent's thread that probably started it */
    size_t live_ranks;            /* of those */
    int64_t children_since_ns;    /* it has had some all the time from then */
};

/* What is known of a line's time on a CPU, for the lines whose switches were not recorded. */
struct cpu_time {
    bool known;
    int64_t cpu_ns;
    int64_t unexplained_sleeps, preemptions; /* or UNKNOWN */
};

struct builder {
    struct lines lines;
    struct graph_request *request; /* a copy */
    struct task task;
    struct scan scan;
    struct spool inputs;     /* samples and device commands, which are read beforehand */
    struct dictionary roles; /* processes share those that are equal */
    bool is_damaged;
    VECTOR(struct turn {
        int64_t due;
        struct actor *actor;
    })
    heap;
    VECTOR(struct actor *) added;               /* while an actor acts */
    struct process_state *states;               /* by the process's number */
    VECTOR(struct process_state *) alive;       /* by their starts */
    VECTOR(struct process_state *) connections; /* those of them that are an ssh or the like */
    VECTOR(struct process_state *)
    piped; /* those that have a standard pipe, and the last few that had */
    size_t live_ranks;
    struct point *ranks_end;
    bool has_hosts;        /* several */
    struct point *run_end; /* of all that the run had to wait for */
    bool has_open_end;     /* the run is still going, and `run_end` has its last thread at work */

    struct dictionary semaphores; /* that processes may share */
    struct map releases;          /* the latest of each lock of handoffs.c */
    struct pool pool;
    struct mpi_world *mpi;
    struct dictionary short_samples;
    VECTOR(struct cpu_time) cpu_times; /* by line */
};

/* ---- builder.c ---- */

void builder_schedule(struct builder *builder, struct actor *actor);

/* NULL unless the process is alive. */
struct process_state *state_of(struct builder *builder, const struct process *process);

/* ---- reading.c ---- */

void roles_find(struct builder *builder, struct process_state *state);

/* Once `roles` and `ordered` are known. */
uint64_t find_dull_sites(const struct process_state *state);

void reader_begin(struct call_reader *reader, struct scan *scan, const struct thread_line *thread);

/* The thread's next relevant call, or NULL after the last. */
const struct path_call *reader_next(struct call_reader *reader);
void reader_free(struct call_reader *reader);

/* ---- calls.c ---- */

/* It starts to read the thread's calls, for a line whose first wait has ended. */
void thread_begin_calls(struct builder *builder, struct thread_line *thread);

/* A wait that is the thread's current call. */
struct wait call_wait(struct thread_line *thread);

/* ---- queues.c ---- */

void queue_add(struct lines *lines, struct point_queue *queue, struct point *point, uint64_t key);

/*
 * The oldest point of the key, which the caller releases; or NULL. Where some takers may have been
 * missed, give `wait`: if that lasted until a later point, the earlier ones are dropped.
 */
struct point *queue_take(struct lines *lines, struct point_queue *queue, uint64_t key,
                         const struct wait *wait);
const struct point *queue_peek(struct point_queue *queue, uint64_t key);
void queue_free(struct lines *lines, struct point_queue *queue);

/* ---- processes.c ---- */

/* Schedules the starts and ends of all processes and threads. */
void processes_schedule(struct builder *builder);
void thread_end(struct builder *builder, struct thread_line *thread, int64_t time_ns);
void thread_free(struct thread_line *thread);

/* The thread that is likeliest to have done what is only known of the process. */
struct thread_line *acting_thread(const struct process_state *state);

/* ---- blocking.c ---- */

/* The parent learns that the child has ended. */
void child_reaped(struct builder *builder, struct process_state *parent,
                  struct process_state *child, int64_t time_ns);

/* ---- supervisors.c ---- */

/* The ssh, or the like, that is likeliest to have started a process on this host; or NULL. */
struct process_state *connection_to(const struct builder *builder, const char *host);

/* At each process's start and end. `line` is the one that ends it. */
void supervisors_add(struct builder *builder, struct process_state *state);
void supervisors_remove(struct builder *builder, struct process_state *state, struct line *line);

/* ---- ordered_locks.c ---- */

/* Fills `ordered`. It may run for several processes at once. */
void find_ordered_locks(struct process_state *state);

/* ---- threads.c ---- */

/* The point at which the thread was created, which the caller releases; or NULL. */
struct point *threads_start(struct builder *builder, struct thread_line *thread);
void threads_end(struct builder *builder, struct thread_line *thread, int64_t time_ns);
/* At the start of a call that only sleeps. */
void threads_note_nap(struct thread_line *thread);
/* For a wait with no known cause. If its thread then ends, the one that joins it has ended it. */
void threads_join_stopper(struct builder *builder, struct thread_line *thread, struct wait *wait);
/* Before the thread signals, posts or wakes. */
void threads_note_waking(struct thread_line *thread);
/* The thread's call releases a lock of handoffs.c. */
void threads_note_lock(struct builder *builder, struct thread_line *thread);

/* Its threads no longer depend on anything that they have done so far. */
void threads_forget(struct builder *builder, struct process_state *state);
void threads_free_process(struct builder *builder, struct process_state *state);
void threads_free(struct builder *builder);

/* ---- handoffs.c ---- */

void handoffs_schedule(struct builder *builder);

/* ---- mpi.c ---- */

/* A rank that has no CPU holds up those whose messages it must move. */
void mpi_note_preemption(const struct thread_line *thread, struct window interval);
/* As an actor's, for the last two depths. */
void mpi_prefetch(const struct mpi_state *mpi, unsigned depth);
void mpi_free_world(struct builder *builder);

/* ---- openmp.c ---- */

/* Before threads_end, and after it. */
void openmp_dismiss_worker(struct builder *builder, struct thread_line *thread, int64_t time_ns);
void openmp_end_thread(struct builder *builder, struct thread_line *thread);

/* ---- devices.c ---- */

void devices_schedule(struct builder *builder);
void devices_free(struct process_state *state);

/* ---- samples.c ---- */

void samples_schedule(struct builder *builder);

/* Gives activities their parts, once all steps are made. */
void samples_find_parts(struct builder *builder);

#endif
