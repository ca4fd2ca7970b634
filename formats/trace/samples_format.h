/*
 * The files that a launcher's sampler writes. HOST-PID-N.samples has the chunks and entries of
 * docs/format.md. Copies of binaries and maps are beside it, and their names start with its own.
 * Times are CLOCK_MONOTONIC_RAW. The entries have these fields:
 *
 * SOURCE       host, pid namespace, whether there are stacks, whether it attached, whether it
 *              sampled by default
 * SWITCHES     none; it shows that times off the CPU are recorded
 * EVENT        id, name, period or 0, whether it is a clock, whether the kernel was forbidden
 * COUNTER      id, name, whether it counts from the process's birth
 * PROCESS      id, origin, pid, ppid, inner pid, inner namespace, parent's id, anchor, program,
 *              arguments
 * PROGRAM      process, and its program where that became known later
 * PROCESS_END  process, whether by exec, anchor
 * THREAD       process, tid, start, end or 0, name
 * MODULE       id, kind, build id, path; a function of Python or Java is a module, and goes on with
 *              its language and name
 * COPY         module, name of a file in the run, which is empty if it changed and was not kept
 * LOSS         cause, count
 * UNMEASURED   event, whether it was asked for, reason
 * GPU          UUID, name, the most bytes that its memory moves in a second or 0; its file is of
 *              this GPU alone, and has no SOURCE. The first two are empty where none was found
 * FINISH       anchor; it shows that the file is whole
 * FRAME        id, caller's id or 0, module or 0, address; Python's follow all the native ones
 * SAMPLE       time, process, tid, event, innermost frame
 * READING      time, process, counter, value, time enabled, time running, whether recording was on
 *              before it
 * OFF_CPU      time of its end, process, tid, twice its nanoseconds plus 1 if preempted
 * GPU_SAMPLE   time of its end, and the other fields of a struct gpu_sample
 *
 * The time of each of the last four is a zigzag difference from the last one in its chunk.
 */
#ifndef CALLTAP_TRACE_SAMPLES_FORMAT_H
#define CALLTAP_TRACE_SAMPLES_FORMAT_H

#include <stdint.h>

#define SAMPLES_SUFFIX ".samples"
#define BINARY_COPY_SUFFIX ".binary"
#define SYMBOL_MAP_SUFFIX ".map"

/* Each name holds the launcher's HOST-PID. */
#define SAMPLER_FILES \
    "*-*" SAMPLES_SUFFIX ",*-*" SAMPLES_SUFFIX "-*" BINARY_COPY_SUFFIX ",*-*" SAMPLES_SUFFIX \
    "-*" SYMBOL_MAP_SUFFIX

#define MAX_STACK_DEPTH 512

/* Ids count from 1 in each file. */
enum sampled_kind {
    /* In the stream of definitions. */
    SAMPLED_SOURCE = 128,
    SAMPLED_EVENT,
    SAMPLED_COUNTER,
    SAMPLED_PROCESS,
    SAMPLED_PROCESS_END,
    SAMPLED_MODULE,
    SAMPLED_COPY,
    SAMPLED_LOSS,
    SAMPLED_UNMEASURED,
    SAMPLED_FINISH,
    SAMPLED_THREAD,
    SAMPLED_PROGRAM,
    SAMPLED_SWITCHES,
    SAMPLED_GPU,

    /* In stream 0. */
    SAMPLED_FRAME = 160,
    SAMPLED_SAMPLE,
    SAMPLED_READING,
    SAMPLED_OFF_CPU,
    SAMPLED_GPU_SAMPLE,
};

/* What a whole GPU did in a stretch of time. Successive stretches with no activity are merged. */
struct gpu_sample {
    uint64_t end_ns, duration_ns;
    uint64_t active_ns; /* the mean over its SMs of the time in which one had work */
    uint64_t read_bytes, written_bytes; /* of its DRAM */
};

/* How the sampler came to know a process. */
enum sampled_origin { ORIGIN_FORK, ORIGIN_EXEC, ORIGIN_FOUND };

enum module_kind {
    MODULE_FILE,       /* addresses are those of its symbol table */
    MODULE_UNREADABLE, /* addresses are offsets in the file */
    MODULE_JIT,        /* addresses are the process's */
    MODULE_KERNEL,
    MODULE_MANAGED, /* one function: addresses are twice its line, plus 1 if native code called it
                     */
};

/* The addresses of frames that have no module. */
enum { FRAME_UNKNOWN, FRAME_TRUNCATED };

enum sample_loss {
    LOSS_OVERRUN,     /* samples that found the kernel's buffer full */
    LOSS_UNWRITTEN,   /* samples and readings past --max-size */
    LOSS_THROTTLED,   /* times that the kernel held sampling back */
    LOSS_MAPPINGS,    /* records of processes and their libraries */
    LOSS_SWITCHES,    /* records of switches that found the kernel's buffer full */
    LOSS_SWITCH_TIME, /* nanoseconds in which switches came too fast, and were not recorded */
    LOSS_COUNT,
};

#endif
