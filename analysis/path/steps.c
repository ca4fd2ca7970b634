#include "analysis/path/steps.h"

#include "formats/trace/varint.h"

static bool has_times(enum step_kind kind)
{
    return kind == STEP_RUN || kind >= STEP_RESUME;
}

static void flush(struct step_writer *writer)
{
    spool_add(writer->spool, (struct span){writer->block.data, writer->block.size});
    writer->block.size = writer->count = 0;
    writer->last_end = 0;
}

void steps_add(struct step_writer *writer, const struct step *step)
{
    uint8_t *first = (uint8_t *)text_room(&writer->block, 5 * VARINT_MAX);
    uint8_t *at = varint_put(first, (uint64_t)step->line << 4 | step->kind);
    if (step->kind != STEP_RUN)
        at = varint_put(at, step->point);
    if (step->kind == STEP_JOIN || has_times(step->kind))
        at = varint_put(at, step->activity);
    if (has_times(step->kind)) {
        at = varint_put(at, zigzag((uint64_t)(step->end - writer->last_end)));
        at = varint_put(at, (uint64_t)step->duration);
        writer->last_end = step->end;
    }
    writer->block.size += (size_t)(at - first);
    if (++writer->count == STEPS_IN_BLOCK)
        flush(writer);
}

void steps_finish(struct step_writer *writer)
{
    if (writer->count > 0)
        flush(writer);
    text_free(&writer->block);
}

size_t steps_read(struct spool *spool, size_t block, struct step steps[STEPS_IN_BLOCK])
{
    struct span bytes = spool_block(spool, block);
    struct cursor cursor = {.at = (const uint8_t *)bytes.data,
                            .end = (const uint8_t *)bytes.data + bytes.size};
    struct step *step = steps;
    for (int64_t end = 0; cursor.at < cursor.end; step++) {
        uint64_t head = varint_get(&cursor);
        step->kind = head & 15;
        step->line = (uint32_t)(head >> 4);
        if (step->kind != STEP_RUN)
            step->point = (uint32_t)varint_get(&cursor);
        if (step->kind == STEP_JOIN || has_times(step->kind))
            step->activity = (uint32_t)varint_get(&cursor);
        if (has_times(step->kind)) {
            step->end = end += (int64_t)unzigzag(varint_get(&cursor));
            step->duration = (int64_t)varint_get(&cursor);
        }
    }
    return (size_t)(step - steps);
}
