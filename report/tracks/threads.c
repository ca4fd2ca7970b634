/* The tracks of threads: their calls nested, with the messages and commands that belong to them. */
#include "analysis/records/values.h"
#include "report/tracks/visiting.h"

/* How far a device's clock may have drifted from the host's since they were last compared. */
#define DRIFT_NS 1000000

enum role { ROLE_CALL, ROLE_ENQUEUE, ROLE_NAMED, ROLE_HIDDEN };

struct site_role {
    const struct api *api; /* NULL until the site's first call */
    enum role role;
};

struct nester {
    struct visit *visit;
    struct track track;
    struct site_role *roles; /* by site */
    VECTOR(int64_t) ends;
    int64_t now_ns;
    sqlite3_stmt *commands, *endpoints; /* each at its next row, or NULL */
    struct endpoint endpoint;
};

static void step(struct nester *nester, sqlite3_stmt **rows)
{
    if (!database_next(&nester->visit->report->database, *rows))
        *rows = NULL;
}

static void next_endpoint(struct nester *nester)
{
    step(nester, &nester->endpoints);
    if (nester->endpoints)
        nester->endpoint = endpoint_of_row(nester->endpoints);
}

/* A send belongs to the call that starts at its time, and the others to the one that ends then. */
static bool endpoint_precedes(const struct nester *nester, int64_t time_ns)
{
    return nester->endpoints &&
           nester->endpoint.time_ns < time_ns + (nester->endpoint.kind != ENDPOINT_SEND);
}

/* Time never runs backwards on a track, whatever a damaged trace says. */
static int64_t reach(struct nester *nester, int64_t time_ns)
{
    return nester->now_ns = time_ns > nester->now_ns ? time_ns : nester->now_ns;
}

static inline void advance(struct nester *nester, int64_t time_ns)
{
    for (;;) {
        int64_t end_ns =
            nester->ends.count ? nester->ends.items[nester->ends.count - 1] : INT64_MAX;
        if (endpoint_precedes(nester, end_ns < time_ns ? end_ns : time_ns)) {
            nester->endpoint.time_ns = reach(nester, nester->endpoint.time_ns);
            VISIT(nester->visit, endpoint, &nester->track, &nester->endpoint);
            next_endpoint(nester);
        } else if (end_ns <= time_ns) {
            nester->ends.count--;
            reach(nester, end_ns);
            VISIT(nester->visit, leave, &nester->track, nester->now_ns);
        } else {
            return;
        }
    }
}

/* A thread's commands come in the order of the calls that enqueued them. */
static bool find_command(struct nester *nester, const struct event *event,
                         struct device_command *command)
{
    struct span function = span_of(event->site->function->name);
    for (; nester->commands; step(nester, &nester->commands)) {
        *command = command_of_row(nester->commands);
        if (command->queued_ns >= event->start_ns)
            return !(event->flags & RECORD_FAILED) &&
                   command->queued_ns <= event->start_ns + event->duration_ns + DRIFT_NS &&
                   command->enqueued_by && span_matches_any(function, command->enqueued_by);
    }
    return false;
}

static enum role role_of(const struct api *api, const struct function *function)
{
    struct span name = span_of(function->name);
    if (api->enqueues && span_matches_any(name, api->enqueues))
        return ROLE_ENQUEUE;
    if (api->values && span_matches_any(name, api->values))
        return ROLE_HIDDEN;
    return api->has_regions && function_parameter(function, "name") == 0 ? ROLE_NAMED : ROLE_CALL;
}

static void add_call(void *context, const struct event *event, bool pending)
{
    struct nester *nester = context;
    const struct function *function = event->site->function;
    struct site_role *site = &nester->roles[event->site_id];
    struct device_command command;
    if (!site->api) {
        site->api = api_named(function->api);
        site->role = role_of(site->api, function);
    }
    if (site->role == ROLE_HIDDEN)
        return;
    advance(nester, event->start_ns);
    size_t depth = nester->ends.count;
    struct slice slice = {function->name,
                          function->api,
                          reach(nester, event->start_ns),
                          event->start_ns + event->duration_ns,
                          (unsigned)depth,
                          pending,
                          .event = event,
                          .api = site->api};
    if (depth > 0 && slice.end_ns > nester->ends.items[depth - 1])
        slice.end_ns = nester->ends.items[depth - 1];
    if (slice.end_ns < slice.start_ns)
        slice.end_ns = slice.start_ns;
    if (site->role == ROLE_NAMED && blob_text(nester->track.process, event->values[0]))
        slice.name = blob_text(nester->track.process, event->values[0]);
    if (site->role == ROLE_ENQUEUE && find_command(nester, event, &command))
        slice.command = &command;
    VISIT(nester->visit, enter, &nester->track, &slice);
    if (slice.command)
        step(nester, &nester->commands);
    if (depth == nester->ends.capacity)
        VECTOR_REACH(nester->ends, depth + 1);
    nester->ends.items[depth] = slice.end_ns;
    nester->ends.count = depth + 1;
}

static void open_rows(struct nester *nester, uint32_t thread)
{
    struct database *database = &nester->visit->report->database;
    const struct track *track = &nester->track;
    nester->commands = database_prepare(
        database,
        "SELECT rowid, * FROM track_commands WHERE process = %u AND tid = %lld ORDER BY queued_ns",
        track->process->number, (long long)track->tid);
    step(nester, &nester->commands);
    if (!nester->visit->visitor->endpoint)
        return;
    nester->endpoints = database_prepare(database,
                                         "SELECT * FROM track_endpoints WHERE process = %u AND "
                                         "thread = %u ORDER BY time_ns, is_send",
                                         track->process->number, thread);
    next_endpoint(nester);
}

static struct track track_of(const struct process *process, const struct thread *thread)
{
    bool is_main = thread->tid == (int64_t)process->pid;
    const struct timebase *timebase = &process->timebase;
    return (struct track){
        TRACK_THREAD,
        .process = process,
        .name = thread->name ? thread->name : "thread",
        .tid = thread->tid,
        .start_ns =
            is_main || !thread->start ? process->start_ns : timebase_ns(timebase, thread->start),
        .end_ns = thread->end ? timebase_ns(timebase, thread->end) : process->last_known_ns,
    };
}

static void visit_thread(struct visit *visit, const struct process *process,
                         struct site_role *roles, const struct thread *thread)
{
    const struct selection *selection = &visit->report->translation.selection;
    struct nester nester = {visit, track_of(process, thread), roles, .now_ns = INT64_MIN};
    struct chunk_range chunks = chunks_of_thread(process, thread->number);
    if (nester.track.start_ns >= selection->until_ns || nester.track.end_ns < selection->from_ns)
        return;
    visit_begin_track(visit, &nester.track);
    if (chunks.first != chunks.end)
        open_rows(&nester, thread->number);
    calls_by_start(visit, process, thread->number, add_call, &nester);
    advance(&nester, INT64_MAX - 1);
    VISIT(visit, end_track, &nester.track);
    sqlite3_finalize(nester.commands);
    free(nester.ends.items);
}

void visit_threads(struct visit *visit, const struct process *process)
{
    struct site_role *roles OWNED = allocate(process->sites.count * sizeof *roles);
    const struct thread *main_thread = map_get(&process->threads_by_tid, process->pid);
    struct thread callless = {UINT32_MAX, (int64_t)process->pid, .name = process->main_thread_name};
    visit_thread(visit, process, roles, main_thread ? main_thread : &callless);
    EACH (thread, process->thread_list)
        if (*thread != main_thread)
            visit_thread(visit, process, roles, *thread);
    /* Damage can take a thread's definition and leave its calls. */
    EACH_THREAD_RANGE (chunks, process)
        if (!process_thread(process, chunks.first->thread))
            visit_thread(visit, process, roles,
                         &(struct thread){chunks.first->thread, .tid = UNKNOWN});
}
