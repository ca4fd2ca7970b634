/* Objects that were made and never released. Only those that the trace saw made are followed. */
#include "analysis/device/steps.h"

struct object {
    struct call_site *call_site;
    int64_t references, bytes;
    bool shared_memory;
};

struct lifetime_role lifetime_role_of(const struct function *function)
{
    struct span name = span_of(function->name);
    unsigned count = function->prototype.count;
    struct lifetime_role role = {OTHER_USE, -1, function_parameter(function, "size")};
    if (span_matches_any(name, "clEnqueueSVMFree"))
        role.use = FREES_LIST;
    else if (span_matches_any(name, "clSVMAlloc,cl*MemAllocINTEL"))
        role.use = ALLOCATES;
    else if (span_matches_any(name, "clCreate*,clCloneKernel,clLinkProgram") &&
             function->prototype.result.type == TYPE_POINTER)
        role.use = CREATES;
    else if (span_matches_any(name, "clRetain*") && count >= 1)
        role.use = RETAINS;
    else if (span_matches_any(name, "clRelease*") && count >= 1)
        role.use = RELEASES;
    else if (span_matches_any(name, "clSVMFree,clMem*FreeINTEL") && count >= 2)
        role.use = FREES;
    if (span_matches_any(name, "clEnqueue*"))
        role.event_at = function_parameter(function, "event");
    return role;
}

/* A release that frees a handle may return after the call that makes the next object there. */
static struct object *create(struct device_analysis *analysis, uint64_t handle,
                             const struct event *event)
{
    struct object *object = map_value(&analysis->state->objects, handle, sizeof *object);
    *object = (struct object){call_site_of(analysis, event), .references = object->references + 1};
    return object;
}

static void count_reference(struct device_analysis *analysis, uint64_t handle, int change)
{
    struct object *object = map_get(&analysis->state->objects, handle);
    if (!object || (object->references += change) != 0)
        return;
    object->call_site->alive -= object->bytes > 0;
    free(map_take(&analysis->state->objects, handle));
}

static void count_allocation(struct device_analysis *analysis, const struct object *object,
                             const struct event *event)
{
    struct call_site *call_site = object->call_site;
    struct cost *cost = &call_site->costs[ALLOCATIONS];
    if (++call_site->alive > call_site->most_alive)
        call_site->most_alive = call_site->alive;
    if (!selection_has_time(analysis->selection, event->start_ns))
        return;
    cost->count++;
    cost->cost_ns = sum_of(cost->cost_ns, event->duration_ns);
    cost->bytes = sum_of(cost->bytes, object->bytes);
}

void objects_follow(struct device_analysis *analysis, const struct lifetime_role *role,
                    const struct event *event)
{
    struct object *object;
    if (role->event_at >= 0 && event->values[role->event_at] > 1)
        create(analysis, event->values[role->event_at] - 1, event);
    switch (role->use) {
    case ALLOCATES:
    case CREATES:
        object = create(analysis, event->result, event);
        object->shared_memory = role->use == ALLOCATES;
        object->bytes = role->size_at < 0 ? 0 : (int64_t)(event->values[role->size_at] & INT64_MAX);
        if (object->bytes > 0)
            count_allocation(analysis, object, event);
        break;
    case RETAINS:
    case RELEASES:
        count_reference(analysis, event->values[0], role->use == RETAINS ? 1 : -1);
        break;
    case FREES:
        count_reference(analysis, event->values[1], -1);
        break;
    case FREES_LIST:
        analysis->state->frees_unseen = true;
        break;
    default:
        break;
    }
}

/* A program that was killed, or runs on, has not had its chance to release. */
void objects_finish(struct device_analysis *analysis)
{
    if (!analysis->has_all_calls || analysis->process->status != STATUS_EXIT ||
        !selection_has_all_time(analysis->selection))
        return;
    EACH_SLOT (slot, analysis->state->objects) {
        const struct object *object = slot->value;
        if (object->shared_memory && analysis->state->frees_unseen)
            continue;
        struct cost *leaked = &object->call_site->costs[LEAKS];
        leaked->count++;
        leaked->bytes = sum_of(leaked->bytes, object->bytes);
    }
}
