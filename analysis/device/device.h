/*
 * What one process did with OpenCL: its devices, commands, builds and objects, and what the
 * patterns that leave a device idle cost at each call site.
 */
#ifndef CALLTAP_ANALYSIS_DEVICE_DEVICE_H
#define CALLTAP_ANALYSIS_DEVICE_DEVICE_H

#include "analysis/device/occupancy.h"
#include "analysis/records/estimates.h"
#include "analysis/records/facts.h"
#include "analysis/records/selection.h"
#include "analysis/symbols/symbols.h"
#include "formats/trace/opencl_facts.h"
#include "support/dictionary.h"

enum opencl_fact_kind {
    OPENCL_NONE,
#define KIND(kind, name) OPENCL_##kind,
    OPENCL_FACTS(KIND)
#undef KIND
        OPENCL_FACT_KINDS
};

/* The time that at least one of some intervals covers, given in the order of their starts. */
struct cover {
    int64_t end_ns, total_ns;
};

struct device {
    const char *name, *type; /* the first is empty and the second NULL when unknown */
    const char *idle_gpu;    /* that was on offer beside this CPU */
    const char *uuid;        /* of one of NVIDIA's GPUs, or NULL */
    int64_t units, local_memory;
    bool is_thinned; /* the counters of some of its launches were passed over */
    bool has_model;
    struct gpu_model model;

    int64_t commands;
    int64_t unawaited;   /* those that did not block */
    int64_t synchronous; /* those of them that ended inside their calls all the same */
    int64_t shift, lowest_shift, highest_shift; /* from its clock to the run's */
    struct cover builds, kernels, transfers, busy;
    int64_t first_ns, in_use_ns; /* its first start, and the time from then to its last end */
    int64_t starved_ns;          /* of that, with no command enqueued and no build under way */
    int64_t device_end;          /* the latest end so far, by the device's clock */
    int64_t running_alone;       /* the id of that command, while it has overlapped no other */
};

/* Such a driver runs each command on the thread that enqueues it. */
static inline bool device_is_synchronous(const struct device *device)
{
    return 10 * device->synchronous > 9 * device->unawaited;
}

enum pattern {
    NEEDLESS_FINISH,
    NEEDLESS_BLOCKING,
    TINY_TRANSFERS,
    LARGE_TRANSFERS,
    STARVING,
    FIRST_BUILDS,
    REPEATED_BUILDS,
    BINARY_BUILDS,
    FAILED_BUILDS,
    ALLOCATIONS,
    LEAKS,
    PATTERN_COUNT
};

struct cost {
    int64_t count, cost_ns, bytes;
    const struct device *device; /* of the latest */
};

/* The sites of one function that have the same name, such as the copies of an inlined call. */
struct call_site {
    const char *function, *site;
    struct cost costs[PATTERN_COUNT];
    int64_t alive, most_alive; /* of the buffers that were made there */
    const char *first_log;     /* of the first build that failed there */
};

/* A kernel on a device, with its sizes and needs. */
struct shape {
    struct device *device;
    const char *kernel, *global_size, *local_size;
    struct launch_needs needs;
    int64_t private_memory;
    size_t dimensions;
    bool has_global, has_local, size_required;
    int64_t count, total_ns;           /* of its selected launches */
    const struct call_site *call_site; /* of its first launch */
    int64_t number;                    /* the listener's own; 0 at first */
};

struct command {
    struct device *device;
    struct call_site *call_site;
    struct shape *shape; /* NULL for a transfer */
    const char *function, *direction, *status;
    struct cost *blamed; /* the needless wait just before it, or NULL */
    int64_t tid, queue, call_index, bytes;
    int64_t call_ns, return_ns, reported_ns; /* on the host */
    int64_t queued, submit, start, end;      /* by the device's clock; 0 where unknown */
    int64_t shift;                           /* from that clock to the run's, or UNKNOWN */
    bool blocking;
    struct counter_sample sample;
    const struct function *counted; /* which names the counters, from its second parameter on */
    int64_t counters[RECORD_MAX_VALUES];
};

static inline bool command_is_timed(const struct command *command)
{
    return command->shift != UNKNOWN && command->start > 0 && command->end >= command->start;
}

/* One of the command's device times on the run's clock, or UNKNOWN. */
static inline int64_t command_time_ns(const struct command *command, int64_t time)
{
    return time && command->shift != UNKNOWN ? time + command->shift : UNKNOWN;
}

/* When it started, or else when it was enqueued. */
static inline int64_t command_start_ns(const struct command *command)
{
    return command_is_timed(command) ? command->start + command->shift : command->call_ns;
}

/* Of a dispatch, once device_read has returned. */
enum reading_kind command_reading(const struct command *command);

/* The leading bytes that are in use. */
size_t command_size(const struct command *command);

enum build_status { BUILD_SUCCESS = 0, BUILD_ERROR = -2, BUILD_IN_PROGRESS = -3 };

/* One call that built a program, for one device. */
struct build {
    const struct device *device;
    const struct call_site *call_site;
    const char *function, *options, *log;
    int64_t tid, start_ns, duration_ns;
    int status;
};

/* The calls, or the commands, of one call site that failed with one error. */
struct failure {
    const struct call_site *call_site;
    const char *error;
    bool on_device, is_kernel;
    int64_t count, cost_ns;
};

/* What its functions get lasts for the call only. */
struct device_listener {
    void *context;

    /* From device_read. Commands come in no order; builds only where they are selected. */
    void (*command)(void *context, const struct command *command);
    void (*build)(void *context, const struct build *build);

    /*
     * From device_sweep, for a selected command. `overlapped` is 0, 1 or UNKNOWN. It returns an id
     * other than 0 to be told when a later command turns out to overlap this one.
     */
    int64_t (*started)(void *context, const struct command *command, int64_t overlapped);
    void (*overlapped)(void *context, int64_t id);
};

struct device_analysis {
    const struct process *process;
    const struct selection *selection;
    struct symbols *symbols;
    struct device_listener listener;

    /* The results, each in the order in which the trace first has them. */
    bool has_all_calls, has_all_commands;
    bool wants_occupancy;
    VECTOR(struct device *) devices;
    struct dictionary call_sites, shapes, failures;

    struct device_state *state;
};

bool function_is_opencl(const struct function *function);
bool process_uses_opencl(const struct process *process);

/* Whether a failure of the function tells the program only that something is not on offer. */
bool function_probes(const struct function *function);

/* Its kind is an enum opencl_fact_kind. */
struct fact_layout opencl_layout_of(const struct function *function);

/* Whether the function is the fact that holds a command's counters. */
bool function_has_command_counters(const struct function *function);

/* The first step, for an analysis with its first four fields set: it reads the records. */
void device_read(struct device_analysis *analysis, const struct run *run);

/*
 * The second step takes each command back: those that have times by command_start_ns, and then the
 * others. The caller sorts them, since they may not fit in memory.
 */
void device_sweep(struct device_analysis *analysis, const struct command *command);

void device_free(struct device_analysis *analysis);

/* What is known of a shape's occupancy. */
struct shape_occupancy {
    bool known;
    bool exact; /* else the kernel's registers are unknown, and this is an upper bound */
    struct occupancy occupancy;
    double better_efficiency; /* 0 unless groups of `better_size` would keep more lanes busy */
    int64_t better_size[3];
};

/* It also completes the shape's needs with what its device offers. */
struct shape_occupancy shape_occupancy(struct shape *shape);

#endif
