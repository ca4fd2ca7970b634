/* Objects that were made and never released. Only those that the trace saw made are followed. */
#include "report/opencl/opencl.h"

struct object {
    struct place *place;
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
static struct object *create(struct study *study, uint64_t handle, const struct event *event)
{
    struct object *object = entry_at(&study->objects, handle, sizeof *object);
    *object = (struct object){place_of(study, event), .references = object->references + 1};
    return object;
}

static void count_reference(struct study *study, uint64_t handle, int change)
{
    struct object *object = map_get(&study->objects, handle);
    if (object && (object->references += change) == 0)
        free(map_take(&study->objects, handle));
}

void objects_follow(struct study *study, const struct lifetime_role *role,
                    const struct event *event)
{
    struct object *object;
    if (role->event_at >= 0 && event->values[role->event_at] > 1)
        create(study, event->values[role->event_at] - 1, event);
    switch (role->use) {
    case ALLOCATES:
    case CREATES:
        object = create(study, event->result, event);
        object->shared_memory = role->use == ALLOCATES;
        object->bytes = role->size_at < 0 ? 0 : (int64_t)(event->values[role->size_at] & INT64_MAX);
        break;
    case RETAINS:
    case RELEASES:
        count_reference(study, event->values[0], role->use == RETAINS ? 1 : -1);
        break;
    case FREES:
        count_reference(study, event->values[1], -1);
        break;
    case FREES_LIST:
        study->frees_unseen = true;
        break;
    default:
        break;
    }
}

struct kind {
    const char *makers, *one, *many, *release;
};

static const struct kind *kind_made_by(const char *function)
{
    static const struct kind kinds[] = {
        {"clEnqueue*,*Event*", "event", "events", "clReleaseEvent"},
        {"*Context*", "context", "contexts", "clReleaseContext"},
        {"*CommandQueue*", "queue", "queues", "clReleaseCommandQueue"},
        {"*CommandBuffer*", "command buffer", "command buffers", "clReleaseCommandBufferKHR"},
        {"*Program*", "program", "programs", "clReleaseProgram"},
        {"*Kernel", "kernel", "kernels", "clReleaseKernel"},
        {"*Sampler*", "sampler", "samplers", "clReleaseSampler"},
        {"clSVMAlloc", "allocation", "allocations", "clSVMFree"},
        {"*AllocINTEL", "allocation", "allocations", "clMemFreeINTEL"},
        {"*Image*,*Texture*", "image", "images", "clReleaseMemObject"},
        {"*", "buffer", "buffers", "clReleaseMemObject"},
    };
    const struct kind *kind = kinds;
    while (kind < kinds + LENGTH(kinds) - 1 && !span_matches_any(span_of(function), kind->makers))
        kind++;
    return kind;
}

/* A program that was killed, or runs on, has not had its chance to release. */
void objects_advise(struct study *study)
{
    if (!study->has_all_calls || study->process->status != STATUS_EXIT ||
        !selection_has_all_time(study->selection))
        return;
    for (size_t i = 0; i < study->objects.capacity; i++) {
        const struct object *object = study->objects.slots[i].value;
        if (!object || (object->shared_memory && study->frees_unseen))
            continue;
        struct cost *leaked = &object->place->costs[LEAKS];
        leaked->count++;
        leaked->bytes = sum_of(leaked->bytes, object->bytes);
    }
    EACH (place, study->places) {
        const struct cost *leaked = &(*place)->costs[LEAKS];
        const struct kind *kind = leaked->count ? kind_made_by((*place)->function) : NULL;
        if (kind)
            advise(
                study, "leak",
                format("%s%s%s never released", counted(leaked->count, kind->one, kind->many).text,
                       leaked->bytes ? " of " : "",
                       leaked->bytes ? brief_bytes((double)leaked->bytes).text : ""),
                UNKNOWN, format("Call %s once for each, and once for each retain", kind->release),
                *place, "calls");
    }
}
