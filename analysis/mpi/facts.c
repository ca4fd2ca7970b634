#include "analysis/mpi/facts.h"

#include "analysis/mpi/traffic.h"
#include "analysis/records/values.h"
#include "analysis/records/walk.h"
#include "formats/trace/wait_facts.h"

#define FIELDS \
    { \
        "function", "communicator", "peer", "tag", "bytes", "request", "sent", "received", "root", \
            "need", "sequence", "outcome", "path", "cpu_ns", "preempted_ns", "cpus" \
    }

#define KIND(kind, name, ...) [FACT_##kind] = {"mpi", #name, FIELDS},
static const struct fact_kind kinds[MPI_FACT_KINDS + 1] = {MPI_FACTS(KIND)};

#define BLOCKED_KIND 1 /* the field of a `blocked` fact */

#define POLL_SITE UINT8_MAX
#define BLOCKED_SITE (POLL_SITE - 1)

struct mpi_thread {
    struct mpi_polls polls;
    int64_t polled_ns;          /* the end of the latest poll, or 0 */
    struct mpi_polls undecided; /* a single one, which was fruitless unless a fact follows it */
    struct mpi_fact fact;
    uint32_t stack_site; /* of its latest call that had a stack */
    uint64_t stack_start;
};

struct mpi_source {
    const struct process *process;
    VECTOR(struct fact_layout) layouts;
    uint8_t *layout_of_site; /* its index among those, plus 1; or one of the two above */
    struct walk walk;
};

struct fact_layout mpi_layout_of(const struct function *function)
{
    return fact_layout_of(function, kinds);
}

bool mpi_function_polls(const struct function *function)
{
    return span_matches_any(span_of(function->name), "MPI_Test*,MPI_I*probe");
}

static void find_layouts(struct mpi_source *source)
{
    const struct process *process = source->process;
    struct map indexes = {0};
    EACH (function, process->functions) {
        struct fact_layout layout = *function ? mpi_layout_of(*function) : (struct fact_layout){0};
        if (layout.kind && source->layouts.count + 1 < BLOCKED_SITE) {
            *PUSH(source->layouts) = layout;
            map_set(&indexes, (uintptr_t)*function, (void *)source->layouts.count);
        } else if (*function && mpi_function_polls(*function)) {
            map_set(&indexes, (uintptr_t)*function, (void *)POLL_SITE);
        } else if (*function && strcmp((*function)->api, WAIT_API) == 0 &&
                   function_parameter(*function, "kind") == BLOCKED_KIND) {
            map_set(&indexes, (uintptr_t)*function, (void *)BLOCKED_SITE);
        }
    }
    source->layout_of_site = allocate(process->sites.count + 1);
    for (size_t id = 0; id < process->sites.count; id++)
        source->layout_of_site[id] =
            (uint8_t)(uintptr_t)map_get(&indexes, (uintptr_t)process->sites.items[id].function);
    map_clear(&indexes, NULL);
}

static void add_polls(struct mpi_polls *polls, struct mpi_polls more)
{
    if (more.total_ns == 0)
        return;
    if (polls->total_ns == 0)
        polls->start_ns = more.start_ns;
    polls->end_ns = more.end_ns;
    polls->total_ns = sum_known(polls->total_ns, more.total_ns);
}

/* A poll between two naps has a record of its own, and is long where the library yields in it. */
static void add_poll(struct mpi_thread *thread, const struct thread_cursor *cursor)
{
    const struct event *event = &cursor->event;
    struct mpi_polls polls = {.start_ns = event->start_ns,
                              .end_ns = event->start_ns + event->duration_ns,
                              .total_ns = event->duration_ns};
    thread->polled_ns = polls.end_ns;
    if (event->flags & RECORD_POLLS) {
        polls.total_ns = timebase_duration(&cursor->process->timebase, event->polls.total);
        add_polls(&thread->polls, polls);
    } else {
        thread->undecided = polls;
    }
}

/* False for any other wait. A sleep after work of the program's own is no nap. */
static bool add_sleep(struct mpi_thread *thread, const struct event *event)
{
    struct mpi_polls *polls = &thread->polls;
    if (!thread->polled_ns || event->values[BLOCKED_KIND] != BLOCKED_SLEEPING)
        return false;
    if (event->start_ns - thread->polled_ns >= AROUND_A_NAP_NS)
        return true;
    if (polls->total_ns == 0)
        polls->start_ns = polls->end_ns = event->start_ns;
    const int64_t gap_ns = event->start_ns - polls->end_ns;
    polls->total_ns =
        sum_known(polls->total_ns, event->duration_ns + (gap_ns < AROUND_A_NAP_NS ? gap_ns : 0));
    polls->end_ns = event->start_ns + event->duration_ns;
    return true;
}

static void describe(struct mpi_thread *thread, const struct thread_cursor *cursor,
                     const struct fact_layout *layout)
{
    const struct event *event = &cursor->event;
    struct mpi_fact *fact = &thread->fact;
    fact->kind = (enum mpi_fact_kind)layout->kind;
    fact->raw = (struct fact){cursor->process, cursor->tid, layout, event};
    const char *function = blob_text(cursor->process, mpi_field(fact, MPI_FUNCTION));
    fact->call = (struct mpi_call){
        function ? function : "?",
        cursor->thread,
        (uint16_t)event->site_id,
        (uint16_t)(thread->stack_site && thread->stack_start == event->start ? thread->stack_site
                                                                             : event->site_id),
        event->start_ns,
        event->start_ns + event->duration_ns};
    fact->polls = thread->polls;
}

static bool step_to_fact(void *context, struct walk_thread *walked)
{
    const struct mpi_source *source = context;
    struct mpi_thread *thread = walked->state ? walked->state : allocate(sizeof *thread);
    walked->state = thread;
    /* All the facts of a call share the polls before it, and those of the next call do not. */
    for (bool after_fact = true; cursor_next(&walked->cursor, false); after_fact = false) {
        unsigned index = source->layout_of_site[walked->cursor.event.site_id];
        if (index && index < BLOCKED_SITE) {
            describe(thread, &walked->cursor, &source->layouts.items[index - 1]);
            walked->time = thread->fact.call.end_ns;
            return true;
        }
        const struct event *event = &walked->cursor.event;
        add_polls(&thread->polls, thread->undecided);
        thread->undecided = (struct mpi_polls){0};
        if (after_fact || !index || (index == BLOCKED_SITE && !add_sleep(thread, event))) {
            thread->polls = (struct mpi_polls){0};
            thread->polled_ns = 0;
        }
        if (event->flags & RECORD_STACK || event->site->stack) {
            thread->stack_site =
                (uint32_t)(event_stack_site(source->process, event) - source->process->sites.items);
            thread->stack_start = event->start;
        }
        if (index == POLL_SITE)
            add_poll(thread, &walked->cursor);
    }
    free(thread);
    return false;
}

struct mpi_source *mpi_source_new(const struct process *process, struct scan *scan)
{
    struct mpi_source *source = allocate(sizeof *source);
    source->process = process;
    source->walk = walk_begin(scan, process, step_to_fact, source);
    find_layouts(source);
    return source;
}

void mpi_source_free(struct mpi_source *source)
{
    EACH (walked, source->walk.heap)
        free((*walked)->state);
    walk_end(&source->walk);
    free(source->layouts.items);
    free(source->layout_of_site);
    free(source);
}

const struct mpi_fact *mpi_source_next(struct mpi_source *source)
{
    const struct walk_thread *walked = walk_next(&source->walk);
    return walked ? &((const struct mpi_thread *)walked->state)->fact : NULL;
}

bool mpi_source_met_damage(const struct mpi_source *source)
{
    return source->walk.damaged > 0;
}
