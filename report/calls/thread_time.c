/*
 * `thread_time`: how long each thread spent in each function, within its process's window. The
 * summary reads this, so that its own time does not grow with the run's length.
 */
#include "analysis/locks/calls.h"
#include "analysis/records/window.h"
#include "formats/trace/wait_facts.h"
#include "report/calls/apis.h"
#include "report/database/building.h"
#include "support/dictionary.h"

#define IDLE_FUNCTIONS "*cond_*wait,cnd_*wait,sem_*wait,pthread_*join*,thrd_join,omp_idle"
#define TEAM_WAITS "omp_join,omp_taskwait"
#define LOCK_WAIT_NS 2000 /* a lock call that took longer is taken to have waited */

/* The time of `locks` is that of real waits, which the topics of threads and of efficiency add. */
static const char sums_of_calls[] =
    "CREATE TABLE thread_time AS SELECT process, tid, activity, function, sum(count) AS count,"
    " sum(iif(activity = 'locks', 0, total_ns - inner_ns)) AS time_ns"
    " FROM call_parts JOIN sites USING (process, site_id) GROUP BY 1, 2, 3, 4;";

static const struct fact_kind blocked_kinds[] = {[1] = {WAIT_API, "blocked", {"function"}}, {0}};

struct blocked_key {
    const struct process *process;
    int64_t tid;
    const struct blob *function;
};

struct thread_times {
    struct report *report;
    struct window *windows;    /* by the process's number */
    struct dictionary blocked; /* from a blocked_key to its time, an int64_t */
    sqlite3_stmt *rows;
};

const char *activity_of(const struct function *function)
{
    enum api_time time = api_named(function->api)->time;
    if (time != TIME_BY_FUNCTION)
        return time == TIME_IN_API ? function->api : NULL;
    struct lock_call lock = lock_call_of(function);
    if ((lock.action == LOCK_TAKE && !lock.tries) || lock.action == LOCK_BARRIER ||
        span_matches_any(span_of(function->name), TEAM_WAITS))
        return "locks";
    return span_matches_any(span_of(function->name), IDLE_FUNCTIONS) &&
                   !strstr(function->name, "try")
               ? "idle"
               : NULL;
}

struct thread_times *thread_times_begin(struct report *report)
{
    struct thread_times *times = allocate(sizeof *times);
    times->report = report;
    times->windows = allocate((report->run.processes.count + 1) * sizeof *times->windows);
    EACH_SELECTED (process, report)
        times->windows[(*process)->number] =
            process_window(&report->run, &report->translation.selection, *process);
    return times;
}

static void take_blocked(void *state, const struct fact *fact)
{
    struct thread_times *times = state;
    const struct event *event = fact->event;
    const struct blocked_key key = {fact->process, fact->tid,
                                    process_blob(fact->process, fact_field(fact, 0))};
    if (event->flags & RECORD_INNER)
        return;
    int64_t *sum = dictionary_value(&times->blocked, KEY_OF(key), sizeof *sum);
    *sum += window_overlap(times->windows[fact->process->number], event->start_ns,
                           event->start_ns + event->duration_ns);
}

const struct listener thread_times_listener = {blocked_kinds, take_blocked};

static void add_row(struct thread_times *times, const struct process *process, int64_t tid,
                    const char *activity, const char *function, int64_t count, int64_t time_ns)
{
    INSERT(&times->report->database, times->rows, integer_cell(process->number), integer_cell(tid),
           text_cell(activity), text_cell(function), integer_cell(count), integer_cell(time_ns));
}

/* A thread that is still in a call, or was when its process ended, has spent that time in it. */
static void add_open_calls(struct thread_times *times, const struct process *process)
{
    uint32_t categories = times->report->translation.selection.categories;
    const struct pending_call *counted = NULL;
    EACH (call, process->pending) {
        const struct function *function = call->site->function;
        if (!activity_of(function) || !(function->category & categories) ||
            (counted && counted->thread == call->thread))
            continue;
        counted = call;
        add_row(times, process, process_tid(process, call->thread), activity_of(function),
                function->name, 1,
                window_overlap(times->windows[process->number],
                               timebase_ns(&process->timebase, call->start), INT64_MAX));
    }
}

/* The sums have a call whole or not at all, by its start. This row makes up the difference. */
static void correct_for_cut_call(void *state, const struct cut_call *call)
{
    const struct function *function = call->event->site->function;
    const char *activity = activity_of(function);
    if (activity && !(call->event->flags & RECORD_INNER) &&
        (strcmp(activity, "locks") != 0 || call->total_ns > LOCK_WAIT_NS))
        add_row(state, call->process, call->tid, activity, function->name, !call->selected,
                call->inside_ns - (call->selected ? call->total_ns : 0));
}

/* With --trace os, a read that blocked is a traced call too, and counts as that. */
static void add_blocked(struct thread_times *times)
{
    EACH (sum, times->blocked) {
        struct blocked_key key;
        memcpy(&key, sum->key.data, sizeof key);
        add_row(times, key.process, key.tid, WAIT_API, key.function ? key.function->text : NULL, 0,
                *(int64_t *)sum->value);
    }
    database_run(&times->report->database,
                 "DELETE FROM thread_time WHERE activity = %Q AND (process, function) IN"
                 " (SELECT process, function FROM thread_time WHERE activity != %Q)",
                 WAIT_API, WAIT_API);
}

static void add_windows(struct thread_times *times)
{
    struct report *report = times->report;
    struct window recorded;
    const char *host = report->run.processes.count ? report->run.processes.items[0]->host : "";
    if (report->run.was_paused && run_recorded_window(&report->run, host, &recorded))
        database_run(&report->database,
                     "INSERT INTO meta VALUES ('recorded_from_ns', max(%lld, 0)),"
                     " ('recorded_until_ns', min(%lld, %lld))",
                     (long long)recorded.from_ns, (long long)recorded.until_ns,
                     (long long)report->run.end_ns);
    sqlite3_stmt *rows = database_inserter(&report->database, "process_time");
    EACH_SELECTED (row, report) {
        const struct process *process = *row;
        const struct window window = times->windows[process->number];
        INSERT(&report->database, rows, integer_cell(process->number),
               integer_cell(window_overlap(window, INT64_MIN, INT64_MAX)),
               real_cell(process->call_cost * process->timebase.scale),
               integer_cell(timebase_duration(&process->timebase, (int64_t)process->overhead)));
    }
    sqlite3_finalize(rows);
}

void thread_times_fill(struct thread_times *times)
{
    struct report *report = times->report;
    database_run(&report->database,
                 "CREATE TABLE process_time (process INTEGER PRIMARY KEY, wall_ns INTEGER,"
                 " call_cost_ns REAL, overhead_ns INTEGER); %s",
                 sums_of_calls);
    add_windows(times);
    times->rows = database_inserter(&report->database, "thread_time");
    EACH_SELECTED (process, report) {
        add_open_calls(times, *process);
        cut_calls_visit(&report->translation.selection, *process,
                        times->windows[(*process)->number], correct_for_cut_call, times);
    }
    add_blocked(times);
    sqlite3_finalize(times->rows);
    dictionary_clear(&times->blocked, free);
    free(times->windows);
    free(times);
}
