#include "analysis/path/step_writer.h"

/* It reads 8 bytes, which a block always has after a field. */
static inline uint64_t get(const char **at, unsigned size)
{
    static const uint64_t masks[] = {0,          0xFF,         0xFFFF,         0xFFFFFF,
                                     0xFFFFFFFF, 0xFFFFFFFFFF, 0xFFFFFFFFFFFF, [8] = UINT64_MAX};
    uint64_t value;
    memcpy(&value, *at, sizeof value);
    *at += size;
    return value & masks[size];
}

void steps_flush(struct step_writer *writer)
{
    const uint64_t count = writer->count;
    text_add_span(&writer->block,
                  (struct span){(const char *)writer->heads, count * sizeof *writer->heads});
    text_add_span(&writer->block, KEY_OF(count));
    spool_add(writer->spool, (struct span){writer->block.data, writer->block.size});
    writer->block.size = writer->count = 0;
    writer->last_end = 0;
}

void steps_finish(struct step_writer *writer)
{
    if (writer->count > 0)
        steps_flush(writer);
    text_free(&writer->block);
}

size_t steps_read(struct spool *spool, size_t block, struct step steps[STEPS_IN_BLOCK])
{
    const struct span bytes = spool_block(spool, block);
    uint64_t count;
    int64_t end = 0;
    if (bytes.size == 0)
        return 0;
    memcpy(&count, bytes.data + bytes.size - sizeof count, sizeof count);
    const char *at = bytes.data, *heads = at + bytes.size - sizeof count - count * sizeof(uint16_t);
    for (struct step *step = steps; step < steps + count; step++) {
        const unsigned head = (unsigned)get(&heads, sizeof(uint16_t));
        step->kind = head & 15;
        step->line = (uint32_t)get(&at, number_sizes[head >> LINE_AT & 3]);
        step->point = (uint32_t)get(&at, number_sizes[head >> POINT_AT & 3]);
        step->activity = (uint32_t)get(&at, number_sizes[head >> ACTIVITY_AT & 3]);
        step->end = end += (int64_t)unzigzag(get(&at, time_sizes[head >> END_AT & 7]));
        step->duration = (int64_t)get(&at, time_sizes[head >> DURATION_AT]);
    }
    return count;
}
