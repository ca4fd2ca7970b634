/*
 * A supervisor, such as mpirun, is a process that only tends others. Its threads wake each other
 * through sockets and pipes, so what they waited for cannot be followed step by step. Once its last
 * dependent has ended, all of them are taken to have waited for that.
 */
#include "analysis/path/builder.h"
#include "analysis/path/capacity.h"

#define MERELY_REAPING_NS 50000000
#define BUSY 0.25            /* of its life */
#define BUSY_WITH_RANKS 0.75 /* starting a short job is much of a launcher's */
#define SOON_AFTER 0.25      /* of the time that it had children */

static struct process_state *latest_row(struct process_state *state)
{
    while (state && state->has_ended && state->successor)
        state = state->successor;
    return state;
}

static bool is_rank(const struct process_state *state)
{
    return state->process->rank != UNKNOWN;
}

static bool is_connection(const struct process_state *state)
{
    return !is_rank(state) &&
           span_matches_any(span_of(state->process->program), "ssh,rsh,srun,calltap");
}

/* The host may be written with its domain, or after a user's name. */
static bool names_host(const struct process *process, const char *host)
{
    int size = (int)strcspn(host, ".");
    char *patterns OWNED = format("* %.*s *,*@%.*s *,* %.*s.*,*@%.*s.*", size, host, size, host,
                                  size, host, size, host);
    return span_matches_any(span_of(process->command), patterns);
}

struct process_state *connection_to(const struct builder *builder, const char *host)
{
    struct process_state *best = NULL;
    int best_score = 0;
    EACH (item, builder->connections) {
        struct process_state *state = *item;
        if (strcmp(state->process->host, host) == 0)
            continue;
        int score = 2 * names_host(state->process, host) + (state->children.count == 0);
        if (score >= best_score) {
            best = state;
            best_score = score;
        }
    }
    return best;
}

void supervisors_add(struct builder *builder, struct process_state *state)
{
    builder->live_ranks += is_rank(state);
    if (is_connection(state))
        *PUSH(builder->connections) = state;
    if (is_rank(state))
        for (struct process_state *above = latest_row(state->parent); above;
             above = latest_row(above->parent))
            above->live_ranks++;
}

static double cpu_share(const struct process *process)
{
    return process_cpu_ns(process) / (double)(process->last_known_ns - process->start_ns + 1);
}

/* Such a wait is followed like any other. */
static bool waits_for_a_child(const struct process_state *state)
{
    EACH (thread, state->threads)
        if ((*thread)->blocking == BLOCKED_ON_CHILD &&
            (*thread)->call.end_ns - (*thread)->call.start_ns > MERELY_REAPING_NS)
            return true;
    return false;
}

static bool has_live_child(const struct process_state *state)
{
    EACH (child, state->children)
        if ((*child)->is_alive)
            return true;
    return false;
}

/* It was idle, and not merely asleep, and had nothing more to do after its children. */
static bool only_tended_children(const struct process_state *state, int64_t time_ns)
{
    const struct process *process = state->process;
    return (double)(process->last_known_ns - time_ns) <
               SOON_AFTER * (double)(time_ns - state->children_since_ns) &&
           !is_rank(state) && state->main_thread->blocking != BLOCKED_SLEEPING &&
           !has_live_child(state) && cpu_share(process) < BUSY;
}

static void restart(struct builder *builder, struct process_state *state, const struct point *cause)
{
    if (!cause || waits_for_a_child(state))
        return;
    threads_forget(builder, state);
    EACH (thread, state->threads)
        line_restart(&builder->lines, &(*thread)->line, cause);
}

/* A connection may carry ranks that are not seen to descend from it, as srun's on its own host. */
static void remove_rank(struct builder *builder, const struct process_state *state,
                        struct line *line)
{
    if (state->end)
        line_post_to(&builder->lines, line, state->end->time_ns, &builder->ranks_end);
    if (--builder->live_ranks > 0)
        return;
    EACH (other, builder->connections)
        if ((*other)->is_alive && !(*other)->dependents_end)
            restart(builder, *other, builder->ranks_end);
}

void supervisors_remove(struct builder *builder, struct process_state *state, struct line *line)
{
    if (is_rank(state))
        remove_rank(builder, state, line);
    for (struct process_state *above = latest_row(state->parent); above;
         above = is_rank(state) ? latest_row(above->parent) : NULL) {
        above->live_ranks -= is_rank(state);
        if (!above->is_alive || (state->successor && !is_rank(state)))
            continue;
        if (state->end)
            line_post_to(&builder->lines, line, state->end->time_ns, &above->dependents_end);
        if (is_rank(state) ? above->live_ranks == 0 && !is_rank(above) &&
                                 cpu_share(above->process) < BUSY_WITH_RANKS
                           : state->end && only_tended_children(above, state->end->time_ns))
            restart(builder, above, above->dependents_end);
    }
}
