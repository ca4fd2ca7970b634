/* Matching collectives: the nth of a communicator is the same one in all its members. */
#include "formats/analysis/mpi/matcher.h"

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

struct meeting {
    TAILQ_ENTRY(meeting) link;
    struct group *group; /* NULL once it takes no more members */
    uint64_t sequence;
    int64_t communicator;
    size_t expected, unfinished;
    VECTOR(struct attendee) attendees;
};

static int64_t start_of(const struct attendee *attendee)
{
    return attendee->member.part.began.start_ns;
}

static int compare_starts(const void *left, const void *right)
{
    const struct attendee *a = left, *b = right;
    return start_of(a) != start_of(b) ? COMPARE(start_of(a), start_of(b))
                                      : COMPARE(a->rank->process->rank, b->rank->process->rank);
}

/* The last that came before `time_ns`, or else the first of all. */
static const struct attendee *last_before(const struct meeting *meeting, int64_t time_ns)
{
    size_t low = 0, high = meeting->attendees.count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(start_of(&meeting->attendees.items[middle]) < time_ns ? &low : &high) = middle;
    }
    return &meeting->attendees.items[low];
}

/* Where MPI does not say whom a member needs, it cannot have waited for one that came after it
 * left. */
static const struct attendee *cause_for(const struct meeting *meeting,
                                        const struct attendee *attendee,
                                        const struct attendee *root)
{
    const struct mpi_call *ended = &attendee->member.part.ended;
    if (attendee->need == NEEDS_ROOT && root && start_of(root) > ended->start_ns)
        return root;
    if (attendee->need == NEEDS_ALL)
        return &meeting->attendees.items[meeting->attendees.count - 1];
    return last_before(meeting, ended->end_ns);
}

static void find_waits(struct meeting *meeting)
{
    const struct attendee *root = NULL;
    EACH (attendee, meeting->attendees)
        if (attendee->member.root == attendee->rank->process->rank)
            root = attendee;
    EACH (attendee, meeting->attendees) {
        const struct attendee *cause = cause_for(meeting, attendee, root);
        if (attendee->blocked && cause != attendee) {
            attendee->member.wait_ns = blocked_time(attendee->blocked, start_of(cause));
            blocked_blame(attendee->blocked, LATE_MEMBER, cause->rank->process,
                          &cause->member.part.began);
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
    SORT(meeting->attendees, compare_starts);
    find_waits(meeting);
    announce(meeting);
    free(meeting->attendees.items);
    free(meeting);
}

static void close_doors(struct meeting *meeting)
{
    struct group *group = meeting->group;
    if (group) {
        map_take(&group->meetings, meeting->sequence);
        TAILQ_REMOVE(&group->open, meeting, link);
        group->attending -= meeting->attendees.count;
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
    bool is_open = mpi_field(fact, MPI_REQUEST) != 0;
    struct attendance attendance = {is_open ? meeting : NULL, meeting->attendees.count};
    *PUSH(meeting->attendees) =
        (struct attendee){{.part = {rank->process, fact->call, fact->call},
                           .root = mpi_number(fact, MPI_ROOT),
                           .bytes_sent = mpi_number(fact, MPI_SENT),
                           .bytes_received = mpi_number(fact, MPI_RECEIVED)},
                          rank,
                          is_open ? NULL : blocked_hold(rank, fact),
                          (enum mpi_need)mpi_field(fact, MPI_NEED)};
    meeting->unfinished += is_open;
    if (seat)
        meeting->communicator = seat->group->number;
    if (meeting->group)
        meeting->group->attending++;
    if (seat && sequence < PERSISTENT_SEQUENCE)
        seat->last_sequence = sequence;
    if (meeting->attendees.count >= meeting->expected)
        close_doors(meeting);
    return attendance;
}

void meeting_complete(struct attendance attendance, const struct mpi_fact *fact)
{
    struct attendee *attendee = &attendance.meeting->attendees.items[attendance.place];
    if (fact)
        attendee->member.part.ended = fact->call;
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
            --meeting->expected <= meeting->attendees.count)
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
