/* Sharing a call's time among those whom it waited for. */
#include "analysis/mpi/matcher.h"

struct blocked {
    struct rank *rank;
    size_t holders;
    struct mpi_call call;
    struct mpi_polls polls;
    struct {
        const struct process *cause;
        struct mpi_call call;
    } latest[MPI_WAIT_KINDS];
};

static bool is_same_call(const struct mpi_call *a, const struct mpi_call *b)
{
    return a->end_ns == b->end_ns && a->start_ns == b->start_ns && a->thread == b->thread;
}

struct blocked *blocked_hold(struct rank *rank, const struct mpi_fact *fact)
{
    if (!fact || !rank->wanted || !rank->listener->wait)
        return NULL;
    if (!rank->blocked || !is_same_call(&rank->blocked->call, &fact->call)) {
        blocked_release(rank->blocked);
        struct blocked *blocked = rank->blocked = must(malloc(sizeof *blocked));
        blocked->rank = rank;
        blocked->holders = 1;
        blocked->call = fact->call;
        blocked->polls = fact->polls;
        for (int kind = 0; kind < MPI_WAIT_KINDS; kind++)
            blocked->latest[kind].cause = NULL;
    }
    rank->blocked->holders++;
    return rank->blocked;
}

static int64_t time_before(int64_t start_ns, int64_t end_ns, int64_t until_ns)
{
    until_ns = until_ns < end_ns ? until_ns : end_ns;
    return until_ns > start_ns ? until_ns - start_ns : 0;
}

int64_t blocked_time(const struct blocked *blocked, int64_t until_ns)
{
    const struct mpi_polls *polls = &blocked->polls;
    int64_t time_ns = time_before(blocked->call.start_ns, blocked->call.end_ns, until_ns);
    int64_t polling_ns = time_before(polls->start_ns, polls->end_ns, until_ns);
    if (polling_ns == 0 || polls->total_ns <= 0)
        return time_ns;
    /* What the program did between its polls is no waiting. */
    double share = (double)polls->total_ns / (double)(polls->end_ns - polls->start_ns);
    return time_ns + (int64_t)((double)polling_ns * (share < 1 ? share : 1));
}

void blocked_blame(struct blocked *blocked, enum mpi_wait_kind kind, const struct process *cause,
                   const struct mpi_call *late_call)
{
    if (!blocked)
        return;
    const struct process *rival = blocked->latest[kind].cause;
    int order = rival ? COMPARE(late_call->start_ns, blocked->latest[kind].call.start_ns) : 1;
    if (order > 0 || (order == 0 && cause->rank < rival->rank)) {
        blocked->latest[kind].cause = cause;
        blocked->latest[kind].call = *late_call;
    }
}

void blocked_release(struct blocked *blocked)
{
    if (!blocked || --blocked->holders > 0)
        return;
    const struct mpi_listener *listener = blocked->rank->listener;
    int64_t explained_ns = 0;
    for (int kind = 0; kind < MPI_WAIT_KINDS; kind++) {
        if (!blocked->latest[kind].cause)
            continue;
        int64_t time_ns = blocked_time(blocked, blocked->latest[kind].call.start_ns);
        if (time_ns <= explained_ns)
            continue;
        listener->wait(listener->context,
                       &(struct mpi_wait){(enum mpi_wait_kind)kind, blocked->rank->process,
                                          blocked->call, time_ns - explained_ns,
                                          blocked->latest[kind].cause, blocked->latest[kind].call});
        explained_ns = time_ns;
    }
    free(blocked);
}
