/*
 * A run as readers see it: its processes, their definitions, and where their chunks are. Reading
 * never changes a raw file, and works on a program that is running. All text is valid UTF-8, except
 * for paths.
 */
#ifndef CALLTAP_TRACE_RUN_H
#define CALLTAP_TRACE_RUN_H

#include "formats/trace/entry.h"
#include "formats/trace/hosts.h"
#include "formats/trace/prototype.h"
#include "support/text.h"

#define UNKNOWN INT64_MIN

struct constant_set {
    const char *name;
    struct map by_value; /* of names */
};

struct function {
    const char *api, *name;
    bool fact;
    uint32_t category;
    struct prototype prototype;
    const struct constant_set *result_names, *parameter_names[RECORD_MAX_VALUES];
};

struct module {
    const char *path;
    struct bytes build_id;
    uint64_t bias, start, end;
    const char *copy; /* the path of the run's own copy of the file, or NULL */
    /*
     * The raw times at which it was loaded, unloaded, loaded again, and so on. The first is 0 if it
     * was there before the first record. Empty for a module that is not known to come or go.
     */
    VECTOR(uint64_t) changes;
};

struct site {
    const struct function *function;     /* NULL for an id that is not defined */
    const struct module *module;         /* or NULL */
    uint64_t address;                    /* a return address, or 0 */
    const struct call_stack *stack;      /* or NULL */
    const struct managed_stack *managed; /* or NULL */
    uint32_t plain; /* for a slow call's twin, the id of the site that it adds a stack to; else 0 */
};

/* The frames of Python or Java. Without a `stack` beside it, it ends soon after the user's line. */
struct managed_stack {
    enum language language;
    bool whole;
    size_t count;
    struct managed_line {
        const char *function, *file;
        int line;      /* or 0 */
        bool is_entry; /* native code called it */
    } frames[];        /* innermost first */
};

struct call_stack {
    bool whole;
    bool is_near; /* it has only the callers that lead out of a wrapper */
    size_t count;
    struct site callers[]; /* innermost first, with no function */
};

struct blob {
    const char *text; /* its bytes, as text */
    uint32_t size;
    uint8_t bytes[];
};

/* A process may have millions. Their ids are consecutive, so its map has pages of them. */
#define BLOBS_IN_PAGE 16

struct communicator {
    uint64_t identity;
    int64_t number; /* the same in all its members; MPI_COMM_WORLD is 0 */
};

struct thread {
    uint32_t number;
    int64_t tid, cpu_ns;
    const char *name;
    bool is_named_by_language;
    uint64_t start, end;         /* raw; `end` is 0 unless it ended before its process */
    uint64_t handle;             /* its pthread_t */
    int64_t sleeps, preemptions; /* its voluntary and involuntary switches, or UNKNOWN */
    /* With no function. Like a return address, its address is one past: the first byte's, plus 1.
     */
    struct site routine;
};

struct pending_call {
    uint32_t thread, depth;
    const struct site *site;
    uint64_t start, waits_for;
    uint64_t values[RECORD_MAX_VALUES];
};

struct held_lock {
    uint32_t thread;
    uint64_t address;
};

struct function_tally {
    const struct function *function;
    uint64_t count, errors, total, shortest, longest; /* raw times */
};

struct counter_total {
    const char *event;
    int64_t value, since_pid_started;
    double running_percent;
};

/* Where a chunk is. It is small, since a long run has millions. */
struct chunk {
    uint64_t offset;
    uint32_t stream, sequence, thread;
    uint32_t size : 30, in_snapshot : 1, has_records : 1;
    uint64_t sites; /* the site_bit of each site that it may have; 0 until it has been summed */
};

static inline uint64_t site_bit(size_t site_id)
{
    return 1ULL << site_id % 64;
}

typedef VECTOR(struct chunk) chunk_vector;

enum process_status { STATUS_UNKNOWN, STATUS_RUNNING, STATUS_EXIT, STATUS_SIGNAL, STATUS_EXEC };

/* Raw times to nanoseconds from the run's start. */
struct timebase {
    uint64_t origin;
    int64_t origin_ns;
    double scale;
};

struct process {
    unsigned number;
    const char *host, *program, *command;
    uint64_t pid, pid_namespace;
    int64_t ppid;
    struct anchor birth, death; /* `death` is zeroed when it is not known */
    int64_t start_ns, end_ns, last_known_ns;
    enum process_status status;
    int code;
    bool reaped, untraced, cancelled;
    bool death_by_parent;     /* whose clock may be in another namespace */
    struct process *replaced; /* the program that this one replaced by exec */
    struct process *parent;   /* the row that forked or spawned its pid, or NULL */
    bool forked;              /* with no exec since, so that it has its parent's addresses */
    uint64_t reaped_realtime_ns;
    int64_t reaped_ns; /* when a wait for it returned, or UNKNOWN */
    /* The inodes of descriptors 0 to 2 where they are pipes: at its start, or if forked its exit.
     */
    uint64_t pipes[3];
    uint32_t cpu_count, first_cpu; /* that it could run on at its start; 0 of them if unknown */
    struct text note;
    const char *untraced_path;   /* of a program that took no agent, as it was started */
    VECTOR(const char *) unseen; /* why some of its calls may have passed by the agents */
    uint32_t unseen_categories;  /* of those calls */

    const char *main_thread_name;
    int64_t main_thread_cpu_ns;                          /* since the pid started */
    int64_t main_thread_sleeps, main_thread_preemptions; /* likewise, or UNKNOWN */
    VECTOR(struct counter_total) counters;

    int64_t rank, world_size, job;
    const char *job_name;
    bool run_has_ranks;

    const char *trace_path, *live_path;
    bool has_writer;      /* its .live file was locked by it or by a child */
    struct text snapshot; /* the .live file, as chunks */
    chunk_vector chunks;  /* of events, by thread and then in order */

    enum trace_clock clock;
    const char *clock_domain; /* NULL for a process with no trace */
    struct anchor last_anchor;
    uint64_t last_record_end;
    struct timebase timebase;
    struct timebase monotonic; /* the same for CLOCK_MONOTONIC_RAW; zeroed where it has no events */
    double call_cost;          /* raw time */

    VECTOR(struct function *) functions; /* these three by id */
    VECTOR(struct module *) modules;
    VECTOR(struct site) sites;
    struct map managed_stacks;
    struct map blobs, threads, threads_by_tid, threads_by_handle, communicators;
    VECTOR(struct communicator *) communicator_list;
    VECTOR(struct thread *) thread_list;
    VECTOR(struct constant_set *) constant_sets;

    bool has_state;
    VECTOR(struct function_tally) tallies;
    VECTOR(struct pending_call) pending;
    VECTOR(struct held_lock) held;
    uint64_t omitted[OMISSION_COUNT], overhead;
    int write_error;
};

struct launch {
    const char *host, *command, *program;
    uint64_t pid, pid_namespace;
    struct anchor start, end; /* `end` is zeroed until it has finished */
    int status;               /* as wait gives it, or -1 for a program that runs on */
};

struct unmeasured {
    const char *event, *reason;
    bool requested;
    const char *gpu; /* the UUID of the one whose counters these are, or NULL */
};

struct run {
    const char *directory;
    struct pool pool;
    VECTOR(struct process *) processes; /* by their start */
    size_t discarded;                   /* rows beyond those, that turned out to be no process */
    VECTOR(struct launch) launches;
    VECTOR(struct sample_file *) sample_files, gpu_files;
    VECTOR(struct unmeasured) unmeasured;
    VECTOR(const char *) losses; /* that the launcher saw */
    VECTOR(const char *) notes;  /* of readers, on what they could not name */
    VECTOR(const char *) damage; /* what could not be read */
    struct hosts hosts;
    struct control control;
    uint64_t start_realtime_ns;
    int64_t end_ns; /* the last time that anything is known of */
    bool running;
    bool was_paused; /* whether recording was off for any part of it */
};

/* Returns 0, or -1 after a message. The run is closed either way with run_close. */
int run_open(struct run *run, const char *directory);
void run_close(struct run *run);

/* Whether the directory holds a run, whole or not. */
bool run_exists(const char *directory);

/* Whether its journals tell of a process that is running, or may be on another host. */
bool run_is_running(const char *directory);

/* Its hosts in lexicographic order, then NULL. */
const char *const *run_hosts(const char *directory, struct pool *pool);

/* Whether a file in a run is one that recording wrote. */
bool run_is_raw_file(const char *directory, const char *name);

/* A number that changes when a raw file does. */
uint64_t run_fingerprint(const char *directory);

void run_add_note(struct run *run, const char *format, ...) PRINTF(2, 3);
void run_add_damage(struct run *run, const char *format, ...) PRINTF(2, 3);
void run_add_unreadable(struct run *run, const struct process *process, size_t chunks);

/* A time on the wall clock, from the run's start. */
int64_t run_time_ns(const struct run *run, uint64_t realtime_ns);

/* Far beyond any run, and safe to add and subtract: a damaged time is cut to it. */
#define MAX_TIME_NS 0x1p59

static inline int64_t timebase_duration(const struct timebase *timebase, int64_t raw)
{
    const double nanoseconds = (double)raw * timebase->scale;
    if (__builtin_expect(__builtin_fabs(nanoseconds) < MAX_TIME_NS, 1))
        return (int64_t)nanoseconds;
    return (int64_t)(nanoseconds < 0 ? -MAX_TIME_NS : MAX_TIME_NS);
}

static inline int64_t timebase_ns(const struct timebase *timebase, uint64_t raw)
{
    return timebase->origin_ns + timebase_duration(timebase, (int64_t)(raw - timebase->origin));
}

/* An instant of the run by the process's CLOCK_MONOTONIC_RAW, or UNKNOWN. */
static inline int64_t process_monotonic_ns(const struct process *process, int64_t time_ns)
{
    const struct timebase *line = &process->monotonic;
    return line->scale > 0 && line->origin < (uint64_t)MAX_TIME_NS
               ? timebase_ns(&(struct timebase){(uint64_t)line->origin_ns, (int64_t)line->origin,
                                                1 / line->scale},
                             (uint64_t)time_ns)
               : UNKNOWN;
}

static inline const struct thread *process_thread(const struct process *process, uint32_t number)
{
    return map_get(&process->threads, number);
}

/* NULL for an id that is not defined. */
static inline const struct blob *process_blob(const struct process *process, uint64_t id)
{
    const struct blob *const *page = map_get(&process->blobs, id / BLOBS_IN_PAGE);
    return page ? page[id % BLOBS_IN_PAGE] : NULL;
}

static inline int64_t process_tid(const struct process *process, uint32_t thread)
{
    return process_thread(process, thread) ? process_thread(process, thread)->tid : UNKNOWN;
}

/* Whether none of its calls were only counted. */
static inline bool process_has_every_call(const struct process *process)
{
    return !process->omitted[OMITTED_THRESHOLD] && !process->omitted[OMITTED_MAX_SIZE] &&
           !process->omitted[OMITTED_WRITE];
}

/* False where calls of any of these categories may have been made without an agent's knowledge. */
static inline bool process_saw_every_call(const struct process *process, uint32_t categories)
{
    return !process->untraced && !(process->unseen_categories & categories);
}

/* The module that held `address` at a raw time, or NULL. It searches all the process's modules. */
const struct module *process_module_at(const struct process *process, uint64_t address,
                                       uint64_t time);

/* The index of a parameter, or -1. */
int function_parameter(const struct function *function, const char *name);

#endif
