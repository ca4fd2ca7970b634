/*
 * The ordinary clEnqueueNDRangeKernel, of a kernel and on a queue that are known. It does what
 * opencl_trace would, in little code: a short kernel's launch is slowed most by the instructions
 * that push the driver's out of the processor's caches.
 */
#include "agents/opencl/opencl.h"
#include "preload/hiding.h"
#include "preload/managed.h"

enum { QUEUE, KERNEL, DIMENSIONS, OFFSET, GLOBAL, LOCAL, WAIT_COUNT, WAIT_LIST, EVENT, WORD_COUNT };

#define ID_BITS 24
#define SIZE_BITS 38 /* of all dimensions together; with their number, they fill the rest */

/* As calltap_blob, for one to three sizes. */
static uint64_t sizes_blob(struct queue *queue, const size_t *sizes, unsigned dimensions)
{
    const unsigned bits = dimensions == 1   ? SIZE_BITS
                          : dimensions == 2 ? SIZE_BITS / 2
                                            : SIZE_BITS / 3;
    uint64_t key = 0, excess = 0;
    for (unsigned i = 0; i < dimensions; i++) {
        key = key << bits | sizes[i];
        excess |= sizes[i] >> bits;
    }
    key = key << 2 | dimensions;
    uint64_t *entry = &queue->size_blobs[(key * 0x9E3779B97F4A7C15U >> 32) % KNOWN_SIZES];
    uint64_t known = __atomic_load_n(entry, __ATOMIC_RELAXED);
    if (LIKELY(known >> ID_BITS == key && !excess))
        return known & ((1U << ID_BITS) - 1);
    uint32_t id = calltap_blob(sizes, dimensions * sizeof *sizes);
    if (!excess && id != UNKNOWN_BLOB && !(id >> ID_BITS))
        __atomic_store_n(entry, key << ID_BITS | id, __ATOMIC_RELAXED);
    return id;
}

ALWAYS_INLINE void enter(struct opencl_call *call, struct queue *queue, const struct site *site)
{
    const volatile word *given = call->given;
    uint64_t *values = call->values;
#pragma GCC unroll 9
    for (unsigned i = 0; i < WORD_COUNT; i++)
        values[i] = call->passed[i] = given[i];
    for (unsigned i = OFFSET; i <= LOCAL; i++)
        if (values[i])
            values[i] = sizes_blob(queue, (const size_t *)values[i], (cl_uint)given[DIMENSIONS]);
    call->call.start = frame_open(call->call.slot, 0, site->id, site->module + 1U,
                                  call->call.origin, values, WORD_COUNT, true);
}

/* False, with nothing done, unless the call is as frame_store wants it. */
ALWAYS_INLINE bool leave(struct opencl_call *call)
{
    const cl_event *event = (const cl_event *)call->given[EVENT];
    struct slot *slot = call->call.slot;
    call->call.end = clock_ticks();
    if (!LIKELY(!(cl_int)call->result && slot == own_slot() &&
                slot->live.frames[0].start == call->call.start))
        return false;
    slot->live.frames[0].values[EVENT] = event ? (uintptr_t)*event + 1 : 0;
    if (!LIKELY(frame_store(call->call.origin.stack, call->call.end, CATEGORY_GPU_TRACE, WORD_COUNT,
                            0)))
        return false;
    slot->history.start = call->call.start;
    return true;
}

word opencl_launch(const word *given, struct origin origin)
{
    struct opencl_function *function = &opencl_functions[INDEX_clEnqueueNDRangeKernel];
    word (*real)(WORDS(9, word)) = function_real(&function->function);
    word passed[MAX_ARGUMENTS];
    struct opencl_call call;
    struct enqueue enqueue;
    origin = managed_origin(&opencl_agent, origin);
    const struct site *site =
        LIKELY(real && calltap_recorder.uses_tsc && !opencl_settings.serialize &&
               (cl_uint)given[DIMENSIONS] - 1 < 3)
            ? ordinary_site(&function->function, origin.address)
            : NULL;
    struct queue *queue = site ? queue_if_described((cl_command_queue)given[QUEUE]) : NULL;
    if (!LIKELY(queue && kernel_launching((cl_kernel)given[KERNEL], queue, &enqueue)))
        return opencl_generic(INDEX_clEnqueueNDRangeKernel, given, origin);

    call.call = (struct call){&function->function, origin, calltap_thread.slot, .site = site->id,
                              .mode = CALL_RECORDED};
    call.function = function;
    call.index = INDEX_clEnqueueNDRangeKernel;
    call.next = real;
    call.given = given;
    call.passed = passed;
    enter(&call, queue, site);
    uintptr_t outer = hiding_begin(origin, true);
    enqueue.queue = queue;
    enqueue.own_event = NULL;
    if (!given[EVENT])
        passed[EVENT] = (word)&enqueue.own_event;
    if (enqueue.launch.is_counted)
        counting_begin(&call, &enqueue);
    opencl_thread.forwarded = INDEX_clEnqueueNDRangeKernel + 1;
    call.result = real(passed[0], passed[1], passed[2], passed[3], passed[4], passed[5], passed[6],
                       passed[7], passed[8]);
    opencl_thread.forwarded = 0;
    bool failed = false;
    if (!LIKELY(leave(&call))) {
        failed = opencl_leave(&call, true);
        opencl_after_call(&call);
    }
    if (!failed)
        command_launched(&call, &enqueue);
    hiding_end(outer);
    return call.result;
}
