/*
 * Device commands. Their enqueues, counters and ends come apart, and are joined by number. Those
 * that have ended are moved to the run's clock in batches, and wait in `spool` to be sorted.
 */
#include "report/opencl/opencl.h"

#include <stddef.h>

#define BATCH_SIZE 4096

static struct command *command_numbered(struct study *study, const struct fact *fact)
{
    return map_get(&study->unfinished, fact_field(fact, COMMAND_NUMBER));
}

struct command *command_enqueued(struct study *study, const struct fact *fact, struct place *place)
{
    const struct event *event = fact->event;
    struct command *command =
        entry_at(&study->unfinished, fact_field(fact, COMMAND_NUMBER), sizeof *command);
    uint32_t queue = (uint32_t)fact_field(fact, ENQUEUED_QUEUE);
    *command = (struct command){
        .device = device_named(study, fact_field(fact, ENQUEUED_DEVICE)),
        .place = place,
        .function = blob_text(fact->process, fact_field(fact, ENQUEUED_FUNCTION)),
        .direction = blob_text(fact->process, fact_field(fact, ENQUEUED_DIRECTION)),
        .status = "unfinished",
        .tid = fact->tid,
        .queue = queue ? queue : UNKNOWN,
        .bytes = out_value(fact_field(fact, ENQUEUED_BYTES)),
        .call_ns = event->start_ns,
        .return_ns = event->start_ns + event->duration_ns,
        .shift = UNKNOWN,
        .blocking = fact_field(fact, ENQUEUED_BLOCKING) != 0,
    };
    if (fact_field(fact, ENQUEUED_KERNEL))
        command->shape = shape_of(study, fact, command);
    return command;
}

void command_counted(struct study *study, const struct fact *fact)
{
    struct command *command = command_numbered(study, fact);
    if (!command)
        return;
    command->counted = fact->event->site->function;
    for (unsigned i = 1; i < command->counted->prototype.count; i++)
        command->counters[i] = out_value(fact->event->values[i]);
}

/*
 * A device stamps `queued` during the enqueue call, and `end` before the end is reported. Each
 * command so bounds the shift between the clocks.
 */
static int64_t lowest_shift(const struct command *command)
{
    return command->call_ns - command->queued;
}

static int64_t highest_shift(const struct command *command)
{
    int64_t by_call = command->return_ns - command->queued;
    int64_t by_end = command->reported_ns - command->end;
    return command->end && by_end < by_call && by_end >= lowest_shift(command) ? by_end : by_call;
}

static int64_t clamp(int64_t value, int64_t lowest, int64_t highest)
{
    return value < lowest ? lowest : value > highest ? highest : value;
}

/* The shift moves only as far as it must, so that a device's own order and gaps are kept. */
static void choose_shifts(struct study *study)
{
    EACH (device, study->devices) {
        (*device)->lowest_shift = INT64_MIN;
        (*device)->highest_shift = INT64_MAX;
    }
    EACH (item, study->batch) {
        struct device *device = (*item)->device;
        /* Where the clocks drift, the first commands say where the batch starts. */
        if (!(*item)->queued || lowest_shift(*item) > device->highest_shift ||
            highest_shift(*item) < device->lowest_shift)
            continue;
        device->lowest_shift = clamp(lowest_shift(*item), device->lowest_shift, INT64_MAX);
        device->highest_shift = clamp(highest_shift(*item), INT64_MIN, device->highest_shift);
    }
    EACH (device, study->devices)
        (*device)->shift =
            clamp((*device)->shift, (*device)->lowest_shift, (*device)->highest_shift);
    EACH (item, study->batch)
        if ((*item)->queued)
            (*item)->shift = (*item)->device->shift =
                clamp((*item)->device->shift, lowest_shift(*item), highest_shift(*item));
}

static void spool_batch(struct study *study)
{
    choose_shifts(study);
    EACH (item, study->batch) {
        struct command *command = *item;
        size_t counters = command->counted ? command->counted->prototype.count : 0;
        size_t size = offsetof(struct command, counters) + counters * sizeof *command->counters;
        bool timed = command_is_timed(command);
        INSERT(study->database, study->spool, integer_cell(!timed),
               integer_cell(timed ? command->start + command->shift : command->call_ns),
               (struct cell){.type = CELL_BYTES, .text = {(const char *)command, size}});
        free(command);
    }
    study->batch.count = 0;
}

/* Each is 0 when it is unknown, or beyond belief. */
static void read_times(const struct fact *fact, struct command *command)
{
    int64_t *times[] = {&command->queued, &command->submit, &command->start, &command->end};
    bool at_once = fact->layout->kind == ENQUEUED;
    uint64_t last = 0;
    for (int i = 0; i < 4; i++) {
        uint64_t step = fact_field(fact, (at_once ? ENQUEUED_STEPS : COMPLETED_STEPS) + i);
        last += step ? unzigzag(step - 1) : 0;
        uint64_t time = step ? last : at_once ? 0 : fact_field(fact, COMPLETED_TIMES + i) - 1;
        *times[i] = time < 1ULL << 61 ? (int64_t)time : 0;
    }
}

void command_completed(struct study *study, const struct fact *fact)
{
    struct command *command = map_take(&study->unfinished, fact_field(fact, COMMAND_NUMBER));
    if (!command)
        return;
    command->reported_ns = fact->event->start_ns + fact->event->duration_ns;
    read_times(fact, command);
    command->status = "CL_COMPLETE";
    if (fact->layout->kind == COMPLETED && fact_field(fact, COMPLETED_STATUS)) {
        command->status = fact_text(study, fact, COMPLETED_STATUS);
        failure_of_command(study, command);
    }
    *PUSH(study->batch) = command;
    if (study->batch.count == BATCH_SIZE)
        spool_batch(study);
}

void commands_finish(struct study *study)
{
    for (size_t i = 0; i < study->unfinished.capacity; i++)
        if (study->unfinished.slots[i].value)
            *PUSH(study->batch) = study->unfinished.slots[i].value;
    map_clear(&study->unfinished, NULL);
    spool_batch(study);
}
