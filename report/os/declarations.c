#include "report/os/os.h"
#include "support/messages.h"
#include "support/parallel.h"

static const struct column io[] = {
    PROCESS_COLUMNS,
    OF_PROCESS,
    TEXT("path", KEY, "With links resolved; or `pipe:[N]` and the like, as `/proc/PID/fd` has it"),
    INTEGER("tid", OPTIONAL_KEY, "The calling thread"),
    TEXT("function", OPTIONAL_KEY, "As in `calls`"),
    TEXT("site", OPTIONAL_KEY, "Where it was called"),
    OF_STACK,
    INTEGER("reads", MEASURE, "Calls that read from it. For stdio, those that reach the kernel"),
    INTEGER("read_bytes", MEASURE, "What they got"),
    INTEGER("writes", MEASURE, "Calls that wrote to it, likewise"),
    INTEGER("write_bytes", MEASURE, "What they wrote"),
    INTEGER("total_ns", MEASURE,
            "In those, and in opening, syncing and closing it. A copy counts for its target"),
    INTEGER("opens", MEASURE, "Times that it was opened by name"),
    INTEGER("errors", MEASURE, "Calls on it that failed, `EAGAIN` included"),
    {0},
};

#define HEAP_COLUMNS \
    INTEGER("allocations", MEASURE, "Blocks; each `realloc` is one"), \
        INTEGER("bytes", MEASURE, "Their sizes, as asked for"), \
        MERGED("peak_bytes", WHOLE_SUM("peak_bytes"), "The most of them in use at once"), \
        MERGED("leaked_bytes", WHOLE_SUM("leaked_bytes"), \
               "Still in use when the process ended, or now if it runs"), \
        MERGED("leaked_blocks", WHOLE_SUM("leaked_blocks"), "In how many blocks"), \
        MERGED("at_peak_bytes", WHOLE_SUM("at_peak_bytes"), \
               "In use when the process's heap was largest. They add up to that size")

static const struct column memory[] = {
    PROCESS_COLUMNS,
    OF_PROCESS,
    TEXT("site", KEY, "Where it was allocated, outside libc and the C++ and Fortran runtimes"),
    HEAP_COLUMNS,
    {0},
};

static const struct column memory_stacks[] = {
    PROCESS_COLUMNS, OF_PROCESS, TEXT("stack", KEY, "As in `call_stacks`"), HEAP_COLUMNS, {0},
};

static const struct column schedule[] = {
    PROCESS_COLUMNS,
    INTEGER("tid", DETAIL, "The thread"),
    TEXT("name", DETAIL, "As in `threads`"),
    INTEGER("running_ns", MEASURE, "On a CPU. All five are empty when it was killed or still runs"),
    INTEGER("preempted_ns", MEASURE, "Ready to run, and waiting for a CPU"),
    INTEGER("blocked_ns", MEASURE, "The rest of its life: asleep, or waiting for I/O or a lock"),
    INTEGER("switches", MEASURE, "Times that it was given a CPU"),
    INTEGER("migrations", MEASURE, "Times that it was moved to another"),
    {0},
};

static const struct table tables[] = {
    {"io", "process and file, with `--trace os`", io,
     "SELECT *, " STACK_OF_PART " FROM io_parts p JOIN sites USING (process, site_id)" WITH_PROCESS,
     "total_ns DESC", .gaps = GAP_EVENTS | GAP_FACTS},
    {"memory", "process and allocation site, with `--trace os`", memory,
     "SELECT * FROM memory_parts" WITH_PROCESS " WHERE site_id IS NULL",
     "peak_bytes DESC, bytes DESC", .gaps = GAP_EVENTS | GAP_FACTS},
    {"memory_stacks", "process and allocating stack, with `--trace os` and `-g`", memory_stacks,
     "SELECT *, " STACK_OF_PART " FROM memory_parts p" WITH_PROCESS " WHERE site_id IS NOT NULL",
     "peak_bytes DESC, bytes DESC", .gaps = GAP_EVENTS | GAP_FACTS},
    {"schedule", "thread, with `--trace os`", schedule, .gaps = GAP_FACTS},
    {0},
};

static const struct os_part *const parts[] = {&io_part, &memory_part, &schedule_part};

/* One process. */
struct job {
    const struct process *process;
    uint8_t *takers; /* by site: its part's place, plus 1 */
    void *states[LENGTH(parts)];
};

typedef VECTOR(struct job) job_list;

/* NULL for a process that has nothing for any part. */
static uint8_t *find_takers(const struct process *process)
{
    uint8_t *takers = NULL;
    EACH (site, process->sites) {
        for (size_t i = 0; site->function && i < LENGTH(parts); i++) {
            if (strcmp(site->function->api, parts[i]->api) != 0)
                continue;
            takers = takers ? takers : allocate(process->sites.count);
            takers[site - process->sites.items] = (uint8_t)(i + 1);
        }
    }
    return takers;
}

static void walk_process(void *jobs, size_t index)
{
    const struct job *job = &((job_list *)jobs)->items[index];
    struct selection all_time = WHOLE_RUN;
    all_time.categories = CATEGORY_OS;
    struct walk *walk = walk_new(&all_time, BY_END);
    walk_add_process(walk, job->process);
    for (const struct step *step; (step = walk_next(walk));) {
        unsigned taker = job->takers[step->event.site_id];
        if (taker)
            parts[taker - 1]->step(job->states[taker - 1], step);
    }
    walk_free(walk);
}

static void fill(void *state)
{
    struct report *report = state;
    job_list jobs = {0};
    for (size_t i = 0; i < LENGTH(parts); i++)
        database_run(&report->database, "%s", parts[i]->schema);
    if (!(report->translation.selection.categories & CATEGORY_OS))
        return;
    EACH_SELECTED (process, report) {
        struct job job = {*process, .takers = find_takers(*process)};
        for (size_t i = 0; job.takers && i < LENGTH(parts); i++)
            job.states[i] = parts[i]->begin(report, *process);
        if (job.takers)
            *PUSH(jobs) = job;
    }
    progress_step("following files and memory");
    in_parallel(report->translation.jobs, jobs.count, walk_process, &jobs);
    EACH (job, jobs) {
        for (size_t i = 0; i < LENGTH(parts); i++)
            parts[i]->end(job->states[i]);
        free(job->takers);
    }
    free(jobs.items);
}

const struct topic os_topic = {tables, .fill = fill, .finish = add_os_findings};
