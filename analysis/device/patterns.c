/*
 * Patterns that leave a device idle. A wait is needless when the thread's next step is to enqueue
 * on the same in-order queue, and the host has no data to wait for. It costs the time from the end
 * of the device's work to that enqueue.
 */
#include "analysis/device/steps.h"

#define TINY_BYTES 4096
#define LARGE_BYTES (1 << 20)

struct queue {
    const struct device *device;
    bool in_order;
    bool has_work;       /* since it was last waited for */
    bool uses_host_data; /* some of that work does */
};

enum wait_role wait_role_of(const struct function *function)
{
    struct span name = span_of(function->name);
    if (span_matches_any(name, "clSVMAlloc,clSetKernelArgSVMPointer,cl*MemAllocINTEL"))
        return SHARES_MEMORY;
    if (function->prototype.count == 0 || span_matches_any(name, "clEnqueueCommandBuffer*"))
        return MAY_NEED_WAIT;
    return span_matches_any(name, "clFinish")                 ? FINISHES
           : span_matches_any(name, "clEnqueue*")             ? ENQUEUES
           : span_matches_any(name, "clSetKernelArg,clFlush") ? HARMLESS
                                                              : MAY_NEED_WAIT;
}

static void follow_finish(struct device_analysis *analysis, struct host_thread *thread,
                          const struct event *event)
{
    struct queue *queue = map_value(&analysis->state->queues, event->values[0], sizeof *queue);
    struct cost *cost = &call_site_of(analysis, event)->costs[NEEDLESS_FINISH];
    bool needless = queue->in_order && !queue->uses_host_data && !analysis->state->shares_memory &&
                    !thread->several_queues && thread->queue == event->values[0];
    /* After a blocking command, it is that command's wait which idles the device. */
    if (queue->has_work) {
        thread->latest_wait = needless ? cost : NULL;
        thread->latest_wait_reads = false;
    } else if (needless && selection_has_time(analysis->selection, event->start_ns)) {
        cost->count++;
        cost->cost_ns = sum_of(cost->cost_ns, event->duration_ns);
        cost->device = queue->device;
    }
    queue->has_work = queue->uses_host_data = false;
}

void patterns_follow_call(struct device_analysis *analysis, struct host_thread *thread,
                          enum wait_role role, const struct event *event)
{
    analysis->state->shares_memory |= role == SHARES_MEMORY;
    thread->blamed = NULL;
    if (role == FINISHES) {
        follow_finish(analysis, thread, event);
        return;
    }
    if (role == ENQUEUES) {
        thread->several_queues |= thread->queue && thread->queue != event->values[0];
        thread->blamed = thread->several_queues ? NULL : thread->latest_wait;
        thread->queue = event->values[0];
        ((struct queue *)map_value(&analysis->state->queues, thread->queue, sizeof(struct queue)))
            ->has_work = true;
    }
    if (role != HARMLESS)
        thread->latest_wait = NULL;
}

static bool is_one_of(const char *name, const char *patterns)
{
    return name && span_matches_any(span_of(name), patterns);
}

static bool crosses_to_or_from_host(const struct command *command)
{
    return command->direction && strncmp(command->direction, "to_", strlen("to_")) == 0;
}

void patterns_follow_command(struct device_analysis *analysis, struct host_thread *thread,
                             struct command *command, bool in_order)
{
    struct queue *queue = map_value(&analysis->state->queues, thread->queue, sizeof *queue);
    bool reads = command->blocking && is_one_of(command->function, "clEnqueueRead*");
    bool writes = command->blocking && is_one_of(command->function, "clEnqueueWrite*");
    /* After a read, any command but another read may depend on what the host has read. */
    command->blamed = !thread->latest_wait_reads || reads ? thread->blamed : NULL;
    queue->device = command->device;
    queue->in_order = in_order;
    if (command->blocking)
        queue->has_work = queue->uses_host_data = false;
    else
        queue->uses_host_data |= command->shape ? !command->shape->has_global
                                                : !is_one_of(command->direction, "on_device");
    thread->latest_wait_reads = reads;
    if (in_order && (reads || writes))
        thread->latest_wait = &command->call_site->costs[NEEDLESS_BLOCKING];
}

static void charge(struct cost *cost, const struct command *command, int64_t cost_ns)
{
    cost->count++;
    cost->cost_ns = sum_of(cost->cost_ns, cost_ns > 0 ? cost_ns : 0);
    cost->bytes = sum_of(cost->bytes, command->bytes > 0 ? command->bytes : 0);
    cost->device = command->device;
}

void patterns_charge(struct device_analysis *analysis, const struct command *command)
{
    struct device *device = command->device;
    int64_t queued_ns = command->queued + command->shift, free_ns = device->busy.end_ns;
    int64_t starved_ns = device->first_ns != UNKNOWN && queued_ns > free_ns
                             ? queued_ns - free_ns - builds_time_in(analysis, free_ns, queued_ns)
                             : 0;
    const bool within_call = command->end + command->shift <= command->return_ns;
    device->unawaited += !command->blocking;
    device->synchronous += !command->blocking && within_call;
    device->starved_ns = sum_of(device->starved_ns, starved_ns);
    if (starved_ns > 0)
        charge(&command->call_site->costs[STARVING], command, starved_ns);
    if (command->blamed)
        charge(command->blamed, command, starved_ns);
    if (command->bytes >= LARGE_BYTES && crosses_to_or_from_host(command))
        charge(&command->call_site->costs[LARGE_TRANSFERS], command, command->end - command->start);
    if (command->bytes < 0 || command->bytes >= TINY_BYTES || !crosses_to_or_from_host(command))
        return;
    /* The part of a blocking call that went to earlier commands is theirs. */
    int64_t from_ns = command->blocking && free_ns > command->call_ns ? free_ns : command->call_ns;
    charge(&command->call_site->costs[TINY_TRANSFERS], command,
           command->return_ns - from_ns + (within_call ? 0 : command->end - command->start));
}
