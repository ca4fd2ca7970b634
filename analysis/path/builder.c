/* Building the graph: all actors take turns, in the order of time. */
#include "analysis/path/builder.h"

#include "support/heap.h"

#define MANY_ACTORS 256

void builder_schedule(struct builder *builder, struct actor *actor)
{
    *PUSH(builder->added) = actor;
}

struct process_state *state_of(struct builder *builder, const struct process *process)
{
    struct process_state *state = process ? &builder->states[process->number] : NULL;
    return state && state->is_alive ? state : NULL;
}

static bool is_before(struct turn a, struct turn b)
{
    return a.due < b.due;
}

static void take_added(struct builder *builder)
{
    EACH (actor, builder->added) {
        const struct turn turn = {(*actor)->due, *actor};
        size_t index = builder->heap.count;
        struct turn *heap = VECTOR_REACH(builder->heap, index + 1);
        for (; index > 0 && is_before(turn, heap[(index - 1) / 2]); index = (index - 1) / 2)
            heap[index] = heap[(index - 1) / 2];
        heap[index] = turn;
    }
    builder->added.count = 0;
}

/*
 * With thousands of ranks, an actor has left the CPU's caches by its next turn. It rises through
 * the heap's top by one level a turn at most, and at each level one more of its pointers is
 * followed.
 */
static void prefetch_next(const struct builder *builder)
{
    const struct turn *heap = builder->heap.items;
    size_t rising = 0;
    for (unsigned depth = PREFETCH_DEPTH;; depth--) {
        rising = 2 * rising + 1;
        rising += is_before(heap[rising + 1], heap[rising]);
        const struct actor *actor = heap[rising].actor;
        if (depth == 0) {
            prefetch_bytes(actor, offsetof(struct thread_line, reader.records));
            return;
        }
        if (actor->prefetch)
            actor->prefetch(actor, depth);
    }
}

static void take_turns(struct builder *builder)
{
    for (take_added(builder); builder->heap.count > 0; take_added(builder)) {
        struct turn *first = builder->heap.items;
        task_progress(&builder->task, (uint64_t)first->due / 2);
        if (builder->heap.count > MANY_ACTORS)
            prefetch_next(builder);
        if (first->actor->act(builder, first->actor))
            first->due = first->actor->due;
        else
            *first = builder->heap.items[--builder->heap.count];
        HEAP_SINK(builder->heap, 0, is_before);
    }
}

static void prepare_process(void *context, size_t worker, size_t index)
{
    struct builder *builder = context;
    struct process_state *state = &builder->states[index + 1];
    (void)worker;
    if (!state->is_selected)
        return;
    find_ordered_locks(state);
    state->dull_sites = find_dull_sites(state);
}

static void prepare_processes(struct builder *builder)
{
    const struct graph_request *request = builder->request;
    EACH (row, request->run->processes) {
        struct process_state *state = &builder->states[(*row)->number];
        state->process = *row;
        builder->has_hosts |= strcmp((*row)->host, request->run->processes.items[0]->host) != 0;
        state->is_selected = selection_has_process(request->selection, *row);
        if ((*row)->replaced)
            builder->states[(*row)->replaced->number].successor = state;
        if (state->is_selected)
            roles_find(builder, state);
    }
}

/* The run has a line of its own, which waits for the processes. It returns that activity. */
static struct activity *end_run(struct builder *builder)
{
    struct lines *lines = &builder->lines;
    struct line line = line_new(lines, NULL, UNKNOWN);
    struct wait wait = {&line, call_activity(lines, &line, ACTIVITY_BLOCKED, NULL, NULL),
                        .end_ns = lines->graph->end_ns};
    wait_join(lines, &wait, builder->run_end);
    wait_end(lines, &wait);
    lines->graph->last_line = line.id;
    return wait.activity;
}

static void give_times_to_parts(struct graph *graph)
{
    EACH (item, graph->activities) {
        struct activity *whole = *item;
        EACH (part, whole->parts) {
            part->activity->path_ns += part->share * whole->path_ns;
            part->activity->total_ns += part->share * whole->total_ns;
        }
        if (whole->parts.count > 0)
            whole->path_ns = whole->total_ns = 0;
    }
}

static void builder_free(struct builder *builder)
{
    mpi_free_world(builder);
    threads_free(builder);
    for (size_t i = 1; i <= builder->request->run->processes.count; i++) {
        devices_free(&builder->states[i]);
        free(builder->states[i].children.items);
    }
    scan_end(&builder->scan);
    map_clear(&builder->releases, NULL);
    pool_free(&builder->pool);
    pool_free(&builder->lines.points);
    free(builder->states);
    free(builder->heap.items);
    free(builder->added.items);
    free(builder->alive.items);
    free(builder->connections.items);
    free(builder->piped.items);
    free(builder->cpu_times.items);
    dictionary_clear(&builder->roles, free);
    spool_free(&builder->inputs);
    free(builder->request);
    free(builder);
}

static void build(void *context)
{
    struct builder *builder = context;
    in_parallel_quietly(builder->request->jobs, builder->request->run->processes.count,
                        prepare_process, builder);
    take_turns(builder);
    struct activity *outside = end_run(builder);
    samples_find_parts(builder);
    steps_finish(&builder->lines.writer);
    find_critical_path(builder->lines.graph, outside);
    give_times_to_parts(builder->lines.graph);
}

void graph_begin(struct graph *graph, const struct graph_request *request)
{
    struct builder *builder = allocate(sizeof *builder);
    *graph = (struct graph){
        .window = request->window, .end_ns = request->run->end_ns, .builder = builder};
    builder->lines.graph = graph;
    builder->lines.writer.spool = &graph->steps;
    builder->request = memcpy(allocate(sizeof *request), request, sizeof *request);
    builder->task = (struct task){build, builder, .total = (uint64_t)graph->end_ns};
    builder->scan = scan_of_categories(CATEGORY_ALL);
    builder->states = allocate((request->run->processes.count + 1) * sizeof *builder->states);
    builder->is_damaged = request->run->damage.count > 0;

    prepare_processes(builder);
    processes_schedule(builder);
    samples_schedule(builder);
    devices_schedule(builder);
    handoffs_schedule(builder);
    task_start(&builder->task);
    if (request->jobs <= 1)
        task_wait(&builder->task);
}

int graph_finish(struct graph *graph)
{
    task_wait(&graph->builder->task);
    const int error = graph->builder->inputs.error;
    builder_free(graph->builder);
    graph->builder = NULL;
    return error ? error : graph->steps.error ? graph->steps.error : graph->shares.error;
}

void graph_free(struct graph *graph)
{
    EACH (activity, graph->activities)
        free((*activity)->parts.items);
    dictionary_clear(&graph->activities_by_key, free);
    dictionary_clear(&graph->texts, NULL);
    dictionary_clear(&graph->regions, free);
    spool_free(&graph->steps);
    spool_free(&graph->shares);
    free(graph->activities.items);
    free(graph->lines.items);
    *graph = (struct graph){0};
}
