#include "analysis/path/lines.h"

/* What a timer starts takes a small part of its period. */
#define NAPS_PER_CHORE 5

/* Own code between polls counts as work once it takes this long, and longer than the polls did. */
#define WORK_BETWEEN_POLLS_NS 50000

/* After a wait that an event ended, far less does. */
#define WAITS_PER_EVENT 10

struct activity *find_activity(struct lines *lines, const struct activity_key *key)
{
    struct graph *graph = lines->graph;
    struct dictionary_entry *entry = dictionary_add(&graph->activities_by_key, KEY_OF(*key));
    if (!entry->value) {
        struct activity *activity = entry->value = allocate(sizeof *activity);
        *activity = (struct activity){*key, .id = (uint32_t)graph->activities.count};
        *PUSH(graph->activities) = activity;
    }
    return entry->value;
}

static inline bool is_activity(const struct activity *activity, const struct activity_key *key)
{
    const struct activity_key *known = activity ? &activity->key : NULL;
    return known && known->site == key->site && known->previous == key->previous &&
           known->stack == key->stack && known->name == key->name && known->region == key->region &&
           known->lock == key->lock && known->kind == key->kind;
}

/* Each hash has two places, or else two activities of one loop could keep displacing each other. */
static inline struct activity *line_activity(struct lines *lines, struct line *line,
                                             const struct activity_key *key)
{
    uint64_t mix = (uintptr_t)key->site * 31 + (uintptr_t)key->previous * 7 +
                   (uintptr_t)key->stack + (uintptr_t)key->lock * 3 + key->kind;
    struct activity **pair =
        &line->recent[(mix * 0x9E3779B97F4A7C15U >> 40) % (RECENT_ACTIVITIES / 2) * 2];
    if (is_activity(pair[0], key))
        return pair[0];
    if (is_activity(pair[1], key))
        return pair[1];
    pair[1] = pair[0];
    return pair[0] = find_activity(lines, key);
}

struct activity *call_activity(struct lines *lines, struct line *line, enum activity_kind kind,
                               const char *name, const struct site *site)
{
    return line_activity(lines, line,
                         &(struct activity_key){line->process, name, site, .region = line->region,
                                                .lock = line->lock, .line = line->id,
                                                .kind = kind});
}

struct activity *code_activity(struct lines *lines, struct line *line, enum activity_kind kind)
{
    struct activity_key key = {line->process,      .stack = line->sampled, .region = line->region,
                               .lock = line->lock, .line = line->id,       .kind = kind};
    if (!line->sampled) {
        key.site = line->next_site;
        key.previous = line->previous_site;
    }
    return line_activity(lines, line, &key);
}

const char *graph_text(struct graph *graph, const char *text)
{
    return text ? dictionary_add(&graph->texts, span_of(text))->key.data : NULL;
}

const struct region_scope *graph_scope(struct graph *graph, struct region_scope scope)
{
    return memcpy(dictionary_value(&graph->regions, KEY_OF(scope), sizeof scope), &scope,
                  sizeof scope);
}

struct line line_new(struct lines *lines, const struct process *process, int64_t tid)
{
    *PUSH(lines->graph->lines) = (struct path_line){process, tid, PEERS_NONE};
    return (struct line){(uint32_t)lines->graph->lines.count - 1, .process = process};
}

void line_spend(struct lines *lines, struct line *line, struct activity *activity, int64_t until_ns)
{
    int64_t duration_ns = until_ns - line->now_ns;
    if (duration_ns <= 0)
        return;
    steps_add(&lines->writer,
              &(struct step){STEP_RUN, line->id, activity->id, 0, until_ns, duration_ns});
    int64_t inside_ns = window_overlap(lines->graph->window, line->now_ns, until_ns);
    activity->total_ns += (double)inside_ns;
    if (activity->key.kind != ACTIVITY_CPU_WAIT && activity->key.kind != ACTIVITY_NETWORK)
        line->work_ns += inside_ns;
    line->now_ns = until_ns;
}

void line_advance(struct lines *lines, struct line *line, int64_t until_ns)
{
    if (until_ns > line->now_ns)
        line_spend(lines, line,
                   line->current ? line->current : code_activity(lines, line, ACTIVITY_CODE),
                   until_ns);
}

/* ---- Points ---- */

static inline struct point *new_point(struct lines *lines)
{
    struct point *point = lines->free_points;
    if (point) {
        lines->free_points = point->next_free;
    } else {
        point = pool_adopt(&lines->points, allocate(sizeof *point));
        point->id = (uint32_t)lines->graph->point_count++;
    }
    return point;
}

struct point *line_post(struct lines *lines, struct line *line, int64_t time_ns)
{
    struct point *point = new_point(lines);
    line_advance(lines, line, time_ns);
    *point = (struct point){point->id, 1, line->id, line->now_ns, .timer = line->timer};
    steps_add(&lines->writer, &(struct step){STEP_POST, line->id, .point = point->id});
    return point;
}

void line_post_to(struct lines *lines, struct line *line, int64_t time_ns, struct point **point)
{
    if (!*point) {
        *point = line_post(lines, line, time_ns);
        return;
    }
    line_advance(lines, line, time_ns);
    if (line->now_ns >= (*point)->time_ns) {
        (*point)->line = line->id;
        (*point)->time_ns = line->now_ns;
    }
    steps_add(&lines->writer, &(struct step){STEP_MERGE, line->id, .point = (*point)->id});
}

struct point *points_meet(struct lines *lines, struct point *const *points, size_t count,
                          const struct activity *evened, int64_t idle_ns)
{
    const struct point *latest = NULL;
    for (struct point *const *point = points; point < points + count; point++) {
        if (!*point)
            continue;
        latest = !latest || (*point)->time_ns > latest->time_ns ? *point : latest;
        steps_add(&lines->writer, &(struct step){STEP_GATHER, .point = (*point)->id});
    }
    if (!latest)
        return NULL;
    struct point *met = new_point(lines);
    *met = (struct point){met->id, 1, latest->line, .time_ns = latest->time_ns};
    steps_add(&lines->writer, &(struct step){STEP_MEET, evened != NULL, evened ? evened->id : 0,
                                             met->id, met->time_ns, idle_ns > 0 ? idle_ns : 0});
    return met;
}

struct point *point_share(struct point *point)
{
    if (point)
        point->references++;
    return point;
}

void point_release(struct lines *lines, struct point *point)
{
    if (point && --point->references == 0) {
        point->next_free = lines->free_points;
        lines->free_points = point;
    }
}

void point_replace(struct lines *lines, struct point **old, struct point *point)
{
    point_release(lines, *old);
    *old = point;
}

/* ---- Waits ---- */

static int64_t wait_start_ns(const struct wait *wait)
{
    const struct line *line = wait->line;
    return wait->ends_polls && line->polling.count > 0 ? line->polling.since_ns : line->now_ns;
}

bool wait_covers(const struct wait *wait, const struct point *point)
{
    return point && point->line != wait->line->id && point->time_ns > wait_start_ns(wait);
}

static inline void note_cause(struct wait *wait, const struct point *point)
{
    if (wait_covers(wait, point) && (!wait->has_cause || point->time_ns > wait->cause_ns)) {
        wait->has_cause = true;
        wait->cause_line = point->line;
        wait->cause_ns = point->time_ns;
        wait->timer = point->timer;
    }
}

void wait_rewind(struct lines *lines, struct wait *wait, const struct point *point)
{
    steps_add(&lines->writer, &(struct step){STEP_REWIND, wait->line->id, .point = point->id});
    wait->is_rewound = true;
    note_cause(wait, point);
}

void wait_join(struct lines *lines, struct wait *wait, const struct point *point)
{
    const struct line *line = wait->line;
    if (!point || (wait->skips_timers && point->time_ns < point->timer.until_ns &&
                   point->timer.fired_ns <= wait_start_ns(wait)))
        return;
    /* A periodic thread ticks until it is woken, however soon that comes. */
    if (wait->skips_timers && !wait->has_cause && wait_covers(wait, point) &&
        2 * line->timed_ns > line->now_ns - line->caused_ns) {
        steps_add(&lines->writer, &(struct step){STEP_REWIND, line->id, .point = point->id});
        wait->is_rewound = true;
    }
    steps_add(&lines->writer,
              &(struct step){STEP_JOIN, wait->line->id, wait->activity->id, .point = point->id});
    note_cause(wait, point);
}

/* How much of the time from `from_ns` to the wait's end the line or its peer was in a run queue. */
static int64_t time_preempted(const struct wait *wait, int64_t from_ns)
{
    const struct line *line = wait->line;
    if (wait->sleeps && wait->has_cause)
        return wait->end_ns - from_ns > WAKE_UP_NS ? wait->end_ns - from_ns - WAKE_UP_NS : 0;
    const struct window own = {line->preempted_from_ns, line->preempted_until_ns},
                        peer = wait->peer_preempted;
    if (own.until_ns <= from_ns && peer.until_ns <= from_ns)
        return 0;
    return window_overlap(own, from_ns, wait->end_ns) +
           window_overlap(peer, from_ns, wait->end_ns) -
           window_overlap(window_narrowed(own, peer.from_ns, peer.until_ns), from_ns, wait->end_ns);
}

void wait_end(struct lines *lines, const struct wait *wait)
{
    struct line *line = wait->line;
    int64_t end_ns = wait->end_ns > line->now_ns ? wait->end_ns : line->now_ns;
    int64_t from_ns = !wait->has_cause          ? line->now_ns
                      : wait->cause_ns < end_ns ? wait->cause_ns
                                                : end_ns;
    int64_t resumed_ns = end_ns - time_preempted(wait, from_ns);
    bool polled = wait->ends_polls && line->polling.count > 0 && wait->has_cause;
    steps_add(&lines->writer,
              &(struct step){polled || wait->is_rewound ? STEP_REPOLL : STEP_RESUME, line->id,
                             wait->activity->id, wait->has_cause ? wait->cause_line : line->id,
                             resumed_ns, resumed_ns - from_ns});
    wait->activity->total_ns += (double)window_overlap(lines->graph->window, from_ns, resumed_ns);
    line->waited_ns +=
        (wait->activity->key.kind == ACTIVITY_NETWORK ? resumed_ns : from_ns) - line->now_ns;
    if (polled)
        line->work_ns = line->polling.work_before_ns;
    if (wait->has_cause) {
        line->timer = wait->skips_timers ? wait->timer : (struct timer){0};
        line->caused_ns = end_ns;
        line->timed_ns = 0;
    }
    line->now_ns = resumed_ns;
    line->polling.count = 0;
    if (end_ns > resumed_ns)
        line_spend(lines, line,
                   call_activity(lines, line, ACTIVITY_CPU_WAIT, wait->activity->key.name,
                                 wait->activity->key.site),
                   end_ns);
}

void line_restart(struct lines *lines, struct line *line, const struct point *point)
{
    struct activity *activity = call_activity(lines, line, ACTIVITY_BLOCKED, "wait", NULL);
    line->now_ns = line->now_ns > point->time_ns ? line->now_ns : point->time_ns;
    line->polling.count = 0;
    steps_add(&lines->writer, &(struct step){STEP_REWIND, line->id, .point = point->id});
    steps_add(&lines->writer, &(struct step){STEP_REPOLL, line->id, activity->id, point->line,
                                             line->now_ns, line->now_ns - point->time_ns});
}

bool line_set_timer(struct line *line, int64_t end_ns)
{
    const struct timer timer = {end_ns, end_ns + (end_ns - line->now_ns) / NAPS_PER_CHORE};
    if (timer.until_ns <= line->timer.until_ns)
        return false;
    line->timer = timer;
    return true;
}

bool line_is_polling(const struct line *line, int64_t time_ns)
{
    const struct polling *polling = &line->polling;
    int64_t gap_ns = time_ns - polling->latest_end_ns;
    int64_t most_ns =
        polling->inside_ns / (polling->only_sleeps || polling->tests ? 1 : WAITS_PER_EVENT);
    return polling->count > 0 &&
           (gap_ns < WORK_BETWEEN_POLLS_NS || polling->between_ns + gap_ns < most_ns);
}

static void add_gap(struct line *line)
{
    int64_t gap_ns = line->now_ns - line->polling.latest_end_ns;
    line->polling.between_ns += gap_ns >= WORK_BETWEEN_POLLS_NS ? gap_ns : 0;
}

void line_suspend_polls(struct line *line, int64_t until_ns)
{
    if (!line_is_polling(line, line->now_ns))
        return;
    add_gap(line);
    line->polling.latest_end_ns = until_ns;
}

bool is_same_place(const struct site *one, const struct site *other)
{
    if (one == other || !one || !other || one->address != other->address)
        return one == other;
    const struct managed_stack *first = one->managed, *second = other->managed;
    for (size_t i = 0; first && second && i < first->count && i < second->count; i++)
        if (first->frames[i].line != second->frames[i].line ||
            strcmp(first->frames[i].function, second->frames[i].function) != 0)
            return false;
    return true;
}

bool line_polls_at(const struct line *line, const struct site *site)
{
    return line_is_polling(line, line->now_ns) && is_same_place(site, line->polling.site);
}

void line_poll(struct lines *lines, struct line *line, int64_t end_ns, bool is_test,
               bool only_sleeps)
{
    struct polling *polling = &line->polling;
    const struct site *site = line->current->key.name ? line->current->key.site : NULL;
    const int64_t start_ns = line->now_ns;
    bool goes_on = polling->tests ? (is_test || only_sleeps) && line_is_polling(line, start_ns)
                                  : !is_test && line_polls_at(line, site);
    if (goes_on) {
        add_gap(line);
    } else {
        steps_add(&lines->writer, &(struct step){STEP_MARK, .line = line->id});
        *polling = (struct polling){
            .since_ns = line->now_ns, .work_before_ns = line->work_ns, .tests = is_test};
    }
    polling->count++;
    polling->inside_ns += end_ns - start_ns;
    polling->name = line->current->key.name;
    polling->site = site;
    polling->only_sleeps = only_sleeps;
    polling->latest_start_ns = start_ns;
    polling->latest_end_ns = end_ns > polling->latest_end_ns ? end_ns : polling->latest_end_ns;
}

/* ---- Phases ---- */

void line_arrive(struct lines *lines, struct line *line, struct phase *phase)
{
    if (phase) {
        phase->id = phase->id ? phase->id : ++lines->phase_count;
        phase->members++;
        phase->work_ns += (double)line->work_ns;
    }
    steps_add(&lines->writer, &(struct step){STEP_ARRIVE, line->id, 0, phase ? phase->id : 0,
                                             line->now_ns, line->work_ns});
    line->work_ns = line->polling.work_before_ns = 0;
}

void line_follow(struct lines *lines, const struct line *line, const struct line *leader)
{
    steps_add(&lines->writer, &(struct step){STEP_FOLLOW, line->id, .point = leader->id});
}

void phase_close(struct lines *lines, struct phase *phase, unsigned balances)
{
    if (phase->members > 1)
        steps_add(&lines->writer, &(struct step){STEP_BALANCE, phase->members, balances, phase->id,
                                                 lines->writer.last_end,
                                                 (int64_t)(phase->work_ns / phase->members)});
    *phase = (struct phase){0};
}
