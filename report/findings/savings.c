/*
 * What each finding's fix would save, by replay. The fixes are accepted one by one, and a finding
 * that has nothing left to save after one of them is a symptom of that one.
 *
 * Every fix is weighed on top of one that frees the CPUs, which keeps the load of other programs
 * out of its saving.
 */
#include "report/findings/findings.h"

#include "analysis/path/capacity.h"
#include "report/findings/effects.h"
#include "report/path/path.h"

#include <math.h>

#define MAX_WEIGHED 24 /* findings, the costliest first; the savings of the rest are unknown */
#define MAX_ROUNDS 3

#define NOTHING_LEFT 0.01 /* of the run */
#define MUCH_SPARE 0.3    /* likewise */
#define MUCH_LEFT 0.25    /* of its saving alone */

struct weighed {
    struct weighing *weighing;
    struct advice *advice;
    int64_t left_ns; /* its saving after the accepted fixes */
    int64_t most_ns; /* that it can save, whatever a replay says */
    bool lacks_cpus; /* for the threads that it would set free */

    bool is_accepted;
};

struct weighing {
    struct path_model *model;
    struct weighed items[MAX_WEIGHED];
    size_t count;
    int64_t uncrowded_ns; /* the wall time with free CPUs */
};

/* A rank's waits are fixed in its whole job. */
static bool has_process(const struct path_model *model, const struct advice *advice,
                        const struct process *process)
{
    if (!process || advice->processes.count == 0 || map_get(&advice->processes, process->number))
        return process != NULL;
    EACH_SLOT (slot, advice->processes)
        if (advice->rule->blames_path && process->rank != UNKNOWN &&
            model->report->run.processes.items[slot->key - 1]->job == process->job)
            return true;
    return false;
}

static bool has_site(const struct advice *advice, const char *const names[2])
{
    return (names[0] && map_get(&advice->sites, (uintptr_t)names[0])) ||
           (names[1] && map_get(&advice->sites, (uintptr_t)names[1]));
}

static bool is_at_site(const struct path_model *model, const struct advice *advice,
                       const struct activity *activity)
{
    return has_site(advice, model->labels[activity->id].call_sites) &&
           has_process(model, advice, activity->key.process) &&
           (!advice->calls || span_matches_any(span_of(activity->key.name), advice->calls));
}

/* The holder of a lock that processes share may be one that never waited for it. */
static bool is_under_lock(const struct path_model *model, const struct advice *advice,
                          const struct activity *activity)
{
    return has_site(advice, model->labels[activity->id].lock_sites) &&
           (has_process(model, advice, activity->key.process) || activity->key.lock->managed);
}

static void apply_fix(const struct path_model *model, const struct advice *advice,
                      const struct activity *activity, struct effect *effect)
{
    const struct activity_key *key = &activity->key;
    const bool is_host_call = key->site && key->name;
    if (advice->rule->fix == FIX_NO_WAIT && is_host_call && is_at_site(model, advice, activity)) {
        effect->never_waits = true;
        effect->scale *= key->kind == ACTIVITY_NETWORK;
    } else if (advice->rule->fix == FIX_OVERLAP && has_process(model, advice, key->process)) {
        effect->scale *= key->kind != ACTIVITY_KERNEL && key->kind != ACTIVITY_TRANSFER;
    } else if (advice->rule->fix == FIX_EFFECTS) {
        effects_apply(model->report, advice->rowid, activity, effect);
    }
}

/* Two costs at one site, such as its first build and its later ones, are of different calls. */
static void apply(void *context, const struct activity *activity, struct effect *effect)
{
    const struct weighed *own = context;
    const struct weighing *weighing = own->weighing;
    double removed_share = 0;
    if (is_crowding(weighing->model, activity))
        effect->scale = 0;
    for (const struct weighed *other = weighing->items; other < weighing->items + weighing->count;
         other++) {
        if (other != own && !other->is_accepted)
            continue;
        if (other->advice->rule->fix != FIX_REMOVE_COST)
            apply_fix(weighing->model, other->advice, activity, effect);
        else if (is_at_site(weighing->model, other->advice, activity))
            removed_share += other->advice->cost_share;
    }
    effect->scale *= fmax(0, 1 - removed_share);
}

static unsigned balances_of(const struct weighed *weighed)
{
    const struct advice *advice = weighed->advice;
    if (advice && advice->rule->fix == FIX_BALANCE)
        EACH_SLOT (slot, advice->processes)
            return weighed->weighing->model->report->run.processes.items[slot->key - 1]->rank ==
                           UNKNOWN
                       ? BALANCE_THREADS
                       : BALANCE_RANKS;
    return 0;
}

static bool is_open(const struct weighed *weighed)
{
    return !weighed->is_accepted && !weighed->advice->is_dropped;
}

/* Sets `left_ns` of those that are open. False if the replay failed. */
static bool weigh(struct weighing *weighing)
{
    struct weighed none = {.weighing = weighing};
    struct change changes[MAX_WEIGHED + 1] = {{apply, .context = &none}};
    size_t count = 1;
    for (size_t i = 0; i < weighing->count; i++)
        changes[0].balances |=
            weighing->items[i].is_accepted ? balances_of(&weighing->items[i]) : 0;
    for (size_t i = 0; i < weighing->count; i++)
        if (is_open(&weighing->items[i]))
            changes[count++] =
                (struct change){apply, &weighing->items[i],
                                .balances = changes[0].balances | balances_of(&weighing->items[i])};
    if (path_model_replay(weighing->model, changes, count))
        return false;
    if (!weighing->uncrowded_ns)
        weighing->uncrowded_ns =
            weighing->model->wall_ns - (weighing->model->graph.end_ns - changes[0].predicted_ns);
    for (size_t i = 1; i < count; i++) {
        struct weighed *weighed = changes[i].context;
        int64_t left_ns = weighed->advice->rule->fix == FIX_FREE_CPUS
                              ? weighing->model->graph.end_ns - changes[0].predicted_ns
                              : changes[0].predicted_ns - changes[i].predicted_ns;
        left_ns = left_ns < weighed->most_ns ? left_ns : weighed->most_ns;
        weighed->left_ns = left_ns > 0 ? left_ns : 0;
    }
    return true;
}

static double share_of(const struct weighed *weighed, int64_t time_ns)
{
    const struct weighing *weighing = weighed->weighing;
    bool frees_cpus = weighed->advice->rule->fix == FIX_FREE_CPUS || weighing->uncrowded_ns <= 0;
    double whole_ns = (double)(frees_cpus ? weighing->model->wall_ns : weighing->uncrowded_ns);
    /* Starting a short job takes much of its time, and must not hide how uneven the rest is. */
    if (weighed->advice->rule->fix == FIX_BALANCE && whole_ns > weighing->model->launch_ns)
        whole_ns = fmin(whole_ns, 2 * (whole_ns - weighing->model->launch_ns));
    return (double)time_ns / whole_ns;
}

/* ---- Symptoms ---- */

static void make_symptom(struct weighed *cause, struct weighed *symptom)
{
    struct advice *advice = symptom->advice;
    struct span rest = span_of(text_string(&advice->message)), first = {"", 0};
    advice->is_dropped = true;

    span_next(&rest, ";", &first);
    text_printf(&cause->advice->message, "; " SYMPTOM "%s: %s, %.*s", advice->rule->name,
                advice->subject, (int)first.size, first.data);
}

static bool may_explain(const struct weighed *cause, const struct weighed *other)
{
    const struct path_model *model = cause->weighing->model;
    bool meet = cause->advice->rule->fix == FIX_FREE_CPUS || other->advice->processes.count == 0;
    EACH_SLOT (slot, cause->advice->processes)
        meet |=
            has_process(model, other->advice, model->report->run.processes.items[slot->key - 1]);
    return meet || cause->advice->processes.count == 0;
}

/* Waits that would save too little to be findings are explained by what made the threads wait. */
static void find_symptoms(struct weighed *cause)
{
    struct weighing *weighing = cause->weighing;
    for (struct weighed *other = weighing->items; other < weighing->items + weighing->count;
         other++) {
        const struct advice *advice = other->advice;
        if (!is_open(other) || !may_explain(cause, other))
            continue;
        const double share = share_of(other, advice->saving_ns);
        const bool is_used_up =
            share >= NOTHING_LEFT && (double)other->left_ns < MUCH_LEFT * (double)advice->saving_ns;
        const bool stands_alone = share >= fmax(NOTHING_LEFT, advice->rule->least_share);
        if (is_used_up || (!stands_alone && cause->advice->rule->explains_waits &&
                           advice->rule->is_wait && !advice->rule->is_lock))
            make_symptom(cause, other);
    }
}

/* Those that explain waits go first, and then the largest saving. */
static struct weighed *best_of(struct weighing *weighing)
{
    struct weighed *best = NULL;
    for (struct weighed *weighed = weighing->items; weighed < weighing->items + weighing->count;
         weighed++) {
        const struct rule *rule = weighed->advice->rule;
        if (!is_open(weighed) || rule->fix == FIX_FREE_CPUS ||
            share_of(weighed, weighed->left_ns) < WORTH_SHOWING)
            continue;
        if (!best || (rule->explains_waits != best->advice->rule->explains_waits
                          ? rule->explains_waits
                          : weighed->left_ns > best->left_ns))
            best = weighed;
    }
    return best;
}

/* Whether a replay could show more symptoms. */
static bool has_open_saving(const struct weighing *weighing)
{
    for (const struct weighed *weighed = weighing->items;
         weighed < weighing->items + weighing->count; weighed++)
        if (is_open(weighed) && weighed->advice->rule->fix != FIX_FREE_CPUS &&
            share_of(weighed, weighed->left_ns) >= NOTHING_LEFT)
            return true;
    return false;
}

/* Threads queue for a lock whose holder has lost its CPU. Where none is idle, that is the cause. */
static void blame_crowding(struct weighing *weighing)
{
    const struct path_model *model = weighing->model;
    struct weighed *end = weighing->items + weighing->count;
    bool is_to_blame = false;
    for (struct weighed *lock = weighing->items; lock < end; lock++) {
        if (lock->lacks_cpus) {
            lock->advice->saving_ns = lock->most_ns = lock->left_ns = 0;
            is_to_blame = true;
        }
    }
    /* The replay keeps the order in which the queue formed, and so misses this saving. */
    for (struct weighed *crowding = weighing->items; is_to_blame && crowding < end; crowding++)
        if (crowding->advice->rule->fix == FIX_FREE_CPUS)
            crowding->advice->saving_ns = (int64_t)model->cpu_wait_ns;
}

static void merge_symptoms(struct weighing *weighing)
{
    struct weighed *crowding = NULL;
    for (struct weighed *weighed = weighing->items; weighed < weighing->items + weighing->count;
         weighed++) {
        const struct rule *rule = weighed->advice->rule;
        if (rule->fix == FIX_FREE_CPUS) {
            crowding =
                share_of(weighed, weighed->advice->saving_ns) >= WORTH_SHOWING ? weighed : crowding;
            weighed->is_accepted = true;
        }
        /* With the switches, it is known whether sharing CPUs did any harm. */
        double least_share = rule->fix == FIX_FREE_CPUS && weighing->model->graph.has_switches
                                 ? NOTHING_LEFT
                                 : rule->least_share;
        if (rule->explains_waits && share_of(weighed, weighed->advice->saving_ns) < least_share)
            weighed->advice->is_dropped = true;
    }
    struct weighed *best;
    for (int round = 0; round < MAX_ROUNDS && (best = best_of(weighing)); round++) {
        best->is_accepted = true;
        if (has_open_saving(weighing) && !weigh(weighing))
            return;
        find_symptoms(best);
    }
    if (crowding && path_is_doubtful(weighing->model))
        for (struct weighed *other = weighing->items; other < weighing->items + weighing->count;
             other++)
            if (is_open(other) &&
                (other->advice->rule->is_lock ? other->lacks_cpus : other->advice->rule->is_wait) &&
                share_of(other, other->advice->saving_ns) < WORTH_SHOWING)
                make_symptom(crowding, other);
}

/* ---- Causes ---- */

static bool is_waited_for(const void *context, const struct activity *activity)
{
    const struct weighed *weighed = context;
    const struct path_model *model = weighed->weighing->model;
    const struct activity_key *key = &activity->key;
    if (key->kind == ACTIVITY_CPU_WAIT || key->kind == ACTIVITY_NETWORK)
        return false;
    if (weighed->advice->rule->is_lock)
        return is_under_lock(model, weighed->advice, activity);
    if (!has_process(model, weighed->advice, key->process))
        return false;
    /* A device that waits for its host is not held up by the driver's own setting up. */
    if (weighed->advice->rule->fix == FIX_OVERLAP)
        return key->kind == ACTIVITY_CODE || key->kind == ACTIVITY_BLOCKED;
    return key->kind != ACTIVITY_CALL || !key->site ||
           key->site->function->category != CATEGORY_MPI;
}

static void find_cause(const struct weighed *weighed)
{
    const struct path_model *model = weighed->weighing->model;
    struct advice *advice = weighed->advice;
    path_rows rows = path_rows_of(model, false, is_waited_for, weighed);
    const struct path_row *row = rows.items;
    if (rows.count > 0 && row->path_ns * 4 >= (double)advice->saving_ns && row->path_ns > 0) {
        advice->cause = pool_adopt(&model->report->pool, describe_row(row->kind, &row->label));
        text_printf(&advice->message, "; %s goes to %s",
                    advice->rule->is_lock ? "the time with it held" : "the time meanwhile",
                    advice->cause);
    }
    path_rows_free(&rows);
}

/* ---- All together ---- */

/* False where the graph does not have the time that the finding is about. */
static bool prepare(const struct path_model *model, struct advice *advice)
{
    const enum fix fix = advice->rule->fix;
    double total_ns = 0;
    bool found = false;
    if (fix == FIX_UNKNOWN || fix == FIX_ERROR ||
        (fix == FIX_REMOVE_COST && advice->cost_ns == UNKNOWN))
        return false;
    if (fix != FIX_REMOVE_COST && fix != FIX_NO_WAIT)
        return true;
    EACH (activity, model->graph.activities) {
        if (is_at_site(model, advice, *activity)) {
            found = true;
            total_ns += (*activity)->total_ns;
        }
    }
    advice->cost_share =
        total_ns > (double)advice->cost_ns ? (double)advice->cost_ns / total_ns : 1;
    return found && (fix == FIX_NO_WAIT || 2 * total_ns >= (double)advice->cost_ns);
}

/* How much shorter the run would be if it kept its host's CPUs busy. */
static double spare_time_ns(const struct path_model *model, const struct advice *advice)
{
    const struct run *run = &model->report->run;
    EACH_SLOT (slot, advice->processes)
        return (double)model->wall_ns -
               graph_cpu_floor_ns(&model->graph, run, run->processes.items[slot->key - 1]);
    return (double)model->wall_ns;
}

/*
 * Without its lock, a thread would also lose the order that a condition needs. So a lock's saving
 * is at most the time that the path spends with it, and at most what idle CPUs could take over.
 */
static void bound_saving(struct weighed *weighed)
{
    const struct path_model *model = weighed->weighing->model;
    const struct advice *advice = weighed->advice;
    double held_ns = 0, spare_ns = 0;
    if (advice->rule->is_lock || advice->rule->fix == FIX_FREE_CPUS)
        spare_ns = spare_time_ns(model, advice);
    /* The nearest fix is the host's other CPUs. Where there are none, it is a CPU for each thread.
     */
    bool has_other_cpus =
        advice->rule->fix == FIX_FREE_CPUS && spare_ns > MUCH_SPARE * (double)model->wall_ns;
    weighed->most_ns = has_other_cpus ? (int64_t)spare_ns : model->wall_ns;
    /* A device is idle too while its host waits for a CPU. */
    if (advice->rule->fix == FIX_OVERLAP && path_is_doubtful(model) &&
        2 * model->cpu_wait_ns > (double)advice->cost_ns)
        weighed->most_ns = 0;
    if (!advice->rule->is_lock)
        return;
    EACH (activity, model->graph.activities)
        if ((*activity)->key.kind != ACTIVITY_CPU_WAIT &&
            (is_under_lock(model, advice, *activity) || is_at_site(model, advice, *activity)))
            held_ns += (*activity)->path_ns;
    weighed->most_ns = (int64_t)(held_ns < spare_ns ? held_ns : spare_ns);
    weighed->lacks_cpus = path_is_doubtful(model) && spare_ns < model->cpu_wait_ns;
}

void find_savings(struct path_model *model, advice_list *list)
{
    struct weighing weighing = {.model = model};
    EACH (advice, *list)
        if (weighing.count < MAX_WEIGHED && model->wall_ns > 0 && prepare(model, advice))
            weighing.items[weighing.count++] = (struct weighed){&weighing, .advice = advice};
    for (size_t i = 0; i < weighing.count; i++)
        bound_saving(&weighing.items[i]);
    if (weighing.count == 0 || !weigh(&weighing))
        return;
    for (struct weighed *weighed = weighing.items; weighed < weighing.items + weighing.count;
         weighed++) {
        struct advice *advice = weighed->advice;
        /* Without the switches, the graph lacks the time that spinning ranks were preempted. */
        bool is_understated = advice->rule->fix == FIX_FREE_CPUS && !model->graph.has_switches &&
                              advice->cost_ns > weighed->left_ns &&
                              advice->cost_ns < model->wall_ns && advice->processes.count == 0;
        advice->saving_ns = is_understated ? advice->cost_ns : weighed->left_ns;
        if (advice->rule->blames_path && share_of(weighed, weighed->left_ns) >= NOTHING_LEFT)
            find_cause(weighed);
    }
    blame_crowding(&weighing);
    merge_symptoms(&weighing);
    for (struct weighed *weighed = weighing.items; weighed < weighing.items + weighing.count;
         weighed++)
        weighed->advice->is_dropped |=
            share_of(weighed, weighed->advice->saving_ns) < weighed->advice->rule->least_share;
}
