/*
 * The memory through which the timer agents of all processes hand their samples to the launcher. A
 * writer takes any free slot, so one that is killed costs its slot and holds up nobody.
 */
#ifndef CALLTAP_COMMON_TIMER_SAMPLES_H
#define CALLTAP_COMMON_TIMER_SAMPLES_H

#include <stddef.h>
#include <stdint.h>

/* The path of that memory, among the launcher's descriptors. */
#define TIMER_VARIABLE "CALLTAP_TIMER_SAMPLES"
#define TIMER_MEMORY_NAME "calltap-timer"
#define TIMER_MAGIC 0x72656D6974544331ULL

#define TIMER_MAX_SLOTS 4096
#define TIMER_REGISTERS 33      /* by the numbers of perf events */
#define TIMER_LONGEST_READ 8192 /* of /proc/self/maps, which gives whole lines if they fit */

enum slot_state { SLOT_FREE, SLOT_TAKEN, SLOT_FULL };
enum timer_state { TIMER_PAUSED, TIMER_SAMPLING, TIMER_CLOSED };

enum timer_kind {
    TIMER_SAMPLE,    /* the data is the stack */
    TIMER_MAPS,      /* the data is a part of /proc/self/maps */
    TIMER_LAST_MAPS, /* and this is its last */
    TIMER_END,
};

struct timer_slot {
    uint32_t kind, pid, tid;
    uint32_t periods;  /* that the sample stands for */
    uint64_t time_ns;  /* on CLOCK_MONOTONIC_RAW */
    uint64_t birth_ns; /* tells the programs of one pid apart */
    uint64_t registers[TIMER_REGISTERS];
    uint64_t size;
    uint8_t data[];
};

struct timer_memory {
    uint64_t magic, period_ns, pid_namespace;
    uint32_t slot_count, data_size, stack_size;
    uint32_t state;
    uint64_t lost;
    uint8_t slot_states[TIMER_MAX_SLOTS];
};

static inline size_t timer_slot_offset(size_t data_size, size_t index)
{
    return sizeof(struct timer_memory) + index * (sizeof(struct timer_slot) + data_size);
}

#endif
