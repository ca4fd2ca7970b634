/* The findings that the path itself shows: imbalance, and waiting for a CPU. */
#include "report/path/path.h"

#include "report/findings/effects.h"

#include <math.h>

#define SHORTEST_ADVISED_RUN_NS 50000000 /* for threads, whose scheduling decides a shorter one */
#define MUCH_CPU_WAIT 0.1                /* of the path */
#define NOTABLE_EXCESS 0.02              /* likewise */
#define NEXT_TO_NONE 0.1                 /* of the slowest's time in a function */
#define BY_TURNS 0.7                     /* no line has more of its time on the path */

const struct rule path_rules[] = {
    {"oversubscribed", FIX_FREE_CPUS, .explains_waits = true,
     .help = "Threads on the critical path waited for a CPU for a tenth of the run, or for 5% "
             "where OpenMP's threads outnumber their CPUs. Or more ranks were confined to some "
             "CPUs than there are of those, or a rank spent a fifth of its time waiting for a "
             "core. The saving is that of having all the CPUs that the run began with, or "
             "where those were busy already, one for each thread"},
    {"imbalance", FIX_BALANCE, .explains_waits = true, .least_share = 0.04,
     .help = "Ranks or threads have unequal work, and the finding names what the slowest does "
             "beyond the mean. The saving is that of `predict --balanced`. In a short MPI job, the "
             "run counts as at most twice its time without the start and end of MPI"},
    {0},
};

/* The ranks of a job, or the threads of a process, that could share their work. */
struct team {
    const struct path_model *model;
    const struct process *process; /* of the threads; NULL for ranks */
    int64_t job;
    size_t size;
    enum peers peers;
    bool is_partial; /* some of its calls are not in the trace */
};

static bool is_member(const struct team *team, const struct path_line *line)
{
    return team->process ? line->process == team->process && line->peers != PEERS_NONE
                         : line->peers == PEERS_RANKS && line->process->job == team->job;
}

/* A rank's work includes that of its OpenMP threads, but not its launcher's starting of it. */
static bool is_work_of(const void *context, const struct activity *activity)
{
    const struct team *team = context;
    const struct activity_key *key = &activity->key;
    return key->process && is_shareable(activity) &&
           (is_member(team, &team->model->graph.lines.items[key->line]) ||
            (!team->process && key->region && key->region->parallel &&
             key->process->job == team->job));
}

/* In a rank's time, a parallel region counts as its threads' mean. */
static double weight_of(const struct team *team, const struct activity *activity)
{
    const struct region_scope *scope = activity->key.region;
    return !team->process && scope && scope->parallel ? 1 / (double)scope->threads : 1;
}

static double total_of(const struct team *team, const struct path_row *row)
{
    double total_ns = 0;
    EACH (activity, row->activities)
        total_ns += weight_of(team, *activity) * (*activity)->total_ns;
    return total_ns;
}

/* How one thing's time is spread over a team. */
struct spread {
    const struct path_line *slowest; /* which has most of it on the path */
    double slowest_path_ns, slowest_ns, slowest_sampled_ns;
    size_t running; /* the members that have more than next to none of it */
};

static struct spread spread_of(const struct team *team, const struct path_row *row)
{
    struct times {
        double path_ns, total_ns, sampled_ns;
    };
    struct spread spread = {0};
    struct map by_member = {0};
    EACH (activity, row->activities) {
        struct times *times = map_value(
            &by_member, team->process ? (*activity)->key.line : (*activity)->key.process->number,
            sizeof *times);
        const double weight = weight_of(team, *activity);
        times->path_ns += (*activity)->path_ns;
        times->total_ns += weight * (*activity)->total_ns;
        times->sampled_ns += weight * (*activity)->sampled_ns;
        if (times->path_ns >= spread.slowest_path_ns)
            spread = (struct spread){&team->model->graph.lines.items[(*activity)->key.line],
                                     times->path_ns, times->total_ns,
                                     .slowest_sampled_ns = times->sampled_ns};
    }
    EACH_SLOT (slot, by_member)
        spread.running +=
            ((struct times *)slot->value)->total_ns > NEXT_TO_NONE * spread.slowest_ns;
    map_clear(&by_member, free);
    return spread;
}

static char *name_member(const struct team *team, const struct path_line *line)
{
    if (team->process)
        return format("thread %lld", (long long)line->tid);
    bool has_jobs = database_integer(&team->model->report->database,
                                     "SELECT count(DISTINCT job) FROM processes") > 1;
    return has_jobs ? format("rank %lld of job %lld", (long long)line->process->rank,
                             (long long)team->job)
                    : format("rank %lld", (long long)line->process->rank);
}

static void add_imbalance(const struct team *team, const struct path_row *row, double excess_ns)
{
    struct spread spread = spread_of(team, row);
    /* Threads that only start together may have different jobs. */
    if (team->peers == PEERS_STARTED_TOGETHER && (spread.running < 2 || !row->label.function))
        return;
    char *cause OWNED = describe_row(row->kind, &row->label),
                *member OWNED = name_member(team, spread.slowest);
    const bool by_turns = spread.slowest_path_ns < BY_TURNS * row->path_ns,
               blocks = row->kind != ACTIVITY_CODE;
    const char *in = blocks && !row->label.name ? "" : " in"; /* before "off the CPU" */
    char *subject OWNED =
        by_turns
            ? format("%s are slow by turns%s %s", team->process ? "threads" : "ranks", in, cause)
        : spread.running == 1 ? format("only %s %s%s %s", member, blocks ? "spends time" : "runs",
                                       blocks ? in : "", cause)
                              : format("%s spends longest%s %s", member, in, cause);
    const char *advice = by_turns ? "share the work out within each step"
                         : blocks ? "let all take a part in it, or let the others work meanwhile"
                                  : "share its work out";
    char *message OWNED =
        spread.running == 1
            ? format("it takes %s there, while the others wait; %s",
                     brief_duration(spread.slowest_ns).text, advice)
            : format("%s of it is on the critical path, where the mean is %s; %s",
                     brief_duration(row->path_ns).text,
                     brief_duration(total_of(team, row) / (double)team->size).text, advice);
    finding_add(team->model->report,
                &(struct finding){spread.slowest->process->number, "imbalance", subject,
                                  (int64_t)excess_ns, message, row->label.site,
                                  team->process ? "path" : "ranks", cause});
}

/*
 * How much longer the path spends in the row than a member does on average. Where switches are
 * missing, code may include waits for a CPU, which its samples leave out.
 */
static double excess_of(const struct team *team, const struct path_row *row)
{
    const double size = (double)team->size, total_ns = total_of(team, row),
                 excess_ns = row->path_ns - total_ns / size;
    double sampled_ns = 0;
    EACH (activity, row->activities)
        sampled_ns += weight_of(team, *activity) * (*activity)->sampled_ns;
    if (!team->model->graph.lacks_switches || sampled_ns == 0 || excess_ns <= 0)
        return excess_ns;
    const double uneven_ns = spread_of(team, row).slowest_sampled_ns - sampled_ns / size;
    const double by_turns_ns = excess_ns - (total_ns - sampled_ns) * (1 - 1 / size);
    return fmin(excess_ns, fmax(uneven_ns, by_turns_ns));
}

/* What all run alike is not the cause, so each thing's time on the path is set against its mean. */
static void find_imbalance(const struct team *team)
{
    path_rows rows = path_rows_of(team->model, false, is_work_of, team);
    const struct path_row *cause = NULL;
    double most_ns = NOTABLE_EXCESS * ((double)team->model->wall_ns - team->model->cpu_wait_ns);
    EACH (row, rows) {
        double excess_ns = excess_of(team, row);
        if (excess_ns > most_ns) {
            most_ns = excess_ns;
            cause = row;
        }
    }
    if (cause)
        add_imbalance(team, cause, most_ns);
    path_rows_free(&rows);
}

/* The time of calls that are not in the trace would pass for work. */
static bool can_be_judged(const struct process *process)
{
    return process_has_every_call(process) && !process->omitted[OMITTED_UNCOUNTED] &&
           !process->omitted[OMITTED_FACT] &&
           process_saw_every_call(process, CATEGORY_MPI | CATEGORY_THREADS);
}

static void find_imbalances(const struct path_model *model)
{
    struct dictionary teams = {0};
    double *path_ns OWNED = allocate((model->report->run.processes.count + 1) * sizeof *path_ns);
    EACH (activity, model->graph.activities)
        path_ns[(*activity)->key.process ? (*activity)->key.process->number : 0] +=
            (*activity)->path_ns;
    EACH (line, model->graph.lines) {
        const bool of_ranks = line->peers == PEERS_RANKS;
        if (!line->peers || (!of_ranks && model->wall_ns < SHORTEST_ADVISED_RUN_NS) ||
            (!of_ranks && path_ns[line->process->number] < NOTABLE_EXCESS * (double)model->wall_ns))
            continue;
        const int64_t key[] = {of_ranks, of_ranks ? line->process->job : line->process->number};
        struct team *team = dictionary_value(&teams, KEY_OF(key), sizeof *team);
        *team = (struct team){model,
                              of_ranks ? NULL : line->process,
                              line->process->job,
                              team->size + 1,
                              line->peers > team->peers ? line->peers : team->peers,
                              team->is_partial || !can_be_judged(line->process)};
    }
    EACH (entry, teams)
        if (((struct team *)entry->value)->size > 1 && !((struct team *)entry->value)->is_partial)
            find_imbalance(entry->value);
    dictionary_clear(&teams, free);
}

static bool is_cpu_wait(const void *model, const struct activity *activity)
{
    return is_crowding(model, activity);
}

static void find_cpu_waits(const struct path_model *model)
{
    struct report *report = model->report;
    if (model->wall_ns < SHORTEST_ADVISED_RUN_NS ||
        model->cpu_wait_ns < MUCH_CPU_WAIT * (double)model->wall_ns ||
        database_integer(&report->database,
                         "SELECT count(*) FROM findings WHERE rule = 'oversubscribed'") > 0)
        return;
    path_rows rows = path_rows_of(model, true, is_cpu_wait, model);
    char *message OWNED =
        format("threads on the critical path were ready to run for %.0f%% of it, and had no CPU; "
               "use more CPUs, or stop what else runs on them. Fewer threads save only the cost of "
               "switching",
               100 * model->cpu_wait_ns / (double)model->wall_ns);
    finding_add(report,
                &(struct finding){rows.items[0].process->number, "oversubscribed",
                                  "more busy threads than CPUs", (int64_t)model->cpu_wait_ns,
                                  message, .evidence = "path"});
    path_rows_free(&rows);
}

void add_path_findings(struct path_model *model)
{
    /* The times of a run that hung tell only where each thread stopped. */
    if (database_integer(&model->report->database,
                         "SELECT count(*) FROM findings WHERE rule = 'deadlock'") > 0)
        return;
    find_cpu_waits(model);
    if (!model->has_gaps)
        find_imbalances(model);
}
