/* The fact that says what a command is. */
#include "agents/opencl/opencl.h"

enum { COMMAND, DEVICE, QUEUE, IN_ORDER, KERNEL, GLOBAL, LOCAL, RESOURCES, STEPS };
enum { FUNCTION = KERNEL, BLOCKING, DIRECTION, BYTES };

#define COMMON_FIELDS "size command, text device, uint queue, uint in_order, "

static void record_dispatch(const struct opencl_call *call, const struct queue *queue,
                            uint64_t *values)
{
    static struct function fact;
    const size_t one = 1;
    if (call->index == INDEX_clEnqueueNativeKernel) {
        values[KERNEL] = calltap_text("(native)");
    } else if (call->index == INDEX_clEnqueueCommandBufferKHR) {
        values[KERNEL] = calltap_text("(command buffer)");
    } else {
        struct kernel_blobs blobs = queue
                                        ? kernel_describe((cl_kernel)call->given[1], &queue->device)
                                        : (struct kernel_blobs){UNKNOWN_BLOB, 0};
        bool task = call->index == INDEX_clEnqueueTask;
        values[KERNEL] = blobs.name;
        values[RESOURCES] = blobs.resources;
        values[GLOBAL] = task ? calltap_blob(&one, sizeof one) : call->values[4];
        values[LOCAL] = task ? values[GLOBAL] : call->values[5];
    }
    opencl_fact(&fact,
                "void enqueued(" COMMON_FIELDS
                "text kernel, sizes global, sizes local, sizes resources, " TIME_FIELDS ")",
                &call->call, values);
}

static void record_transfer(const struct opencl_call *call, uint64_t *values)
{
    static struct function fact;
    struct transfer transfer = transfer_describe(call);
    values[FUNCTION] = calltap_text(opencl_name(call->index));
    values[BLOCKING] = is_blocking(call);
    values[DIRECTION] = calltap_text(transfer.direction);
    values[BYTES] = transfer.bytes;
    opencl_fact(&fact,
                "void enqueued(" COMMON_FIELDS
                "text function, uint blocking, text direction, out size bytes, " TIME_FIELDS ")",
                &call->call, values);
}

uint64_t enqueue_record(const struct opencl_call *call, const struct queue *queue,
                        const uint64_t steps[TIME_COUNT])
{
    static uint64_t count;
    /* An initialiser would clear it first, by an instruction that is slow to start. */
    uint64_t values[STEPS + TIME_COUNT];
    values[COMMAND] = __atomic_add_fetch(&count, 1, __ATOMIC_RELAXED);
    values[DEVICE] = queue ? queue->device.name : UNKNOWN_BLOB;
    values[QUEUE] = queue ? queue->number : 0;
    values[IN_ORDER] = queue && queue->in_order;
    values[GLOBAL] = values[LOCAL] = values[RESOURCES] = 0;
    for (int i = 0; i < TIME_COUNT; i++)
        values[STEPS + i] = ((const volatile uint64_t *)steps)[i];
    if (is_dispatch(call->index))
        record_dispatch(call, queue, values);
    else
        record_transfer(call, values);
    return values[COMMAND];
}
