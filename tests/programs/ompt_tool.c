/* A user's OMPT tool. It keeps its own numbers in the runtime's words, and counts what it hears. */
#include <omp-tools.h>
#include <stdio.h>
#include <stdlib.h>

static ompt_get_callback_t get;
static int regions, members, threads;

static void on_thread(ompt_thread_t kind, ompt_data_t *thread)
{
    (void)kind, (void)thread;
    __atomic_fetch_add(&threads, 1, __ATOMIC_RELAXED);
}

static void on_region(ompt_data_t *task, const ompt_frame_t *frame, ompt_data_t *region,
                      unsigned size, int flags, const void *address)
{
    (void)task, (void)frame, (void)size, (void)flags, (void)address;
    ompt_callback_t own = NULL;
    get(ompt_callback_parallel_begin, &own);
    region->value = own == (ompt_callback_t)on_region ? 7 : 0;
    __atomic_fetch_add(&regions, 1, __ATOMIC_RELAXED);
}

static void on_member(ompt_scope_endpoint_t end, ompt_data_t *region, ompt_data_t *task,
                      unsigned size, unsigned index, int flags)
{
    (void)task, (void)size, (void)index;
    if (end == ompt_scope_begin && flags & ompt_task_implicit && region->value == 7)
        __atomic_fetch_add(&members, 1, __ATOMIC_RELAXED);
}

static int initialize(ompt_function_lookup_t lookup, int device, ompt_data_t *data)
{
    (void)device;
    ompt_set_callback_t set = (ompt_set_callback_t)lookup("ompt_set_callback");
    set(ompt_callback_thread_begin, (ompt_callback_t)on_thread);
    set(ompt_callback_parallel_begin, (ompt_callback_t)on_region);
    set(ompt_callback_implicit_task, (ompt_callback_t)on_member);
    get = (ompt_get_callback_t)lookup("ompt_get_callback");
    data->value = 1;
    return !getenv("DECLINES");
}

static void finalize(ompt_data_t *data)
{
    printf("tool: %d regions, %d members, %d threads, %d\n", regions, members, threads,
           (int)data->value);
}

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime);
ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime)
{
    (void)version, (void)runtime;
    static ompt_start_tool_result_t tool = {initialize, finalize, {0}};
    return &tool;
}
