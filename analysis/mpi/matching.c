/* Reading all ranks side by side, and following their requests. */
#include "analysis/mpi/matcher.h"

#include "support/dictionary.h"
#include "support/heap.h"

/* A rank reads this many facts before the one that is furthest behind gets its turn. */
#define TURN 64

/* What one request has under way. MPI_Isendrecv has two ends. */
struct request {
    struct mpi_call call;
    struct end *send, *receive;
    struct participation participation;
};

struct turn {
    int64_t time_ns;
    struct rank *rank;
};

struct matcher {
    VECTOR(struct rank) ranks;
    VECTOR(struct turn) heap; /* those that are not gone, by the time of their next fact */
    VECTOR(struct group *) groups;
    VECTOR(struct member *) members;
    struct scan scan;
};

/* ---- Requests ---- */

static void complete(struct request *request, const struct mpi_fact *fact)
{
    if (request->send)
        end_complete(request->send, fact);
    if (request->receive)
        end_complete(request->receive, fact);
    if (request->participation.collective)
        collective_complete(request->participation, fact);
    free(request);
}

static void abandon(void *request)
{
    complete(request, NULL);
}

/* NULL for a blocking call. */
static struct request *open_request(struct rank *rank, const struct mpi_fact *fact)
{
    uint64_t number = mpi_field(fact, MPI_REQUEST);
    if (!number)
        return NULL;
    struct request *request = map_get(&rank->requests, number);
    if (request && fact->kind == FACT_POSTED && !request->receive &&
        request->call.end_ns == fact->call.end_ns)
        return request;
    /* Its number is in use only where the record of an end was lost. */
    if (request)
        abandon(request);
    request = must(malloc(sizeof *request));
    *request = (struct request){.call = fact->call};
    map_set(&rank->requests, number, request);
    return request;
}

static void begin(struct rank *rank, const struct mpi_fact *fact)
{
    struct request blocking, *request = open_request(rank, fact);
    if (!request && fact->kind == FACT_POSTED)
        return;
    request = request ? request : &blocking;
    if (fact->kind == FACT_SENT)
        request->send = send_begin(rank, fact);
    else if (fact->kind == FACT_COLLECTIVE)
        request->participation = collective_enter(rank, fact);
    else if (fact->kind != FACT_REQUESTED)
        request->receive = receive_begin(rank, fact);
}

static void end_request(struct rank *rank, const struct mpi_fact *fact)
{
    uint64_t number = mpi_field(fact, MPI_REQUEST), outcome = mpi_field(fact, MPI_OUTCOME);
    struct request *request = outcome == OUTCOME_CANCELLING ? map_get(&rank->requests, number)
                                                            : map_take(&rank->requests, number);
    if (!request)
        return;
    struct end **end = request->receive ? &request->receive : &request->send;
    if (outcome == OUTCOME_CANCELLING) {
        if (*end)
            end_cancelling(*end);
        return;
    }
    if (outcome == OUTCOME_CANCELLED && *end) {
        end_cancel(*end);
        *end = NULL;
    }
    complete(request, outcome == OUTCOME_DONE ? fact : NULL);
}

static void take(struct rank *rank, const struct mpi_fact *fact)
{
    const struct mpi_listener *listener = rank->listener;
    if (listener->fact && rank->wanted)
        listener->fact(listener->context, fact);
    if (fact->kind == FACT_COMPLETED ||
        (fact->kind == FACT_RECEIVED && mpi_field(fact, MPI_REQUEST)))
        end_request(rank, fact);
    else if (fact->kind == FACT_UNSEEN)
        channels_add_unseen(rank, fact);
    else if (fact->kind == FACT_FINISHED)
        rank->finished = true;
    else if (fact->kind <= FACT_REQUESTED)
        begin(rank, fact);
}

static void tell_leaks(const struct rank *rank)
{
    const struct mpi_listener *listener = rank->listener;
    if (!listener->leak || !rank->wanted || !rank->finished || rank->uncertain)
        return;
    EACH_SLOT (slot, rank->requests)
        listener->leak(listener->context, rank->process, &((struct request *)slot->value)->call);
}

/* ---- Ranks ---- */

static void retire(struct rank *rank)
{
    const struct process *process = rank->process;
    rank->uncertain |= mpi_source_met_damage(rank->source) || process->omitted[OMITTED_FACT] ||
                       process->omitted[OMITTED_UNCOUNTED];
    tell_leaks(rank);
    map_clear(&rank->requests, abandon);
    blocked_release(rank->blocked);
    rank->blocked = NULL;
    rank->gone = true;
    EACH_SLOT (slot, rank->members)
        collectives_leave(slot->value);
    map_clear(&rank->members, NULL);
    mpi_source_free(rank->source);
}

static struct group *group_of(struct matcher *matcher, struct map *groups, int64_t job,
                              int64_t number)
{
    /* Each job has a world of its own. */
    uint64_t key = number ? (uint64_t)number : ~(uint64_t)job;
    struct group *group = map_get(groups, key);
    if (!group) {
        group = *PUSH(matcher->groups) = allocate(sizeof *group);
        group->number = number;
        TAILQ_INIT(&group->open);
        map_set(groups, key, group);
    }
    return group;
}

static void join_communicators(struct matcher *matcher, struct map *groups, struct rank *rank)
{
    const struct process *process = rank->process;
    EACH_SLOT (slot, process->communicators) {
        const struct communicator *communicator = slot->value;
        struct group *group = group_of(matcher, groups, process->job, communicator->number);
        struct member *member = *PUSH(matcher->members) = allocate(sizeof *member);
        member->rank = rank;
        member->group = group;
        TAILQ_INIT(&member->wildcards);
        group->present++;
        map_set(&group->members, (uint64_t)process->rank, member);
        map_set(&rank->members, slot->key, member);
    }
}

/* The first rank of each job, and of each clock in it. */
struct first_ranks {
    struct map by_job;
    struct dictionary by_clock;
};

/* Ranks leave MPI_Init at about one time, which shows roughly how their clocks differ. */
static void guess_skew(struct first_ranks *firsts, struct rank *rank)
{
    const struct process *process = rank->process;
    char *clock OWNED = format("%lld %s", (long long)process->job, process->clock_domain);
    const struct rank *of_job = map_get(&firsts->by_job, (uint64_t)process->job);
    const struct rank *of_clock = dictionary_get(&firsts->by_clock, span_of(clock));
    rank->skew_ns = of_clock ? of_clock->skew_ns
                    : of_job ? rank->next->call.end_ns - of_job->next->call.end_ns
                             : 0;
    if (!of_job)
        map_set(&firsts->by_job, (uint64_t)process->job, rank);
    if (!of_clock)
        dictionary_add(&firsts->by_clock, span_of(clock))->value = rank;
}

static bool is_wanted(const struct mpi_listener *listener, const struct process *process)
{
    return !listener->wants || listener->wants(listener->context, process);
}

static struct turn turn_of(struct rank *rank)
{
    return (struct turn){rank->next->call.end_ns - rank->skew_ns, rank};
}

static void add_ranks(struct matcher *matcher, const struct run *run,
                      const struct mpi_listener *listener)
{
    struct map groups = {0};
    struct first_ranks firsts = {0};
    struct dictionary hosts = {0};
    EACH (process, run->processes)
        if ((*process)->rank >= 0 && (*process)->chunks.count > 0)
            *PUSH(matcher->ranks) =
                (struct rank){*process,
                              listener,
                              mpi_source_new(*process, &matcher->scan),
                              .host = dictionary_index(&hosts, span_of((*process)->host)),
                              .wanted = is_wanted(listener, *process),
                              .uncertain = run->damage.count > 0 ||
                                           !process_saw_every_call(*process, CATEGORY_MPI)};
    EACH (rank, matcher->ranks) {
        join_communicators(matcher, &groups, rank);
        matcher->scan.chunks += rank->process->chunks.count;
        rank->next = mpi_source_next(rank->source);

        if (rank->next) {
            guess_skew(&firsts, rank);
            *PUSH(matcher->heap) = turn_of(rank);
        } else {
            retire(rank);
        }
    }
    map_clear(&groups, NULL);
    map_clear(&firsts.by_job, NULL);
    dictionary_clear(&firsts.by_clock, NULL);
    dictionary_clear(&hosts, NULL);
}

static bool is_before(struct turn a, struct turn b)
{
    return a.time_ns < b.time_ns;
}

static void take_turn(struct matcher *matcher)
{
    struct rank *rank = matcher->heap.items[0].rank;

    for (int i = 0; i < TURN && rank->next; i++) {
        take(rank, rank->next);
        rank->next = mpi_source_next(rank->source);
    }
    if (rank->next) {
        matcher->heap.items[0] = turn_of(rank);
    } else {
        retire(rank);
        matcher->heap.items[0] = matcher->heap.items[--matcher->heap.count];
    }
    HEAP_SINK(matcher->heap, 0, is_before);
}

static bool wants_any(const struct run *run, const struct mpi_listener *listener)
{
    EACH (process, run->processes)
        if ((*process)->rank >= 0 && is_wanted(listener, *process))
            return true;
    return false;
}

void mpi_match(const struct run *run, const struct mpi_listener *listener)
{
    if (!wants_any(run, listener))
        return;
    struct matcher matcher = {.scan = scan_of_categories(CATEGORY_MPI)};
    add_ranks(&matcher, run, listener);
    for (size_t index = matcher.heap.count / 2; index-- > 0;)
        HEAP_SINK(matcher.heap, index, is_before);
    while (matcher.heap.count > 0)
        take_turn(&matcher);
    EACH (member, matcher.members)
        channels_close(*member);
    EACH (member, matcher.members)
        free(*member);
    EACH (group, matcher.groups) {
        collectives_close(*group);
        map_clear(&(*group)->members, NULL);
        free(*group);
    }
    free(matcher.ranks.items);
    free(matcher.heap.items);
    free(matcher.groups.items);
    free(matcher.members.items);
    scan_end(&matcher.scan);
}
