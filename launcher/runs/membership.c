#include "launcher/runs/membership.h"

#include "common/clock.h"
#include "common/files.h"
#include "common/hash.h"
#include "formats/trace/deletion.h"
#include "formats/trace/loading.h"
#include "launcher/runs/roster.h"

#include <unistd.h>

/* For how long a run that lacks some ranks of an unknown launcher's job still takes them. */
#define INCOMPLETE_NS 60000000000

/* Variables that number the processes of a job, and those that number something else. */
#define RANK_NAMES "*RANK,*RANKID,*RANK_ID,*PROCID,*PROC_ID,*_PE,MP_CHILD"
#define OTHER_NAMES "*LOCAL*,*NODE*,*GROUP*,*ROLE*,*CROSS*,*SMP*,SLURM_*,CALLTAP_*"

/* What the ranks of one job may have in common. */
static const char *const shared_variables[] = {
    "SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "JOB_ID", "PMI_JOBID", "MASTER_ADDR", "MASTER_PORT"};

/* -1 unless it is a whole number. */
static long number_of(const char *text)
{
    char *end;
    long number = text ? strtol(text, &end, 10) : -1;
    return number >= 0 && end != text && !*end ? number : -1;
}

/* FOO_RANK goes with FOO_SIZE, and RANK with WORLD_SIZE. 0 where it is not known. */
static long size_beside(struct span rank)
{
    static const char *const endings[] = {"SIZE", "WORLD_SIZE", "NRANKS", "NPROCS"};
    const char *last = memrchr(rank.data, '_', rank.size);
    int stem = last ? (int)(last + 1 - rank.data) : 0;
    for (size_t i = 0; i < LENGTH(endings); i++) {
        char *name OWNED = format("%.*s%s", stem, rank.data, endings[i]);
        if (number_of(getenv(name)) > 0)
            return number_of(getenv(name));
    }
    return 0;
}

/* Of several variables, the same one is taken on each host, in whatever order they come. */
static struct membership guess(void)
{
    const char *chosen = NULL;
    for (char **variable = environ; *variable; variable++) {
        struct span name = {*variable, strcspn(*variable, "=")};
        if (name.data[name.size] && number_of(name.data + name.size + 1) >= 0 &&
            span_matches_any(name, RANK_NAMES) && !span_matches_any(name, OTHER_NAMES) &&
            (!chosen || strcmp(*variable, chosen) < 0))
            chosen = *variable;
    }
    struct span name = {chosen, chosen ? strcspn(chosen, "=") : 0};
    long size = chosen ? size_beside(name) : 1;
    if (size == 1)
        return (struct membership){.position = {0, 1, true}};
    uint64_t job = hash_bytes(name.data, name.size) + (uint64_t)size;
    for (size_t i = 0; i < LENGTH(shared_variables); i++)
        job = job * 31 + (getenv(shared_variables[i]) ? hash_text(getenv(shared_variables[i])) : 0);
    return (struct membership){job | 1, {number_of(chosen + name.size + 1), size, false}, true};
}

struct membership membership_find(void)
{
    char name[JOB_NAME_SIZE];
    return job_name(environ, name)
               ? (struct membership){hash_text(name) | 1, job_position(environ), false}
               : guess();
}

size_t run_count_launches(const char *run)
{
    struct run journals = {.directory = run};
    journals_load(&journals);
    size_t count = journals.launches.count;
    run_close(&journals);
    return count;
}

/* Hydra reuses the names of jobs. A run that began before this job's proxy is an earlier job's. */
static bool began_before_job(const char *directory)
{
    struct run run = {.directory = directory};
    int proxy = job_proxy(environ);
    uint64_t started_ns = proxy > 0 ? pid_started_ns((uint64_t)proxy) : 0;
    bool before = false;
    if (started_ns)
        journal_load_own(&run);
    EACH (launch, run.launches)
        before |= launch->start.realtime_ns < started_ns;
    run_close(&run);
    return before;
}

/* Its launchers are still there, or not all have come yet. */
static bool is_open(const char *run, const struct control *control, long size)
{
    char *path OWNED = format("%s/" CONTROL_FILE, run);
    int64_t now_ns = (int64_t)clock_ns(CLOCK_REALTIME);
    return file_lock_state(path) == FILE_LOCKED ||
           (now_ns - (int64_t)control->watched_ns < WATCH_LAPSE_NS && roster_exists(run)) ||
           (now_ns - (int64_t)control->created_ns < INCOMPLETE_NS &&
            run_count_launches(run) < (size_t)size);
}

bool membership_has_run(const struct membership *own, const char *run,
                        const struct control *control)
{
    return own->job && control->job == own->job && !run_was_deleted(run) &&
           (own->is_guessed ? is_open(run, control, own->position.size) : !began_before_job(run));
}
