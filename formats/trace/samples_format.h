/* The files that a launcher's sampler writes. docs/cpu.md has the fields of each entry. */
#ifndef CALLTAP_TRACE_SAMPLES_FORMAT_H
#define CALLTAP_TRACE_SAMPLES_FORMAT_H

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

    /* In stream 0. */
    SAMPLED_FRAME = 160,
    SAMPLED_SAMPLE,
    SAMPLED_READING,
    SAMPLED_OFF_CPU,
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
