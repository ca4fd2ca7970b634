/* What the scheduler counted for each thread, between its first reading and its last. */
#include "analysis/os/os.h"
#include "analysis/records/facts.h"

enum { TID, FIRST, RUNNING, PREEMPTED, SWITCHES, MIGRATIONS, FIELDS };

static const struct fact_kind kinds[] = {
    [1] = {"schedule",
           "scheduled",
           {"tid", "first", "running", "preempted", "switches", "migrations"}},
    {0}};

struct reading {
    int64_t time_ns;
    int64_t counts[FIELDS];
};

struct life {
    int64_t tid;
    struct reading first, last;
};

struct schedule {
    struct os_analysis *analysis;
    const struct process *process;
    VECTOR(struct life *) lives;
    struct map by_tid; /* the latest of each */
};

static void *begin(struct os_analysis *analysis)
{
    const struct process *process = analysis->process;
    struct schedule *schedule = allocate(sizeof *schedule);
    *schedule = (struct schedule){analysis, .process = process};
    return schedule;
}

/* A thread's counts start from 0, and a forked child's thread starts with its process. */
static struct life *add_life(struct schedule *schedule, int64_t tid)
{
    const struct process *process = schedule->process;
    struct life *life = *PUSH(schedule->lives) = allocate(sizeof *life);
    life->tid = tid;
    life->first.time_ns = tid == (int64_t)process->pid ? process->start_ns : UNKNOWN;
    life->last.time_ns = UNKNOWN;
    map_set(&schedule->by_tid, (uint64_t)tid, life);
    return life;
}

static void take(void *state, const struct thread_cursor *cursor)
{
    struct schedule *schedule = state;
    struct fact_layout layout = fact_layout_of(cursor->event.site->function, kinds);
    struct fact fact = {cursor->process, cursor->tid, &layout, &cursor->event};
    if (!layout.kind)
        return;
    struct reading reading = {.time_ns = cursor->event.start_ns};
    for (int field = RUNNING; field < FIELDS; field++)
        reading.counts[field] = out_value(fact_field(&fact, field) + (field == RUNNING));
    int64_t tid = (int32_t)fact_field(&fact, TID);
    struct life *life = map_get(&schedule->by_tid, (uint64_t)tid);
    if (fact_field(&fact, FIRST))
        add_life(schedule, tid)->first = reading;
    else
        (life ? life : add_life(schedule, tid))->last = reading;
}

static int64_t counted(const struct life *life, int field)
{
    int64_t first = life->first.counts[field], last = life->last.counts[field];
    return life->last.time_ns == UNKNOWN || first == UNKNOWN || last < first ? UNKNOWN
                                                                             : last - first;
}

static int64_t blocked(const struct life *life)
{
    int64_t running = counted(life, RUNNING), preempted = counted(life, PREEMPTED);
    if (life->first.time_ns == UNKNOWN || running == UNKNOWN || preempted == UNKNOWN)
        return UNKNOWN;
    double rest =
        (double)(life->last.time_ns - life->first.time_ns) - (double)running - (double)preempted;
    return rest > 0 ? (int64_t)rest : 0;
}

static void end(void *state)
{
    struct schedule *schedule = state;
    EACH (item, schedule->lives) {
        struct life *life OWNED = *item;
        *PUSH(schedule->analysis->threads) = (struct thread_schedule){
            life->tid,     counted(life, RUNNING),  counted(life, PREEMPTED),
            blocked(life), counted(life, SWITCHES), counted(life, MIGRATIONS)};
    }
    map_clear(&schedule->by_tid, NULL);
    free(schedule->lives.items);
    free(schedule);
}

const struct os_reader schedule_reader = {"schedule", begin, take, end};
