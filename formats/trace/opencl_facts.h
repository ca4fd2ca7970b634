/*
 * The facts of the OpenCL agent, as writer and reader share them. Each follows the call that it is
 * about. `enqueued` numbers a command, and `completed`, `counted` and `sampled` name it by that.
 *
 * A device's time is stored plus 1, with 0 for unknown. Older runs have `queued`, `submit`, `start`
 * and `end` in place of the four differences, each the time itself plus 1.
 */
#ifndef CALLTAP_FORMATS_TRACE_OPENCL_FACTS_H
#define CALLTAP_FORMATS_TRACE_OPENCL_FACTS_H

/*
 * Each list has a fact's fields in their order, as FIRST and then NEXT (fact, ID, type, name). The
 * index of a field among the fact's values is fact_ID, such as DEVICE_UNITS.
 */
/* clang-format off */
#define OPENCL_COMMAND_FIELDS(FIRST, NEXT, fact) \
    FIRST(fact, COMMAND, size, command) \
    NEXT(fact, DEVICE, text, device) \
    NEXT(fact, QUEUE, uint, queue) \
    NEXT(fact, IN_ORDER, uint, in_order)

#define OPENCL_KERNEL_FIELDS(NEXT, fact) \
    NEXT(fact, KERNEL, text, kernel) \
    NEXT(fact, GLOBAL, sizes, global) \
    NEXT(fact, LOCAL, sizes, local) \
    NEXT(fact, RESOURCES, sizes, resources) /* a struct kernel_resources */

#define OPENCL_MEMORY_FIELDS(NEXT, fact) \
    NEXT(fact, FUNCTION, text, function) \
    NEXT(fact, BLOCKING, uint, blocking) \
    NEXT(fact, DIRECTION, text, direction) \
    NEXT(fact, BYTES, out size, bytes)

/* The device's four times, each as the zigzag difference from the last known one before it. */
#define OPENCL_TIME_FIELDS(NEXT, fact) \
    NEXT(fact, TO_QUEUED, out size, to_queued) \
    NEXT(fact, TO_SUBMIT, out size, to_submit) \
    NEXT(fact, TO_START, out size, to_start) \
    NEXT(fact, TO_END, out size, to_end)

/* The fact `enqueued` has two forms. Its times are known where the command had ended by then. */
#define OPENCL_DISPATCH_FIELDS(FIRST, NEXT) \
    OPENCL_COMMAND_FIELDS(FIRST, NEXT, DISPATCH) \
    OPENCL_KERNEL_FIELDS(NEXT, DISPATCH) \
    OPENCL_TIME_FIELDS(NEXT, DISPATCH)

#define OPENCL_TRANSFER_FIELDS(FIRST, NEXT) \
    OPENCL_COMMAND_FIELDS(FIRST, NEXT, TRANSFER) \
    OPENCL_MEMORY_FIELDS(NEXT, TRANSFER) \
    OPENCL_TIME_FIELDS(NEXT, TRANSFER)

/* A reader, which finds fields by their names, takes both forms as one. */
#define OPENCL_ENQUEUED_FIELDS(FIRST, NEXT) \
    OPENCL_COMMAND_FIELDS(FIRST, NEXT, ENQUEUED) \
    OPENCL_KERNEL_FIELDS(NEXT, ENQUEUED) \
    OPENCL_MEMORY_FIELDS(NEXT, ENQUEUED) \
    OPENCL_TIME_FIELDS(NEXT, ENQUEUED)

#define OPENCL_COMPLETED_FIELDS(FIRST, NEXT) \
    FIRST(COMPLETED, COMMAND, size, command) \
    NEXT(COMPLETED, STATUS, enum cl_error, status) \
    OPENCL_TIME_FIELDS(NEXT, COMPLETED)

/* A field for each counter follows, under the counter's name. */
#define OPENCL_COUNTED_FIELDS(FIRST, NEXT) \
    FIRST(COUNTED, COMMAND, size, command)

/* See counter_facts.h. */
#define OPENCL_SAMPLED_FIELDS(FIRST, NEXT) \
    FIRST(SAMPLED, COMMAND, size, command) \
    NEXT(SAMPLED, WEIGHT, uint, weight) \
    NEXT(SAMPLED, WINDOW_NS, size, window_ns)

#define OPENCL_DEVICE_FIELDS(FIRST, NEXT) \
    FIRST(DEVICE, NAME, text, name) \
    NEXT(DEVICE, TYPE, flags cl_device_type, type) \
    NEXT(DEVICE, VENDOR, uint, vendor) \
    NEXT(DEVICE, UNITS, out uint, units) \
    NEXT(DEVICE, LOCAL_MEMORY, out size, local_memory) \
    NEXT(DEVICE, MAJOR, out uint, major) \
    NEXT(DEVICE, MINOR, out uint, minor) \
    NEXT(DEVICE, GPU, text, gpu) /* that was on offer beside this CPU */ \
    NEXT(DEVICE, OCCUPANCY, uint, occupancy) /* whether -O was given */ \
    NEXT(DEVICE, UUID, text, uuid) /* of one of NVIDIA's GPUs, in hexadecimal */

#define OPENCL_BUILT_FIELDS(FIRST, NEXT) \
    FIRST(BUILT, FUNCTION, text, function) \
    NEXT(BUILT, DEVICE, text, device) \
    NEXT(BUILT, INDEX, uint, place) /* of the device, among those of the call */ \
    NEXT(BUILT, OPTIONS, text, options) \
    NEXT(BUILT, SOURCE, size, source) /* a hash of the source and the options, or 0 */ \
    NEXT(BUILT, STATUS, int, status) \
    NEXT(BUILT, LOG_SIZE, size, log_size)

/* The next part of the log of the build whose fact follows. */
#define OPENCL_LOGGED_FIELDS(FIRST, NEXT) \
    FIRST(LOGGED, PART, text, part)

/* A call was not recorded. `command` says whether it was one that enqueues. */
#define OPENCL_MISSED_FIELDS(FIRST, NEXT) \
    FIRST(MISSED, COMMAND, uint, command)

/* FACT(KIND, name), for readers. */
#define OPENCL_FACTS(FACT) \
    FACT(ENQUEUED, enqueued) \
    FACT(COMPLETED, completed) \
    FACT(COUNTED, counted) \
    FACT(SAMPLED, sampled) \
    FACT(DEVICE, device) \
    FACT(BUILT, built) \
    FACT(LOGGED, logged) \
    FACT(MISSED, missed)

#define OPENCL_FIELD_INDEX(fact, id, type, name) fact##_##id,
#define OPENCL_FIELD_INDEXES(kind, name) \
    enum { OPENCL_##kind##_FIELDS(OPENCL_FIELD_INDEX, OPENCL_FIELD_INDEX) kind##_FIELD_COUNT };
OPENCL_FACTS(OPENCL_FIELD_INDEXES)
OPENCL_FIELD_INDEXES(DISPATCH, enqueued)
OPENCL_FIELD_INDEXES(TRANSFER, enqueued)

#define OPENCL_FIRST_PARAMETER(fact, id, type, name) #type " " #name
#define OPENCL_NEXT_PARAMETER(fact, id, type, name) ", " #type " " #name

/* A fact's prototype, for writers: without its closing bracket, and whole. */
#define OPENCL_OPEN_PROTOTYPE(kind, name) \
    "void " #name "(" OPENCL_##kind##_FIELDS(OPENCL_FIRST_PARAMETER, OPENCL_NEXT_PARAMETER)
#define OPENCL_PROTOTYPE(kind, name) OPENCL_OPEN_PROTOTYPE(kind, name) ")"
/* clang-format on */

#endif
