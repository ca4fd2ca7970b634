/* Writing a step. It is inline, so that the fields which a kind lacks cost nothing. */
#ifndef CALLTAP_ANALYSIS_PATH_STEP_WRITER_H
#define CALLTAP_ANALYSIS_PATH_STEP_WRITER_H

#include "analysis/path/steps.h"
#include "formats/trace/varint.h"

/*
 * A step has a head of 16 bits, with its kind and the size of each field. A block has the fields'
 * low bytes, then the heads, then their count. Unlike varints, that takes no branches, which the
 * CPU would mostly guess wrong here.
 */
#define MAX_FIELDS_SIZE (5 * sizeof(uint64_t))

enum { LINE_AT = 4, POINT_AT = 6, ACTIVITY_AT = 8, END_AT = 10, DURATION_AT = 13 };

/* In bytes, by their codes in the head. Of numbers and of times. */
static const uint8_t number_sizes[] = {0, 1, 2, 4}, time_sizes[] = {0, 1, 2, 3, 4, 5, 6, 8};

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a field's low bytes come first");

/* Each writes 8 bytes, moves past those that count, and returns their code. */
static inline unsigned put_number(char **at, uint64_t value)
{
    unsigned code = (value > 0) + (value > UINT8_MAX) + (value > UINT16_MAX);
    memcpy(*at, &value, sizeof value);
    *at += number_sizes[code];
    return code;
}

static inline unsigned put_time(char **at, uint64_t value)
{
    unsigned size = (unsigned)(71 - __builtin_clzll(value | 1)) / 8 - (value == 0);
    unsigned code = size - (size == 8);
    memcpy(*at, &value, sizeof value);
    *at += time_sizes[code];
    return code;
}

struct step_writer {
    struct spool *spool;
    struct text block;
    size_t count;
    int64_t last_end;
    uint16_t heads[STEPS_IN_BLOCK];
};

void steps_flush(struct step_writer *writer);
void steps_finish(struct step_writer *writer);

static inline __attribute__((always_inline)) void steps_add(struct step_writer *writer,
                                                            const struct step *step)
{
    const bool has_times = step->kind == STEP_RUN || step->kind >= STEP_RESUME;
    const int64_t end = has_times ? step->end : writer->last_end;
    char *first = text_room(&writer->block, MAX_FIELDS_SIZE), *at = first;
    unsigned head = step->kind | put_number(&at, step->line) << LINE_AT;
    head |= put_number(&at, step->point) << POINT_AT;
    head |= put_number(&at, step->activity) << ACTIVITY_AT;
    head |= put_time(&at, zigzag((uint64_t)(end - writer->last_end))) << END_AT;
    head |= put_time(&at, (uint64_t)step->duration) << DURATION_AT;
    writer->heads[writer->count] = (uint16_t)head;
    writer->last_end = end;
    writer->block.size += (size_t)(at - first);
    if (++writer->count == STEPS_IN_BLOCK)
        steps_flush(writer);
}

#endif
