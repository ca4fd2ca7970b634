/* Matching collectives: the nth of a communicator is the same one in all its members. */
#include "analysis/mpi/matcher.h"

/* A member that records nothing for long must not make the others' calls pile up for ever. */
#define MAX_ATTENDING(present) ((1U << 20) + 256 * (present))

/* From here up, sequences count the starts of a persistent collective, and come in any order. */
#define PERSISTENT_SEQUENCE (1ULL << 32)

struct attendee {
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

struct meeting {
    TAILQ_ENTRY(meeting) link;
    struct group *group; /* NULL once it takes no more members */
    uint64_t sequence;
    int64_t communicator;
    size_t expected, present, unfinished;
    VECTOR(struct attendee) attendees; /* those that are wanted */
    struct arrival root, last;
    VECTOR(struct arrival) arrivals; /* none where everybody needs the last */
};

static int compare_arrivals(const void *left, const void *right)
{
    const struct arrival *a = left, *b = right;
    return a->call.start_ns != b->call.start_ns ? COMPARE(a->call.start_ns, b->call.start_ns)
                                                : COMPARE(a->process->rank, b->process->rank);
}

static void add_arrival(struct meeting *meeting, const struct rank *rank,
                        const struct mpi_fact *fact)
{
    struct arrival arrival = {rank->process, fact->call};
    int64_t root = mpi_number(fact, MPI_ROOT);
    if (root == rank->process->rank)
        meeting->root = arrival;
    if (!meeting->last.process || compare_arrivals(&arrival, &meeting->last) > 0)
        meeting->last = arrival;
    if (root != UNKNOWN || mpi_field(fact, MPI_NEED) != NEEDS_ALL)
        *PUSH(meeting->arrivals) = arrival;
}

/* The last that came before `time_ns`, or else the first of all. */
static const struct arrival *last_before(const struct meeting *meeting, int64_t time_ns)
{
    size_t low = 0, high = meeting->arrivals.count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(meeting->arrivals.items[middle].call.start_ns < time_ns ? &low : &high) = middle;
    }
    return &meeting->arrivals.items[low];
}

/*
 * Where MPI does not say whom a member needs, it cannot have waited for one that came after it
 * left.
 */
static const struct arrival *cause_for(const struct meeting *meeting,
                                       const struct attendee *attendee)
{
    const struct mpi_call *ended = &attendee->member.part.ended;
    if (attendee->need == NEEDS_ROOT && meeting->root.process &&
        meeting->root.call.start_ns > ended->start_ns)
        return &meeting->root;
    return attendee->need == NEEDS_ALL || meeting->arrivals.count == 0
               ? &meeting->last
               : last_before(meeting, ended->end_ns);
}

static void find_waits(struct meeting *meeting)
{
    SORT(meeting->arrivals, compare_arrivals);
    EACH (attendee, meeting->attendees) {
        const struct arrival *cause = attendee->blocked ? cause_for(meeting, attendee) : NULL;
        if (cause && cause->process != attendee->rank->process) {
            attendee->member.wait_ns = blocked_time(attendee->blocked, cause->call.start_ns);
            blocked_blame(attendee->blocked, LATE_MEMBER, cause->process, &cause->call);
        }
        blocked_release(attendee->blocked);
    }
}

static void announce(const struct meeting *meeting)
{
    const struct attendee *first = meeting->attendees.items;
    const struct mpi_listener *listener = first->rank->listener;
    if (!listener->collective)
        return;
    struct mpi_member *members OWNED = must(malloc(meeting->attendees.count * sizeof *members));
    for (size_t i = 0; i < meeting->attendees.count; i++)
        members[i] = first[i].member;
    listener->collective(listener->context,
                         &(struct mpi_collective){.function = members->part.began.function,
                                                  .communicator = meeting->communicator,
                                                  .moves_data = first->need != NEEDS_MEETING,
                                                  .is_inter = first->need == NEEDS_OTHER_GROUP,
                                                  .members = members,
                                                  .count = meeting->attendees.count});
}

static void conclude_if_done(struct meeting *meeting)
{
    if (meeting->group || meeting->unfinished > 0)
        return;
    if (meeting->attendees.count > 0) {
        find_waits(meeting);
        announce(meeting);
    }
    free(meeting->arrivals.items);
    free(meeting->attendees.items);
    free(meeting);
}

static void close_doors(struct meeting *meeting)
{
    struct group *group = meeting->group;
    if (group) {
        map_take(&group->meetings, meeting->sequence);
        TAILQ_REMOVE(&group->open, meeting, link);
        group->attending -= meeting->present;
        meeting->group = NULL;
    }
    conclude_if_done(meeting);
}

/* Without a group, it has one member. */
static struct meeting *meeting_for(struct group *group, uint64_t sequence)
{
    while (group && group->attending > MAX_ATTENDING(group->present))
        close_doors(TAILQ_FIRST(&group->open));
    struct meeting *meeting = group ? map_get(&group->meetings, sequence) : NULL;
    if (meeting)
        return meeting;
    meeting = must(malloc(sizeof *meeting));
    *meeting = (struct meeting){.group = group,
                                .sequence = sequence,
                                .communicator = group ? group->number : UNKNOWN,
                                .expected = group ? group->present : 1};
    if (group) {
        map_set(&group->meetings, sequence, meeting);
        TAILQ_INSERT_TAIL(&group->open, meeting, link);
    }
    return meeting;
}

struct attendance meeting_join(struct rank *rank, const struct mpi_fact *fact)
{
    uint64_t sequence = mpi_field(fact, MPI_SEQUENCE);
    struct seat *seat = seat_of(rank, fact);
    struct meeting *meeting = meeting_for(seat && sequence ? seat->group : NULL, sequence);
    bool is_open = rank->wanted && mpi_field(fact, MPI_REQUEST) != 0;
    struct attendance attendance = {is_open ? meeting : NULL, meeting->attendees.count};
    if (rank->wanted)
        *PUSH(meeting->attendees) =
            (struct attendee){{.part = {rank->process, fact->call, fact->call, is_open},
                               .root = mpi_number(fact, MPI_ROOT),
                               .bytes_sent = mpi_number(fact, MPI_SENT),
                               .bytes_received = mpi_number(fact, MPI_RECEIVED)},
                              rank,
                              is_open ? NULL : blocked_hold(rank, fact),
                              (enum mpi_need)mpi_field(fact, MPI_NEED)};
    if (rank->listener->wait)
        add_arrival(meeting, rank, fact);
    meeting->present++;
    meeting->unfinished += is_open;
    if (seat)
        meeting->communicator = seat->group->number;
    if (meeting->group)
        meeting->group->attending++;
    if (seat && sequence < PERSISTENT_SEQUENCE)
        seat->last_sequence = sequence;
    if (meeting->present >= meeting->expected)
        close_doors(meeting);
    return attendance;
}

void meeting_complete(struct attendance attendance, const struct mpi_fact *fact)
{
    struct attendee *attendee = &attendance.meeting->attendees.items[attendance.place];
    if (fact)
        attendee->member.part.ended = fact->call;
    attendee->member.part.is_open = !fact;
    attendee->blocked = blocked_hold(attendee->rank, fact);
    attendance.meeting->unfinished--;
    conclude_if_done(attendance.meeting);
}

void meetings_leave(struct seat *seat)
{
    struct group *group = seat->group;
    group->present--;
    for (struct meeting *meeting = TAILQ_FIRST(&group->open), *next; meeting; meeting = next) {
        next = TAILQ_NEXT(meeting, link);
        if (meeting->sequence > seat->last_sequence && meeting->sequence < PERSISTENT_SEQUENCE &&
            --meeting->expected <= meeting->present)
            close_doors(meeting);
    }
}

void meetings_close(struct group *group)
{
    for (struct meeting *meeting = TAILQ_FIRST(&group->open), *next; meeting; meeting = next) {
        next = TAILQ_NEXT(meeting, link);
        close_doors(meeting);
    }
    map_clear(&group->meetings, NULL);
}
