#include "analysis/clocks/alignment.h"

#include "analysis/clocks/clock_fit.h"
#include "analysis/mpi/matching.h"
#include "support/messages.h"

/* In the v and w forms, any two members may have nothing for each other. */
#define AMONG_ALL \
    "MPI_Allreduce*,MPI_Allgather,MPI_Alltoall,MPI_Iallreduce*,MPI_Iallgather,MPI_Ialltoall"
#define FROM_ROOT "MPI_Bcast*,MPI_Scatter,MPI_Ibcast*,MPI_Iscatter"
#define TO_ROOT "MPI_Reduce,MPI_Gather,MPI_Ireduce,MPI_Igather"
#define BARRIERS "MPI_Barrier,MPI_Ibarrier"

/* Of a collective's members on one clock: when the last came, and when the first left. */
struct presence {
    size_t group;
    int64_t came_ns, left_ns;
};

struct alignment {
    size_t *groups; /* by the process's number */
    struct causes causes;
    VECTOR(struct presence) presences;
    size_t *indexes; /* in those, plus 1, by group */
};

/* A request that was never completed ends with the call that began it. */
static bool has_ended(const struct mpi_part *part)
{
    return part->process && !part->is_open;
}

static void add_cause(struct alignment *alignment, const struct mpi_part *cause,
                      const struct mpi_part *effect)
{
    if (!cause->process || !effect->process)
        return;
    size_t from = alignment->groups[cause->process->number];
    size_t to = alignment->groups[effect->process->number];
    if (from != to && has_ended(effect))
        causes_add(&alignment->causes, from, cause->began.start_ns, to, effect->ended.end_ns);
}

static void take_message(void *alignment, const struct mpi_message *message)
{
    add_cause(alignment, &message->send, &message->receive);
}

static void add_presence(struct alignment *alignment, const struct mpi_part *part)
{
    size_t group = alignment->groups[part->process->number], *index = &alignment->indexes[group];
    if (!*index) {
        *PUSH(alignment->presences) = (struct presence){group, INT64_MIN, INT64_MAX};
        *index = alignment->presences.count;
    }
    struct presence *presence = &alignment->presences.items[*index - 1];
    if (part->began.start_ns > presence->came_ns)
        presence->came_ns = part->began.start_ns;
    if (has_ended(part) && part->ended.end_ns < presence->left_ns)
        presence->left_ns = part->ended.end_ns;
}

static int compare_groups(const void *left, const void *right)
{
    return COMPARE(((const struct presence *)left)->group, ((const struct presence *)right)->group);
}

static void add_presence_cause(struct causes *causes, const struct presence *cause,
                               const struct presence *effect)
{
    if (effect->left_ns != INT64_MAX)
        causes_add(causes, cause->group, cause->came_ns, effect->group, effect->left_ns);
}

/* No member leaves before all have entered. All pairs of clocks would be too many, so each is
 * compared with those 1, 2, 4, ... after it.
 */
static void add_synchronisation(struct alignment *alignment,
                                const struct mpi_collective *collective)
{
    alignment->presences.count = 0;
    for (size_t i = 0; i < collective->count; i++)
        add_presence(alignment, &collective->members[i].part);
    SORT(alignment->presences, compare_groups);
    const struct presence *all = alignment->presences.items;
    const size_t count = alignment->presences.count;
    for (size_t i = 0; i < count; i++) {
        alignment->indexes[all[i].group] = 0;
        for (size_t step = 1; i + step < count; step *= 2) {
            add_presence_cause(&alignment->causes, &all[i], &all[i + step]);
            add_presence_cause(&alignment->causes, &all[i + step], &all[i]);
        }
    }
}

static void add_rooted(struct alignment *alignment, const struct mpi_collective *collective,
                       bool from_root)
{
    const struct mpi_member *members = collective->members, *end = members + collective->count;
    const struct mpi_member *root = members;
    while (root < end && root->part.process->rank != root->root)
        root++;
    for (const struct mpi_member *member = members; root < end && member < end; member++) {
        if (from_root && member->bytes_received > 0)
            add_cause(alignment, &root->part, &member->part);
        else if (!from_root && member->bytes_sent > 0)
            add_cause(alignment, &member->part, &root->part);
    }
}

static void take_collective(void *alignment, const struct mpi_collective *collective)
{
    struct span function = span_of(collective->function);
    if (collective->count < 2 || collective->is_inter)
        return;
    if (span_matches_any(function, BARRIERS) ||
        (collective->members[0].bytes_received > 0 && span_matches_any(function, AMONG_ALL)))
        add_synchronisation(alignment, collective);
    else if (span_matches_any(function, FROM_ROOT "," TO_ROOT))
        add_rooted(alignment, collective, span_matches_any(function, FROM_ROOT));
}

/* False unless there are ranks on two clocks. */
static bool find_groups(struct run *run, size_t *groups)
{
    size_t first = SIZE_MAX;
    bool several = false;
    EACH (row, run->processes) {
        size_t group = host_clock(run, (*row)->host)->group;
        groups[(*row)->number] = group == SIZE_MAX ? 0 : group;
        if ((*row)->rank != UNKNOWN && group != SIZE_MAX) {
            several |= first != SIZE_MAX && group != first;
            first = group;
        }
    }
    return several;
}

host_corrections run_fit_clocks(struct run *run)
{
    const size_t count = run->hosts.group_count;
    host_corrections fitted = {0};
    size_t *groups OWNED = allocate((run->processes.count + 1) * sizeof *groups);
    if (count < 2 || !find_groups(run, groups))
        return fitted;
    size_t *indexes OWNED = allocate(count * sizeof *indexes);
    struct correction *corrections OWNED = allocate(count * sizeof *corrections);
    struct alignment alignment = {.groups = groups, .indexes = indexes};
    /* Whatever is damaged will be found, and told, by the pass that makes the tables. */
    size_t damage = run->damage.count;
    mpi_match(run, &(struct mpi_listener){.context = &alignment,
                                          .across_hosts = true,
                                          .message = take_message,
                                          .collective = take_collective});
    run->damage.count = damage;
    double early_ns = causes_fit(&alignment.causes, corrections, count);
    log_line("aligned %zu clocks by the messages between %zu pairs", count,
             alignment.causes.pairs.count);
    causes_free(&alignment.causes);
    free(alignment.presences.items);

    bool *listed OWNED = allocate(count * sizeof *listed);
    EACH (row, run->processes) {
        size_t group = host_clock(run, (*row)->host)->group;
        if (group == SIZE_MAX || listed[group])
            continue;
        listed[group] = true;
        *PUSH(fitted) =
            (struct host_correction){host_key((*row)->host), corrections[group], early_ns};
    }
    return fitted;
}

void run_correct_clocks(struct run *run, const struct host_correction *fitted, size_t count)
{
    if (count == 0)
        return;
    struct correction *by_group OWNED = allocate((run->hosts.group_count + 1) * sizeof *by_group);
    for (size_t i = 0; i < count; i++) {
        const struct host_clock *clock = host_clock_by_key(run, fitted[i].host_key);
        if (clock && clock->group != SIZE_MAX)
            by_group[clock->group] = fitted[i].correction;
    }
    timeline_correct(run, by_group);
    if (fitted->early_ns > 0)
        run_add_note(run,
                     "the hosts' clocks did not keep their rates, so a message may seem to arrive "
                     "up to %s before it was sent",
                     brief_duration(fitted->early_ns).text);
}
