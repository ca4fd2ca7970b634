/*
 * Which launches of a kernel, or passes through a region, have the default counters read. After
 * the first thousand they go in blocks that last about as long as long work does, and one of each
 * block is drawn at random, so that no period of the program's can hide from the sample.
 *
 * One that was passed over may turn out long. For that case the agents keep a reading that is not
 * stale when it begins, and count from there.
 */
#ifndef CALLTAP_AGENTS_COUNTERS_THINNING_H
#define CALLTAP_AGENTS_COUNTERS_THINNING_H

#include "formats/trace/counter_facts.h"
#include "preload/recorder.h"

#define READ_AT_FIRST 1000
#define LARGEST_BLOCK 128
#define BLOCKS_OF_A_SIZE 128 /* before they may double, so that a short run has a fair sample */
#define RECENT_COUNT 16

enum { WEIGHT_UNREAD, WEIGHT_EXACT };

/* It starts zeroed. One thread may use thinning_next while others use thinning_ended. */
struct thinning {
    uint32_t seen;
    uint8_t block, position, drawn;
    uint32_t exact_left;
    uint32_t recent; /* the time of the last RECENT_COUNT, by a moving average; 0 while unknown */
    uint32_t long_work;
};

/* About half of LONG_WORK_NS, in the recorder's ticks. */
ALWAYS_INLINE uint64_t stale_ticks(void)
{
    return LIKELY(calltap_recorder.uses_tsc) ? SLOW_TICKS : LONG_WORK_NS / 2;
}

static inline void thinning_begin_block(struct thinning *thinning)
{
    uint32_t recent = __atomic_load_n(&thinning->recent, __ATOMIC_RELAXED);
    uint32_t long_work = __atomic_load_n(&thinning->long_work, __ATOMIC_RELAXED);
    uint32_t fitting = recent ? long_work * RECENT_COUNT / recent : 1, block = 1;
    uint32_t allowed = 2 + (thinning->seen - READ_AT_FIRST) / BLOCKS_OF_A_SIZE;
    while (block < LARGEST_BLOCK && 2 * block <= fitting && 2 * block <= allowed)
        block *= 2;
    uint32_t random = (uint32_t)(recorder_now() * 0x9E3779B97F4A7C15U >> 40);
    /* No launch is passed over before there is a sample to estimate it from. */
    thinning->drawn = (uint8_t)(thinning->block > 1 ? random % block : 0);
    thinning->block = (uint8_t)block;
    thinning->position = 0;
}

/* WEIGHT_UNREAD, WEIGHT_EXACT, or the size of the block from which this one is drawn. */
ALWAYS_INLINE unsigned thinning_next(struct thinning *thinning)
{
    uint32_t exact_left = __atomic_load_n(&thinning->exact_left, __ATOMIC_RELAXED);
    if (exact_left)
        __atomic_store_n(&thinning->exact_left, exact_left - 1, __ATOMIC_RELAXED);
    thinning->seen += thinning->seen < UINT32_MAX;
    if (exact_left || thinning->seen <= READ_AT_FIRST)
        return WEIGHT_EXACT;
    if (thinning->position >= thinning->block)
        thinning_begin_block(thinning);
    return thinning->position++ == thinning->drawn ? thinning->block : WEIGHT_UNREAD;
}

/*
 * `long_work` is LONG_WORK_NS, roughly, in the unit of `duration`. A long one is followed by as
 * many exact readings as cost a small part of its time.
 */
ALWAYS_INLINE void thinning_ended(struct thinning *thinning, uint64_t duration, uint32_t long_work)
{
    if (duration >= long_work) {
        uint64_t exact = 2 * duration / long_work;
        __atomic_store_n(&thinning->exact_left, exact < READ_AT_FIRST ? exact : READ_AT_FIRST,
                         __ATOMIC_RELAXED);
        duration = long_work;
    }
    uint32_t recent = __atomic_load_n(&thinning->recent, __ATOMIC_RELAXED);
    recent = recent ? recent - recent / RECENT_COUNT + (uint32_t)duration
                    : RECENT_COUNT * (uint32_t)duration + 1;
    __atomic_store_n(&thinning->long_work, long_work, __ATOMIC_RELAXED);
    __atomic_store_n(&thinning->recent, recent, __ATOMIC_RELAXED);
}

#endif
