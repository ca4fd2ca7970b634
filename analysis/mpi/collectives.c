/* Matching collectives: the nth of a communicator is the same one in all its members. */
#include "analysis/mpi/matcher.h"

/* A member that records nothing for long must not make the others' calls pile up for ever. */
#define MAX_ENTERED(present) ((1U << 20) + 256 * (present))

/* From here up, sequences count the starts of a persistent collective, and come in any order. */
#define PERSISTENT_SEQUENCE (1ULL << 32)

struct participant {
    struct mpi_member member;
    struct rank *rank;
    struct blocked *blocked;
    enum mpi_need need;
};

/* Any member, wanted or not, as one that others may have waited for. */
struct arrival {
    const struct process *process; /* or NULL */
    struct mpi_call call;
};

struct collective {
    TAILQ_ENTRY(collective) link;
    struct group *group; /* NULL once it takes no more members */
    uint64_t sequence;
    int64_t communicator;
    size_t expected, present, unfinished;
    VECTOR(struct participant) participants; /* those that are wanted */
    struct arrival root, last;
    VECTOR(struct arrival) arrivals; /* none where everybody needs the last */
};

static int compare_arrivals(const void *left, const void *right)
{
    const struct arrival *a = left, *b = right;
    return a->call.start_ns != b->call.start_ns ? COMPARE(a->call.start_ns, b->call.start_ns)
                                                : COMPARE(a->process->rank, b->process->rank);
}

static void add_arrival(struct collective *collective, const struct rank *rank,
                        const struct mpi_fact *fact)
{
    struct arrival arrival = {rank->process, fact->call};
    int64_t root = mpi_number(fact, MPI_ROOT);
    if (root == rank->process->rank)
        collective->root = arrival;
    if (!collective->last.process || compare_arrivals(&arrival, &collective->last) > 0)
        collective->last = arrival;
    if (root != UNKNOWN || mpi_field(fact, MPI_NEED) != NEEDS_ALL)
        *PUSH(collective->arrivals) = arrival;
}

/* The last that came before `time_ns`, or else the first of all. */
static const struct arrival *last_before(const struct collective *collective, int64_t time_ns)
{
    size_t low = 0, high = collective->arrivals.count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(collective->arrivals.items[middle].call.start_ns < time_ns ? &low : &high) = middle;
    }
    return &collective->arrivals.items[low];
}

/*
 * Where MPI does not say whom a member needs, it cannot have waited for one that came after it
 * left.
 */
static const struct arrival *cause_for(const struct collective *collective,
                                       const struct participant *participant)
{
    const struct mpi_call *ended = &participant->member.part.ended;
    if (participant->need == NEEDS_ROOT && collective->root.process &&
        collective->root.call.start_ns > ended->start_ns)
        return &collective->root;
    return participant->need == NEEDS_ALL || collective->arrivals.count == 0
               ? &collective->last
               : last_before(collective, ended->end_ns);
}

static void find_waits(struct collective *collective)
{
    SORT(collective->arrivals, compare_arrivals);
    EACH (participant, collective->participants) {
        const struct arrival *cause =
            participant->blocked ? cause_for(collective, participant) : NULL;
        if (cause && cause->process != participant->rank->process) {
            participant->member.wait_ns = blocked_time(participant->blocked, cause->call.start_ns);
            blocked_blame(participant->blocked, LATE_MEMBER, cause->process, &cause->call);
        }
        blocked_release(participant->blocked);
    }
}

static void tell_listener(const struct collective *collective)
{
    const struct participant *first = collective->participants.items;
    const struct mpi_listener *listener = first->rank->listener;
    if (!listener->collective)
        return;
    struct mpi_member *members OWNED =
        must(malloc(collective->participants.count * sizeof *members));
    for (size_t i = 0; i < collective->participants.count; i++)
        members[i] = first[i].member;
    listener->collective(listener->context,
                         &(struct mpi_collective){.function = members->part.began.function,
                                                  .communicator = collective->communicator,
                                                  .moves_data = first->need != NEEDS_ANYBODY,
                                                  .is_inter = first->need == NEEDS_OTHER_GROUP,
                                                  .members = members,
                                                  .count = collective->participants.count});
}

static void conclude_if_done(struct collective *collective)
{
    if (collective->group || collective->unfinished > 0)
        return;
    if (collective->participants.count > 0) {
        find_waits(collective);
        tell_listener(collective);
    }
    free(collective->arrivals.items);
    free(collective->participants.items);
    free(collective);
}

static void close_to_members(struct collective *collective)
{
    struct group *group = collective->group;
    if (group) {
        map_take(&group->collectives, collective->sequence);
        TAILQ_REMOVE(&group->open, collective, link);
        group->entered -= collective->present;
        collective->group = NULL;
    }
    conclude_if_done(collective);
}

/* Without a group, it has one member. */
static struct collective *collective_for(struct group *group, uint64_t sequence)
{

    struct collective *collective = group ? map_get(&group->collectives, sequence) : NULL;
    if (collective)
        return collective;
    collective = must(malloc(sizeof *collective));
    *collective = (struct collective){.group = group,
                                      .sequence = sequence,
                                      .communicator = group ? group->number : UNKNOWN,
                                      .expected = group ? group->present : 1};
    if (group) {
        map_set(&group->collectives, sequence, collective);
        TAILQ_INSERT_TAIL(&group->open, collective, link);
    }
    return collective;
}

struct participation collective_enter(struct rank *rank, const struct mpi_fact *fact)
{
    uint64_t sequence = mpi_field(fact, MPI_SEQUENCE);
    struct member *member = member_of(rank, fact);
    while (member && sequence && member->group->entered > MAX_ENTERED(member->group->present)) {
        tell_guess(rank, &fact->call);
        close_to_members(TAILQ_FIRST(&member->group->open));
    }
    struct collective *collective =
        collective_for(member && sequence ? member->group : NULL, sequence);
    bool is_open = rank->wanted && mpi_field(fact, MPI_REQUEST) != 0;
    struct participation participation = {is_open ? collective : NULL,
                                          collective->participants.count};
    if (rank->wanted)
        *PUSH(collective->participants) =
            (struct participant){{.part = {rank->process, fact->call, fact->call, is_open},
                                  .root = mpi_number(fact, MPI_ROOT),
                                  .bytes_sent = mpi_number(fact, MPI_SENT),
                                  .bytes_received = mpi_number(fact, MPI_RECEIVED)},
                                 rank,
                                 is_open ? NULL : blocked_hold(rank, fact),
                                 (enum mpi_need)mpi_field(fact, MPI_NEED)};
    if (rank->listener->wait)
        add_arrival(collective, rank, fact);
    collective->present++;
    collective->unfinished += is_open;
    if (member)
        collective->communicator = member->group->number;
    if (collective->group)
        collective->group->entered++;
    if (member && sequence < PERSISTENT_SEQUENCE)
        member->last_sequence = sequence;
    if (collective->present >= collective->expected)
        close_to_members(collective);
    return participation;
}

void collective_complete(struct participation participation, const struct mpi_fact *fact)
{
    struct participant *participant =
        &participation.collective->participants.items[participation.index];
    if (fact)
        participant->member.part.ended = fact->call;
    participant->member.part.is_open = !fact;
    participant->blocked = blocked_hold(participant->rank, fact);
    participation.collective->unfinished--;
    conclude_if_done(participation.collective);
}

void collectives_leave(struct member *member)
{
    struct group *group = member->group;
    group->present--;
    for (struct collective *collective = TAILQ_FIRST(&group->open), *next; collective;
         collective = next) {
        next = TAILQ_NEXT(collective, link);
        if (collective->sequence > member->last_sequence &&
            collective->sequence < PERSISTENT_SEQUENCE &&
            --collective->expected <= collective->present)
            close_to_members(collective);
    }
}

void collectives_close(struct group *group)
{
    for (struct collective *collective = TAILQ_FIRST(&group->open), *next; collective;
         collective = next) {
        next = TAILQ_NEXT(collective, link);
        close_to_members(collective);
    }
    map_clear(&group->collectives, NULL);
}
