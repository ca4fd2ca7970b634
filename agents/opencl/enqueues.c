/* The fact that says what a command is. */
#include "agents/opencl/opencl.h"

_Static_assert((int)DISPATCH_IN_ORDER == TRANSFER_IN_ORDER &&
                   (int)DISPATCH_TO_QUEUED == TRANSFER_TO_QUEUED &&
                   (int)DISPATCH_FIELD_COUNT == TRANSFER_FIELD_COUNT,
               "the two forms have their common fields at the same indexes");

static struct function dispatch_fact;
static uint64_t count;

static void record_dispatch(const struct opencl_call *call, const struct queue *queue,
                            uint64_t *values)
{
    const size_t one = 1;
    if (call->index == INDEX_clEnqueueNativeKernel) {
        values[DISPATCH_KERNEL] = calltap_text("(native)");
    } else if (call->index == INDEX_clEnqueueCommandBufferKHR) {
        values[DISPATCH_KERNEL] = calltap_text("(command buffer)");
    } else {
        struct kernel_blobs blobs = queue
                                        ? kernel_describe((cl_kernel)call->given[1], &queue->device)
                                        : (struct kernel_blobs){UNKNOWN_BLOB, 0};
        bool task = call->index == INDEX_clEnqueueTask;
        values[DISPATCH_KERNEL] = blobs.name;
        values[DISPATCH_RESOURCES] = blobs.resources;
        values[DISPATCH_GLOBAL] = task ? calltap_blob(&one, sizeof one) : call->values[4];
        values[DISPATCH_LOCAL] = task ? values[DISPATCH_GLOBAL] : call->values[5];
    }
    opencl_fact(&dispatch_fact, OPENCL_PROTOTYPE(DISPATCH, enqueued), &call->call, values);
}

static void record_transfer(const struct opencl_call *call, uint64_t *values)
{
    static struct function fact;
    struct transfer transfer = transfer_describe(call);
    values[TRANSFER_FUNCTION] = calltap_text(opencl_name(call->index));
    values[TRANSFER_BLOCKING] = is_blocking(call);
    values[TRANSFER_DIRECTION] = calltap_text(transfer.direction);
    values[TRANSFER_BYTES] = transfer.bytes;
    opencl_fact(&fact, OPENCL_PROTOTYPE(TRANSFER, enqueued), &call->call, values);
}

/* An initialiser would clear the values first, by an instruction that is slow to start. */
ALWAYS_INLINE void fill_common(uint64_t *values, const struct queue *queue,
                               const uint64_t steps[TIME_COUNT])
{
    values[DISPATCH_COMMAND] = __atomic_add_fetch(&count, 1, __ATOMIC_RELAXED);
    values[DISPATCH_DEVICE] = queue ? queue->device.name : UNKNOWN_BLOB;
    values[DISPATCH_QUEUE] = queue ? queue->number : 0;
    values[DISPATCH_IN_ORDER] = queue && queue->in_order;
    values[DISPATCH_GLOBAL] = values[DISPATCH_LOCAL] = values[DISPATCH_RESOURCES] = 0;
    for (int i = 0; i < TIME_COUNT; i++)
        values[DISPATCH_TO_QUEUED + i] = ((const volatile uint64_t *)steps)[i];
}

uint64_t enqueue_record_launch(const struct opencl_call *call, const struct queue *queue,
                               struct kernel_blobs kernel, const uint64_t steps[TIME_COUNT])
{
    uint64_t values[DISPATCH_FIELD_COUNT];
    fill_common(values, queue, steps);
    values[DISPATCH_KERNEL] = kernel.name;
    values[DISPATCH_RESOURCES] = kernel.resources;
    values[DISPATCH_GLOBAL] = call->values[4];
    values[DISPATCH_LOCAL] = call->values[5];
    /* As a constant, this lets the compiler unroll the record. */
    static const struct function known = {
        .category = CATEGORY_GPU_TRACE, .count = DISPATCH_FIELD_COUNT, .fact = true};
    const struct site *site = ordinary_site(&dispatch_fact, call->call.origin.address);
    if (!LIKELY(site && span_store(site, &known, call->call.start, call->call.end, values)))
        opencl_fact(&dispatch_fact, OPENCL_PROTOTYPE(DISPATCH, enqueued), &call->call, values);
    return values[DISPATCH_COMMAND];
}

uint64_t enqueue_record(const struct opencl_call *call, const struct queue *queue,
                        const uint64_t steps[TIME_COUNT])
{
    uint64_t values[DISPATCH_FIELD_COUNT];
    fill_common(values, queue, steps);
    if (is_dispatch(call->index))
        record_dispatch(call, queue, values);
    else
        record_transfer(call, values);
    return values[DISPATCH_COMMAND];
}
