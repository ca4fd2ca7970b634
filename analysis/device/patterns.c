/*
 * Habits that leave a device idle. A wait is needless when the thread's next step is to enqueue on
 * the same in-order queue, and the host has no data to wait for. It costs the time from the end of
 * the device's work to that enqueue.
 */
#include "report/opencl/opencl.h"

#define HABIT_TIMES 10 /* fewer is no habit */
#define MATTERS_NS 200000
#define MATTERS_PERCENT 2
#define TINY_BYTES 4096
#define MANY_TRANSFERS 100
#define STARVED_NS 250000000
#define CPU_KERNELS_NS 100000000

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
        return BREAKS_RUN;
    return span_matches_any(name, "clFinish")                 ? FINISHES
           : span_matches_any(name, "clEnqueue*")             ? ENQUEUES
           : span_matches_any(name, "clSetKernelArg,clFlush") ? HARMLESS
                                                              : BREAKS_RUN;
}

static void follow_finish(struct study *study, struct caller *caller, const struct event *event)
{
    struct queue *queue = entry_at(&study->queues, event->values[0], sizeof *queue);
    struct cost *cost = &place_of(study, event)->costs[NEEDLESS_FINISH];
    bool needless = queue->in_order && !queue->uses_host_data && !study->shares_memory &&
                    !caller->several_queues && caller->queue == event->values[0];
    /* After a blocking command, it is that command's wait which idles the device. */
    if (queue->has_work) {
        caller->suspect = needless ? cost : NULL;
        caller->suspect_reads = false;
    } else if (needless && selection_has_time(study->selection, event->start_ns)) {
        cost->count++;
        cost->cost_ns = sum_of(cost->cost_ns, event->duration_ns);
        cost->device = queue->device;
    }
    queue->has_work = queue->uses_host_data = false;
}

void habits_follow_call(struct study *study, struct caller *caller, enum wait_role role,
                        const struct event *event)
{
    study->shares_memory |= role == SHARES_MEMORY;
    caller->blamed = NULL;
    if (role == FINISHES) {
        follow_finish(study, caller, event);
        return;
    }
    if (role == ENQUEUES) {
        caller->several_queues |= caller->queue && caller->queue != event->values[0];
        caller->blamed = caller->several_queues ? NULL : caller->suspect;
        caller->queue = event->values[0];
        ((struct queue *)entry_at(&study->queues, caller->queue, sizeof(struct queue)))->has_work =
            true;
    }
    if (role != HARMLESS)
        caller->suspect = NULL;
}

static bool is_one_of(const char *name, const char *patterns)
{
    return name && span_matches_any(span_of(name), patterns);
}

static bool crosses_to_or_from_host(const struct command *command)
{
    return command->direction && strncmp(command->direction, "to_", strlen("to_")) == 0;
}

void habits_follow_command(struct study *study, struct caller *caller, struct command *command,
                           bool in_order)
{
    struct queue *queue = entry_at(&study->queues, caller->queue, sizeof *queue);
    bool reads = command->blocking && is_one_of(command->function, "clEnqueueRead*");
    bool writes = command->blocking && is_one_of(command->function, "clEnqueueWrite*");
    /* The host may need what it has read for anything but another read. */
    command->blamed = !caller->suspect_reads || reads ? caller->blamed : NULL;
    queue->device = command->device;
    queue->in_order = in_order;
    if (command->blocking)
        queue->has_work = queue->uses_host_data = false;
    else
        queue->uses_host_data |= command->shape ? !command->shape->has_global
                                                : !is_one_of(command->direction, "on_device");
    caller->suspect_reads = reads;
    if (in_order && (reads || writes))
        caller->suspect = &command->place->costs[NEEDLESS_BLOCKING];
}

static void charge(struct cost *cost, const struct command *command, int64_t cost_ns)
{
    cost->count++;
    cost->cost_ns = sum_of(cost->cost_ns, cost_ns > 0 ? cost_ns : 0);
    cost->bytes = sum_of(cost->bytes, command->bytes > 0 ? command->bytes : 0);
    cost->device = command->device;
}

void habits_charge(struct study *study, const struct command *command)
{
    struct device *device = command->device;
    int64_t queued_ns = command->queued + command->shift, free_ns = device->busy.end_ns;
    int64_t starved_ns = device->first_ns != UNKNOWN && queued_ns > free_ns
                             ? queued_ns - free_ns - builds_time_in(study, free_ns, queued_ns)
                             : 0;
    device->starved_ns = sum_of(device->starved_ns, starved_ns);
    if (starved_ns > 0)
        charge(&command->place->costs[STARVING], command, starved_ns);
    if (command->blamed)
        charge(command->blamed, command, starved_ns);
    if (command->bytes < 0 || command->bytes >= TINY_BYTES || !crosses_to_or_from_host(command))
        return;
    /* The part of a blocking call that went to earlier commands is theirs. */
    int64_t from_ns = command->blocking && free_ns > command->call_ns ? free_ns : command->call_ns;
    bool within_call = command->end + command->shift <= command->return_ns;
    charge(&command->place->costs[TINY_TRANSFERS], command,
           command->return_ns - from_ns + (within_call ? 0 : command->end - command->start));
}

bool cost_matters(const struct device *device, int64_t cost_ns)
{
    return device && cost_ns >= MATTERS_NS && cost_ns >= device->in_use_ns / 100 * MATTERS_PERCENT;
}

static bool is_habit(const struct cost *cost, int64_t times)
{
    return cost->count >= times && cost_matters(cost->device, cost->cost_ns);
}

static void advise_at(struct study *study, const struct place *place)
{
    const struct cost *finish = &place->costs[NEEDLESS_FINISH],
                      *tiny = &place->costs[TINY_TRANSFERS],
                      *blocking = &place->costs[NEEDLESS_BLOCKING];
    if (study->has_all_calls && is_habit(finish, HABIT_TIMES))
        advise(study, "needless_finish",
               format("%s calls to clFinish with no result to wait for",
                      brief_count(finish->count).text),
               finish->cost_ns,
               format("The queue keeps its commands in order, and the device idles after each: "
                      "drop them"),
               place, "dispatches");
    if (study->has_all_calls && is_habit(blocking, HABIT_TIMES))
        advise(study, "needless_blocking",
               format("%s blocking calls with more to enqueue", brief_count(blocking->count).text),
               blocking->cost_ns,
               format("Pass CL_FALSE, and leave the host's memory alone until the next wait"),
               place, "transfers");
    if (is_habit(tiny, MANY_TRANSFERS))
        advise(study, "tiny_transfers",
               format("%s transfers under 4 KiB", brief_count(tiny->count).text), tiny->cost_ns,
               format("They moved %s in all: gather them into a few large ones",
                      brief_bytes((double)tiny->bytes).text),
               place, "transfers");
}

/* What another finding explains is not said twice. */
static void advise_on_starving(struct study *study, const struct device *device)
{
    const struct place *worst = NULL;
    int64_t unexplained_ns = device->starved_ns;
    EACH (place, study->places) {
        const struct cost *costs = (*place)->costs;
        if (costs[STARVING].device == device &&
            (!worst || costs[STARVING].cost_ns > worst->costs[STARVING].cost_ns))
            worst = *place;
        for (int habit = NEEDLESS_FINISH; study->has_all_calls && habit <= NEEDLESS_BLOCKING;
             habit++)
            if (costs[habit].device == device && is_habit(&costs[habit], HABIT_TIMES) &&
                unexplained_ns > 0)
                unexplained_ns -= costs[habit].cost_ns;
    }
    if (unexplained_ns >= STARVED_NS && unexplained_ns >= device->in_use_ns / 2)
        advise(study, "idle_device", format("%s waits for the host", device->name), unexplained_ns,
               format("It had no command for %.0f%% of the time from its first to its last; "
                      "Enqueue ahead, or shorten the host's work before this call",
                      100 * (double)device->starved_ns / (double)device->in_use_ns),
               worst, "devices");
}

void habits_advise(struct study *study)
{
    EACH (place, study->places)
        advise_at(study, *place);
    /* Commands that were not recorded would look like idle time. */
    EACH (device, study->devices)
        if (study->has_all_commands)
            advise_on_starving(study, *device);
}

void advise_on_idle_gpus(struct opencl *opencl)
{
    EACH_ROW (row, opencl->database,
              "SELECT process, device, idle_gpu, kernel_ns, (SELECT site FROM dispatches d WHERE"
              "  d.process = t.process AND d.device = t.device ORDER BY duration_ns DESC LIMIT 1)"
              " FROM device_time t JOIN processes p USING (process) WHERE idle_gpu IS NOT NULL"
              " AND kernel_ns >= %d AND p.host NOT IN (SELECT host FROM device_time JOIN processes"
              "  USING (process) WHERE type = 'GPU')",
              CPU_KERNELS_NS) {
        const char *site = row_text(row, 4);
        char *subject OWNED = format("kernels ran on the CPU, beside %s", row_text(row, 2));
        char *message OWNED =
            format("The cost is their time on %s: ask clGetDeviceIDs for CL_DEVICE_TYPE_GPU%s%s",
                   row_text(row, 1), site ? "; launched in " : "", site ? site : "");
        finding_add(opencl->report,
                    &(struct finding){row_integer(row, 0), "idle_gpu", subject, row_integer(row, 3),
                                      message, site, "devices"});
    }
}
