/* Each device's commands in the order of their starts: their overlaps, and its busy time. */
#include "analysis/device/steps.h"

struct device *device_named(struct device_analysis *analysis, uint64_t blob)
{
    const char *name = blob_text(analysis->process, blob);
    name = name ? name : "";
    EACH (device, analysis->devices)
        if ((*device)->name == name || strcmp((*device)->name, name) == 0)
            return *device;
    const struct cover empty = {INT64_MIN, 0};
    struct device *device = *PUSH(analysis->devices) =
        pool_adopt(&analysis->state->pool, allocate(sizeof *device));
    *device = (struct device){.name = name,
                              .units = UNKNOWN,
                              .local_memory = UNKNOWN,
                              .shift = UNKNOWN,
                              .builds = empty,
                              .kernels = empty,
                              .transfers = empty,
                              .busy = empty,
                              .first_ns = UNKNOWN};
    return device;
}

/* A small number from the trace, or UNKNOWN. */
static int64_t amount(const struct fact *fact, int field)
{
    int64_t value = out_value(fact_field(fact, field));
    return value <= INT32_MAX ? value : UNKNOWN;
}

void device_describe(struct device_analysis *analysis, const struct fact *fact)
{
    struct device *device = device_named(analysis, fact_field(fact, DEVICE_NAME));
    uint64_t type = fact_field(fact, DEVICE_TYPE), vendor = fact_field(fact, DEVICE_VENDOR);
    int64_t major = amount(fact, DEVICE_MAJOR);
    device->type = device_type_name(type);
    device->idle_gpu = blob_text(fact->process, fact_field(fact, DEVICE_GPU));
    device->uuid = blob_text(fact->process, fact_field(fact, DEVICE_UUID));
    device->units = amount(fact, DEVICE_UNITS);
    device->local_memory = amount(fact, DEVICE_LOCAL_MEMORY);
    device->has_model = gpu_model_find(&(struct gpu_identity){type, (int64_t)vendor, device->name,
                                                              major, amount(fact, DEVICE_MINOR)},
                                       &device->model);
    analysis->wants_occupancy |= fact_field(fact, DEVICE_OCCUPANCY) != 0;
}

/* Marks the kernels that still run at this command's start, and returns whether anything does. */
static bool overlaps(struct device_analysis *analysis, const struct command *command)
{
    bool any = false;
    EACH (item, analysis->devices) {
        struct device *device = *item;
        /* One device's own clock is exact. Between devices, there is only the host's. */
        if (device == command->device
                ? device->device_end <= command->start
                : device->busy.end_ns <= command_time_ns(command, command->start))
            continue;
        any = true;
        if (device->running_alone)
            analysis->listener.overlapped(analysis->listener.context, device->running_alone);
        device->running_alone = 0;
    }
    return any;
}

void device_sweep(struct device_analysis *analysis, const struct command *command)
{
    bool selected = selection_has_time(analysis->selection, command_start_ns(command));
    struct device *device = command->device;
    int64_t overlapped = command_is_timed(command) ? overlaps(analysis, command) : UNKNOWN;
    device->commands++;
    int64_t id =
        selected ? analysis->listener.started(analysis->listener.context, command, overlapped) : 0;
    if (selected && command->shape) {
        command->shape->count++;
        if (command_is_timed(command))
            command->shape->total_ns =
                sum_of(command->shape->total_ns, command->end - command->start);
    }
    if (!command_is_timed(command))
        return;
    int64_t start_ns = command_time_ns(command, command->start),
            end_ns = command_time_ns(command, command->end);
    if (selected)
        patterns_charge(analysis, command);
    if (selected && device->first_ns == UNKNOWN)
        device->first_ns = start_ns;
    cover_add(command->shape ? &device->kernels : &device->transfers, start_ns, end_ns, selected);
    cover_add(&device->busy, start_ns, end_ns, selected);
    if (selected)
        device->in_use_ns = device->busy.end_ns - device->first_ns;
    if (command->end > device->device_end) {
        device->device_end = command->end;
        device->running_alone = overlapped ? 0 : id;
    }
}
