/*
 * Device commands. Their enqueues, counters and ends come apart, and are joined by number. Those
 * that have ended are moved to the run's clock in batches.
 */
#include "analysis/device/steps.h"

#include <stddef.h>

#define BATCH_SIZE 4096

_Static_assert(ENQUEUED_COMMAND + COMPLETED_COMMAND + COUNTED_COMMAND + SAMPLED_COMMAND == 0,
               "the number comes first");

size_t command_size(const struct command *command)
{
    size_t counters = command->counted ? command->counted->prototype.count : 0;
    return offsetof(struct command, counters) + counters * sizeof *command->counters;
}

static struct command *command_numbered(struct device_analysis *analysis, const struct fact *fact)
{
    return map_get(&analysis->state->unfinished, fact_field(fact, ENQUEUED_COMMAND));
}

struct command *command_enqueued(struct device_analysis *analysis, const struct fact *fact,
                                 struct call_site *call_site)
{
    const struct event *event = fact->event;
    struct command *command = map_value(&analysis->state->unfinished,
                                        fact_field(fact, ENQUEUED_COMMAND), sizeof *command);
    uint32_t queue = (uint32_t)fact_field(fact, ENQUEUED_QUEUE);
    *command = (struct command){
        .device = device_named(analysis, fact_field(fact, ENQUEUED_DEVICE)),
        .call_site = call_site,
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
        command->shape = shape_of(analysis, fact, command);
    return command;
}

void command_counted(struct device_analysis *analysis, const struct fact *fact)
{
    struct command *command = command_numbered(analysis, fact);
    if (!command)
        return;
    command->counted = fact->event->site->function;
    for (unsigned i = 1; i < command->counted->prototype.count; i++)
        command->counters[i] = out_value(fact->event->values[i]);
}

void command_sampled(struct device_analysis *analysis, const struct fact *fact)
{
    struct command *command = command_numbered(analysis, fact);
    if (!command)
        return;
    command->device->is_thinned = true;
    command->sample = (struct counter_sample){(uint32_t)fact_field(fact, SAMPLED_WEIGHT),
                                              fact_field(fact, SAMPLED_WINDOW_NS) & INT64_MAX};
}

enum reading_kind command_reading(const struct command *command)
{
    if (!command->device->is_thinned || !command_is_timed(command))
        return READ_EXACTLY;
    return command->counted ? reading_kind_of(command->sample, command->end - command->start)
                            : READ_NEVER;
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
static void choose_shifts(struct device_analysis *analysis)
{
    EACH (device, analysis->devices) {
        (*device)->lowest_shift = INT64_MIN;
        (*device)->highest_shift = INT64_MAX;
    }
    EACH (item, analysis->state->batch) {
        struct device *device = (*item)->device;
        /* Where the clocks drift, the first commands say where the batch starts. */
        if (!(*item)->queued || lowest_shift(*item) > device->highest_shift ||
            highest_shift(*item) < device->lowest_shift)
            continue;
        device->lowest_shift = clamp(lowest_shift(*item), device->lowest_shift, INT64_MAX);
        device->highest_shift = clamp(highest_shift(*item), INT64_MIN, device->highest_shift);
    }
    EACH (device, analysis->devices)
        (*device)->shift =
            clamp((*device)->shift, (*device)->lowest_shift, (*device)->highest_shift);
    EACH (item, analysis->state->batch)
        if ((*item)->queued)
            (*item)->shift = (*item)->device->shift =
                clamp((*item)->device->shift, lowest_shift(*item), highest_shift(*item));
}

static void emit_batch(struct device_analysis *analysis)
{
    choose_shifts(analysis);
    EACH (item, analysis->state->batch) {
        analysis->listener.command(analysis->listener.context, *item);
        free(*item);
    }
    analysis->state->batch.count = 0;
}

/* Each is 0 when it is unknown, or too large to be a time. */
static void read_times(const struct fact *fact, struct command *command)
{
    int64_t *times[] = {&command->queued, &command->submit, &command->start, &command->end};
    int first = fact->layout->kind == OPENCL_ENQUEUED ? ENQUEUED_TO_QUEUED : COMPLETED_TO_QUEUED;
    uint64_t last = 0;
    for (int i = 0; i < 4; i++) {
        uint64_t step = fact_field(fact, first + i);
        last += step ? unzigzag(step - 1) : 0;
        *times[i] = step && last < 1ULL << 61 ? (int64_t)last : 0;
    }
}

void command_completed(struct device_analysis *analysis, const struct fact *fact)
{
    struct command *command =
        map_take(&analysis->state->unfinished, fact_field(fact, ENQUEUED_COMMAND));
    if (!command)
        return;
    command->reported_ns = fact->event->start_ns + fact->event->duration_ns;
    read_times(fact, command);
    command->status = "CL_COMPLETE";
    if (fact->layout->kind == OPENCL_COMPLETED && fact_field(fact, COMPLETED_STATUS)) {
        command->status = fact_text(analysis, fact, COMPLETED_STATUS);
        failure_of_command(analysis, command);
    }
    *PUSH(analysis->state->batch) = command;
    if (analysis->state->batch.count == BATCH_SIZE)
        emit_batch(analysis);
}

void commands_finish(struct device_analysis *analysis)
{
    EACH_SLOT (slot, analysis->state->unfinished)
        *PUSH(analysis->state->batch) = slot->value;
    map_clear(&analysis->state->unfinished, NULL);
    emit_batch(analysis);
}
