/*
 * The dependencies of device commands: on their enqueues, on the commands before them in their
 * queues, and of the calls that wait for them.
 *
 * The trace does not have the events of a wait list. So a command that starts just after another
 * queue's has ended, later than it could have, is taken to have waited for that one; and
 * clWaitForEvents for the last command that ended before it returned.
 */
#include "analysis/path/builder.h"

#include "analysis/device/device.h"

#define JUST_AFTER_NS 5000000
#define MAX_ENQUEUED 65536
#define DRIFT_NS 1000000 /* of a device's clock against the host's */

enum { OTHER, ENQUEUE, ENQUEUED, FINISH, WAIT_FOR_EVENTS };

/* Commands that overlap on one queue have a lane each. */
struct lane {
    struct actor actor;
    struct line line;
    struct device_queues *devices;
    struct queue *queue;
    int64_t end_ns, enqueued_ns;
    bool is_busy;
};

struct queue {
    VECTOR(struct lane *) lanes;
    struct point *ended; /* its latest command */
    int64_t enqueued_ns; /* the start of that command's enqueue */
};

struct enqueue {
    struct point *point; /* NULL once its command has started */
    int64_t tid, end_ns;
};

struct device_queues {
    struct map by_number, by_handle;
    VECTOR(struct enqueue) enqueues;
    size_t first; /* of those that have not started */
    struct point *ended;
};

struct command_source {
    struct actor actor;
    struct tape commands;
    const struct path_command *next;
};

static bool classify(const struct graph_request *request, const struct function *function,
                     struct role *role)
{
    struct span name = span_of(function->name);
    (void)request;
    if (!function_is_opencl(function))
        return false;
    role->layout = opencl_layout_of(function);
    if (function->fact)
        role->action = role->layout.kind == OPENCL_ENQUEUED ? ENQUEUED : OTHER;
    else if (function->prototype.count > 0)
        role->action = span_matches_any(name, "clEnqueue*") ? ENQUEUE
                       : span_is(name, "clFinish")          ? FINISH
                       : span_is(name, "clWaitForEvents")   ? WAIT_FOR_EVENTS
                                                            : OTHER;
    if (role->action != OTHER)
        role->relevance = ALWAYS;
    return true;
}

static struct device_queues *devices_of(struct process_state *state)
{
    if (!state->devices)
        state->devices = allocate(sizeof *state->devices);
    return state->devices;
}

static struct queue *queue_numbered(struct device_queues *devices, uint64_t number)
{
    return map_value(&devices->by_number, number, sizeof(struct queue));
}

/* ---- The host ---- */

static const struct call_record *find_record(const struct thread_line *thread, int action)
{
    EACH (record, thread->call.records)
        if (record->role->topic == &device_path_topic && record->role->action == action)
            return record;
    return NULL;
}

static void skip_started(struct device_queues *devices)
{
    while (devices->first < devices->enqueues.count &&
           !devices->enqueues.items[devices->first].point)
        devices->first++;
    if (2 * devices->first < devices->enqueues.count)
        return;
    devices->enqueues.count -= devices->first;
    if (devices->enqueues.count > 0)
        memmove(devices->enqueues.items, devices->enqueues.items + devices->first,
                devices->enqueues.count * sizeof(struct enqueue));
    devices->first = 0;
}

static void enter(struct builder *builder, struct thread_line *thread)
{
    const struct call_record *call = find_record(thread, ENQUEUE),
                             *fact = find_record(thread, ENQUEUED);
    if (!fact)
        return;
    struct device_queues *devices = devices_of(thread->state);
    if (call)
        map_set(&devices->by_handle, call->values[0],
                queue_numbered(devices, record_field(fact, ENQUEUED_QUEUE)));
    if (devices->enqueues.count - devices->first == MAX_ENQUEUED) {
        point_replace(&builder->lines, &devices->enqueues.items[devices->first].point, NULL);
        skip_started(devices);
    }
    *PUSH(devices->enqueues) =
        (struct enqueue){line_post(&builder->lines, &thread->line, thread->line.now_ns),
                         thread->tid, thread->call.end_ns};
}

/* What the call has waited for, or NULL. Some drivers run a command inside its enqueue. */
static const struct point *awaited(const struct thread_line *thread)
{
    struct device_queues *devices = thread->state->devices;
    const struct call_record *finish = find_record(thread, FINISH),
                             *fact = find_record(thread, ENQUEUED);
    const struct queue *queue = finish ? map_get(&devices->by_handle, finish->values[0])
                                : fact ? queue_numbered(devices, record_field(fact, ENQUEUED_QUEUE))
                                       : NULL;
    if (!queue)
        return find_record(thread, WAIT_FOR_EVENTS) ? devices->ended : NULL;
    return finish || record_field(fact, ENQUEUED_BLOCKING) ||
                   queue->enqueued_ns >= thread->call.start_ns
               ? queue->ended
               : NULL;
}

/*
 * After a command, a driver's thread wakes the caller, and both need a CPU. No switch says when
 * they were ready for one, and the call may have waited for more, such as a user event. So only as
 * much of that time counts as a wait for a CPU as the process has lately been seen to lose.
 */
static struct window take_time_to_resume(const struct thread_line *thread, const struct wait *wait)
{
    struct process_state *state = thread->state;
    int64_t late_ns = thread->resumed_ns - wait->cause_ns - WAKE_UP_NS;
    late_ns = late_ns < state->preempted_ns ? late_ns : state->preempted_ns;
    if (!wait->has_cause || wait->cause_ns > state->crowded_until_ns || late_ns <= 0)
        return (struct window){0};
    state->preempted_ns -= late_ns;
    return (struct window){thread->resumed_ns - late_ns, thread->resumed_ns};
}

static void leave(struct builder *builder, struct thread_line *thread)
{
    const struct point *point =
        thread->state->devices && !(thread->call.flags & RECORD_FAILED) ? awaited(thread) : NULL;
    struct wait wait = call_wait(thread);
    if (!point)
        return;
    wait_join(&builder->lines, &wait, point);
    wait.peer_preempted = take_time_to_resume(thread, &wait);
    wait_end(&builder->lines, &wait);
    thread->sleeps += wait.has_cause;
}

const struct path_topic device_path_topic = {classify, enter, .leave = leave};

/* ---- The devices ---- */

static bool end_command(struct builder *builder, struct actor *actor)
{
    struct lane *lane = (struct lane *)actor;
    struct lines *lines = &builder->lines;
    point_replace(lines, &lane->queue->ended, line_post(lines, &lane->line, lane->end_ns));
    point_replace(lines, &lane->devices->ended, point_share(lane->queue->ended));
    lane->queue->enqueued_ns = lane->enqueued_ns;
    lane->is_busy = false;
    return false;
}

static struct lane *free_lane(struct builder *builder, const struct path_command *command,
                              struct device_queues *devices)
{
    struct queue *queue =
        queue_numbered(devices, command->queue == UNKNOWN ? 0 : (uint64_t)command->queue);
    EACH (lane, queue->lanes)
        if (!(*lane)->is_busy)
            return *lane;
    struct lane *lane = *PUSH(queue->lanes) = allocate(sizeof *lane);
    *lane = (struct lane){{.act = end_command},
                          line_new(&builder->lines, command->process, UNKNOWN),
                          devices,
                          .queue = queue};
    return lane;
}

/* The caller releases it. A device stamps a command as queued during its enqueue. */
static struct point *take_enqueue(struct device_queues *devices, const struct path_command *command)
{
    struct enqueue *found = NULL;
    for (size_t i = devices->first; i < devices->enqueues.count; i++) {
        struct enqueue *enqueue = &devices->enqueues.items[i];
        if (enqueue->point && enqueue->point->time_ns > command->queued_ns)
            break;
        if (enqueue->point && enqueue->tid == command->tid &&
            enqueue->end_ns + DRIFT_NS >= command->queued_ns)
            found = enqueue;
    }
    struct point *point = found ? found->point : NULL;
    if (found)
        found->point = NULL;
    skip_started(devices);
    return point;
}

static void start_command(struct builder *builder, const struct path_command *command)
{
    struct lines *lines = &builder->lines;
    struct device_queues *devices = devices_of(&builder->states[command->process->number]);
    struct lane *lane = free_lane(builder, command, devices);
    struct point *enqueued = take_enqueue(devices, command);
    struct activity_key key = {command->process, command->name, .enqueued_at = command->site,
                               .line = lane->line.id, .kind = ACTIVITY_CALL};
    struct wait wait = {&lane->line, find_activity(lines, &key), .end_ns = command->start_ns};
    wait_join(lines, &wait, enqueued);
    if (wait_covers(&wait, devices->ended) &&
        (!enqueued || devices->ended->time_ns > enqueued->time_ns) &&
        command->start_ns - devices->ended->time_ns < JUST_AFTER_NS)
        wait_join(lines, &wait, devices->ended);
    wait_end(lines, &wait);

    key.kind = command->is_kernel ? ACTIVITY_KERNEL : ACTIVITY_TRANSFER;
    lane->line.current = find_activity(lines, &key);
    lane->enqueued_ns = enqueued ? enqueued->time_ns : INT64_MIN;
    lane->end_ns = command->start_ns + command->duration_ns;
    lane->is_busy = true;
    /* It ends before the next of its queue starts, even at the same instant. */
    lane->actor.due = due_at(lane->end_ns, false);
    builder_schedule(builder, &lane->actor);
    point_release(lines, enqueued);
}

static bool read_command(struct command_source *source)
{
    if (!(source->next = tape_take(&source->commands, sizeof *source->next))) {
        free(source);
        return false;
    }
    source->actor.due = due_at(source->next->start_ns, true);
    return true;
}

static bool act(struct builder *builder, struct actor *actor)
{
    struct command_source *source = (struct command_source *)actor;
    start_command(builder, source->next);
    return read_command(source);
}

void devices_schedule(struct builder *builder)
{
    struct command_source *source = allocate(sizeof *source);
    struct path_command command;
    *source = (struct command_source){{.act = act}, .commands.spool = &builder->inputs};
    while (builder->request->next_command(builder->request->context, &command)) {
        command.name = graph_text(builder->lines.graph, command.name);
        command.site = graph_text(builder->lines.graph, command.site);
        tape_add(&source->commands, KEY_OF(command));
    }
    tape_rewind(&source->commands);
    if (read_command(source))
        builder_schedule(builder, &source->actor);
}

void devices_free(struct process_state *state)
{
    struct device_queues *devices OWNED = state->devices;
    if (!devices)
        return;
    EACH_SLOT (slot, devices->by_number) {
        struct queue *queue = slot->value;
        EACH (lane, queue->lanes)
            free(*lane);
        free(queue->lanes.items);
    }
    map_clear(&devices->by_number, free);
    map_clear(&devices->by_handle, NULL);
    free(devices->enqueues.items);
}
