/* The .samples files of a run, as readers see them: samples of CPUs and GPUs, and readings. */
#ifndef CALLTAP_TRACE_SAMPLES_H
#define CALLTAP_TRACE_SAMPLES_H

#include "formats/trace/run.h"
#include "formats/trace/samples_format.h"

struct sampled_event {
    const char *name;
    uint64_t period;   /* 0 where it varied, to keep a frequency */
    bool is_clock;     /* then the period is in nanoseconds */
    bool lacks_kernel; /* since that was forbidden */
};

struct sampled_counter {
    const char *name;
    bool from_birth; /* it counts from the pid's start, and not from when it was first read */
};

struct sampled_module {
    enum module_kind kind;
    /* Its path, its build id, and the copy of its binary or its map: "" for one that was lost. */
    struct module module;
    enum language language; /* these two are for MODULE_MANAGED, whose path is its source's */
    const char *function;
};

/* One program of one process. */
struct sampled_process {
    enum sampled_origin origin;
    uint64_t pid, ppid, inner_pid, inner_namespace;
    const struct sampled_process *parent; /* that it was forked from, or NULL */
    struct anchor start, end;             /* `end` is zeroed where it was not seen */
    bool ended_by_exec;
    const char *program, *command;
    VECTOR(struct thread) threads; /* their times are of CLOCK_MONOTONIC_RAW */
    struct process *row;
};

struct sampled_gpu {
    const char *uuid, *name;        /* NULL in a file that is no GPU's */
    uint64_t peak_bytes_per_second; /* or 0 */
};

struct sample_file {
    const char *path, *host;
    uint64_t pid_namespace;
    bool has_stacks, attached;
    bool has_switches; /* it records when threads were off the CPU */
    bool by_default;   /* nobody asked for its samples */
    bool has_writer;
    struct anchor end;                               /* zeroed until the sampler has finished */
    uint64_t last_seen_ns;                           /* when it last looked, in CLOCK_REALTIME */
    struct map events, counters, modules, processes; /* by id */
    VECTOR(struct sampled_process *) process_list;
    struct sampled_gpu gpu;
    uint64_t losses[LOSS_COUNT];
    chunk_vector chunks; /* of samples and readings */
};

struct sampled_frame {
    struct sampled_frame *caller;        /* or NULL */
    const struct sampled_module *module; /* or NULL */
    uint64_t address;                    /* in a caller, one byte before the address to return to */
    unsigned depth;
    bool has_managed;       /* it, or a caller, is of a MODULE_MANAGED */
    struct stack *resolved; /* NULL at first; analysis/symbols keeps its result here */
};

struct sample {
    const struct sample_file *file;
    const struct process *process;
    int64_t tid, time_ns;
    const struct sampled_event *event;
    struct sampled_frame *frame; /* the innermost */
};

struct counter_reading {
    const struct process *process; /* the first program of the pid that was read */
    const struct sampled_counter *counter;
    int64_t time_ns;
    uint64_t value, enabled_ns, running_ns; /* all so far; the times are 0 but for perf events */
    bool counts;                            /* else recording was off until now */
};

/* A time in which a thread did not run. Only those over 50 us are recorded. */
struct off_cpu {
    const struct process *process;
    int64_t tid, start_ns, end_ns;
    bool preempted; /* it could have run throughout; else it began by blocking */
};

/* Any may be NULL. A time off the CPU comes when it ends. */
struct sample_visitor {
    void (*sample)(void *context, const struct sample *sample);
    void (*reading)(void *context, const struct counter_reading *reading);
    void (*off_cpu)(void *context, const struct off_cpu *off_cpu);
    void (*gpu_sample)(void *context, const struct gpu_sample *sample);
    void *context;
};

/* Goes through one file, in the order of time. Returns how many chunks could not be read. */
size_t samples_walk(const struct sample_file *file, const struct sample_visitor *visitor);

/*
 * The same, a chunk at a time: samples_step is false once none is left. Between steps a walk holds
 * no descriptor and no buffer. Its frames last until samples_end, which returns as samples_walk.
 */
struct sample_walk *samples_begin(const struct sample_file *file);
bool samples_step(struct sample_walk *walk, const struct sample_visitor *visitor);
size_t samples_end(struct sample_walk *walk);

/* Whether the run has files of samples, and nobody asked for the samples of any. */
bool run_is_sampled_by_default(const struct run *run);

/* ---- For run.c ---- */

/*
 * Loads the definitions, once the journals and the traces are loaded. A process that only the
 * sampler saw gets a row. 0, or -1 after a message.
 */
int samples_load(struct run *run);

/* Comes after the timeline is built: the run lasts as long as it was sampled, and processes
 * get the threads that no agent saw. */
void samples_extend_run(struct run *run);

void samples_close(struct run *run);

/* ---- samples_rows.c ---- */

void samples_find_rows(struct run *run, struct sample_file *file);

/* An instant of the sampler's clock, from the run's start. The process must have a row. */
int64_t sampled_time_ns(const struct sampled_process *process, uint64_t monotonic_ns);

#endif
