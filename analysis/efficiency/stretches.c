#include "analysis/efficiency/stretches.h"

#include "analysis/mpi/facts.h"
#include "formats/trace/wait_facts.h"

#define LOCK_WAIT_NS 1000 /* a call that took longer is taken to have waited */
#define SLICE_NS 1000000
#define MAX_SLICES 10000

struct stretch_role {
    enum stretch_kind kind;
    enum openmp_record openmp;
    enum mpi_fact_kind fact;
    int parameter; /* the source of a receive, the kind of a `blocked`, or a level; else -1 */
    bool polls, resumes;
};

static struct stretch_role role_of_mpi(const struct function *function, bool follows_pauses)
{
    if (function->fact && follows_pauses && strcmp(function->name, "controlled") == 0)
        return (struct stretch_role){STRETCH_PAUSE,
                                     .parameter = function_parameter(function, "level")};
    if (function->fact)
        return (struct stretch_role){STRETCH_MPI_FACT, .fact = mpi_layout_of(function).kind};
    return (struct stretch_role){STRETCH_MPI, .parameter = function_parameter(function, "source"),
                                 .polls = mpi_function_polls(function)};
}

static struct stretch_role role_of(const struct function *function, bool follows_pauses)
{
    const struct span name = span_of(function->name);
    const bool of_user = strcmp(function->api, "user") == 0;
    if (strcmp(function->api, "mpi") == 0)
        return role_of_mpi(function, follows_pauses);
    if (openmp_record_of(function) == OPENMP_TASK_CREATED)
        return (struct stretch_role){STRETCH_NONE};
    if (openmp_record_of(function) || openmp_takes_turns(function))
        return (struct stretch_role){STRETCH_OPENMP, .openmp = openmp_record_of(function)};
    if (strcmp(function->api, WAIT_API) == 0 && function_parameter(function, "kind") >= 0)
        return (struct stretch_role){STRETCH_BLOCKED,
                                     .parameter = function_parameter(function, "kind")};
    if (of_user && function->prototype.count >= 2 && span_matches_any(name, "begun,region"))
        return (struct stretch_role){.kind = function->fact ? STRETCH_REGION_BEGINS
                                                            : STRETCH_REGION_ENDS};
    if (of_user && follows_pauses && span_matches_any(name, "pause,resume"))
        return (struct stretch_role){STRETCH_PAUSE, .parameter = -1,
                                     .resumes = span_is(name, "resume")};
    return (struct stretch_role){STRETCH_NONE};
}

struct stretch_roles stretch_roles_of(const struct process *process, bool follows_pauses)
{
    struct stretch_roles roles = {allocate(process->sites.count * sizeof *roles.by_site), ~0ULL};
    struct map first_sites = {0};
    for (size_t id = 0; id < process->sites.count; id++) {
        const struct function *function = process->sites.items[id].function;
        const struct stretch_role *known = map_get(&first_sites, (uintptr_t)function);
        if (!function)
            continue;
        roles.by_site[id] = known ? *known : role_of(function, follows_pauses);
        map_set(&first_sites, (uintptr_t)function, &roles.by_site[id]);
        if (roles.by_site[id].kind)
            roles.dull_sites &= ~site_bit(id);
    }
    map_clear(&first_sites, NULL);
    return roles;
}

/* ---- Reading ---- */

static void note_fact(struct stretch_reader *reader, enum mpi_fact_kind fact)
{
    reader->held_polls = false;
    reader->sends += fact == FACT_SENT;
    reader->receives += fact == FACT_RECEIVED;
    reader->wildcards += reader->held_wildcard;
    reader->held_wildcard = false;
}

/* Since the held poll, and any naps after it. */
static int64_t time_since_polling(const struct stretch_reader *reader, const struct event *event)
{
    return event->start_ns -
           (reader->napped_until_ns ? reader->napped_until_ns : reader->held.end_ns);
}

static int64_t time_in_polls(const struct event *event)
{
    return event->flags & RECORD_POLLS && event->polls.span > event->polls.total
               ? (int64_t)((double)event->duration_ns * event->polls.total / event->polls.span)
               : event->duration_ns;
}

/* Makes the poll a part of the held stretch, if it is one more of the same wait. */
static bool extend_polls(struct stretch_reader *reader, const struct event *event)
{
    const int64_t end_ns = event->start_ns + event->duration_ns;
    if (!reader->held_polls || end_ns < reader->held.end_ns || polls_have_work_between(event) ||
        time_since_polling(reader, event) >
            (reader->napped_until_ns ? AROUND_A_NAP_NS : WORK_BETWEEN_POLLS_NS))
        return false;
    reader->held.between_ns += end_ns - reader->held.end_ns - time_in_polls(event);
    reader->held.end_ns = end_ns;
    reader->napped_until_ns = 0;
    return true;
}

/* True at a record that begins a stretch. */
static inline __attribute__((always_inline)) bool take_record(void *context,
                                                              const struct event *event)
{
    struct stretch_reader *reader = context;
    const struct stretch_role *role = &reader->roles->by_site[event->site_id];
    switch (role->kind) {
    case STRETCH_NONE:
        return false;
    case STRETCH_MPI_FACT:
        note_fact(reader, role->fact);
        return false;
    case STRETCH_BLOCKED:
        if (reader->held_polls && event->values[role->parameter] == BLOCKED_SLEEPING &&
            time_since_polling(reader, event) < AROUND_A_NAP_NS)
            reader->napped_until_ns = event->start_ns + event->duration_ns;
        return false;
    case STRETCH_MPI:
        return !(event->flags & RECORD_INNER) && !(role->polls && extend_polls(reader, event));
    case STRETCH_OPENMP:
        return role->openmp || event->duration_ns > LOCK_WAIT_NS;
    default:
        return true;
    }
}

static bool has_start(const struct stretch_role *role)
{
    const enum openmp_record kind = role->openmp;
    return role->kind == STRETCH_MPI ||
           (role->kind == STRETCH_OPENMP &&
            (kind == OPENMP_NONE || kind == OPENMP_FORK || kind == OPENMP_BARRIER ||
             kind == OPENMP_TASKWAIT || kind == OPENMP_TASK_TAKEN));
}

static void hold(struct stretch_reader *reader, const struct event *event)
{
    const struct stretch_role *role = &reader->roles->by_site[event->site_id];
    const bool is_mpi = role->kind == STRETCH_MPI, works = is_mpi && polls_have_work_between(event);
    reader->held =
        (struct stretch){role->kind,
                         role->openmp,
                         has_start(role),
                         event->site,
                         {event->values[0], event->values[1], event->values[2]},
                         event->start_ns,
                         event->start_ns + event->duration_ns,
                         is_mpi && !works ? event->duration_ns - time_in_polls(event) : 0};
    if (role->kind == STRETCH_PAUSE)
        reader->held.values[0] =
            role->parameter >= 0 ? (uint32_t)event->values[role->parameter] : role->resumes;
    reader->held_polls = role->polls && !works;
    reader->held_share = works ? (double)event->polls.total / event->polls.span : 0;
    reader->held_wildcard =
        is_mpi && role->parameter >= 0 && (int32_t)event->values[role->parameter] < 0;
    reader->napped_until_ns = 0;
}

/* A thread that is still in MPI, or was when its process ended, has spent that time there. */
static void hold_pending(struct stretch_reader *reader, const struct thread_cursor *cursor)
{
    const struct process *process = cursor->process;
    reader->held = (struct stretch){STRETCH_NONE};
    reader->held_share = 0;
    EACH (call, process->pending)
        if (!reader->has_ended && call->thread == cursor->thread &&
            reader->roles->by_site[call->site - process->sites.items].kind == STRETCH_MPI)
            reader->held =
                (struct stretch){STRETCH_MPI, .has_start = true,
                                 .start_ns = timebase_ns(&process->timebase, call->start),
                                 .end_ns = process->last_known_ns};
    reader->has_ended = true;
}

/* Only the sum of such polls is known, so it is spread evenly over their time. */
static struct stretch next_slice(struct stretch_reader *reader)
{
    struct stretch slice = reader->sliced;
    int64_t left_ns = slice.end_ns - slice.start_ns, length_ns = left_ns / MAX_SLICES + SLICE_NS;
    length_ns = length_ns < left_ns ? length_ns : left_ns;
    slice.end_ns = slice.start_ns + (int64_t)((double)length_ns * reader->sliced_share);
    reader->sliced.start_ns += length_ns;
    return slice;
}

bool stretch_next(struct stretch_reader *reader, struct thread_cursor *cursor,
                  struct stretch *stretch)
{
    while (reader->sliced.start_ns >= reader->sliced.end_ns) {
        const bool found = !reader->has_ended && cursor_visit(cursor, true, take_record, reader);
        const double share = reader->held_share;
        *stretch = reader->held;
        if (!stretch->kind && reader->has_ended)
            return false;
        if (found)
            hold(reader, &cursor->event);
        else
            hold_pending(reader, cursor);
        if (share > 0) {
            reader->sliced = *stretch;
            reader->sliced_share = share;
        } else if (stretch->kind) {
            return true;
        }
    }
    *stretch = next_slice(reader);
    return true;
}
