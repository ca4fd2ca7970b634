/* Of the launchers that mpirun or srun has started, one reports. */
#include "common/clock.h"
#include "common/files.h"
#include "formats/trace/flush.h"
#include "formats/trace/loading.h"
#include "launcher/hosts/hosts.h"
#include "launcher/runs/roster.h"

#include <unistd.h>

#define POLL_US 50000

/* Leaves the roster, and says whether this launcher is the last out of those that it counts. */
static bool is_last_out(const char *run, size_t *launches)
{
    if (!roster_leave_host(run))
        return false;
    run_flush(run);
    if (!roster_close(run))
        return false;
    *launches = run_count_launches(run);
    /* One that has come since, and is still there, will find itself the last. */
    return !roster_exists(run);
}

/* Back on the roster, until another comes. */
static void await_latecomer(const char *run, struct control *control, size_t launches)
{
    uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + LATECOMERS_NS;
    roster_enter(run);
    while (clock_ns(CLOCK_MONOTONIC) < deadline_ns && run_count_launches(run) == launches) {
        control->watched_ns = clock_ns(CLOCK_REALTIME);
        usleep(POLL_US);
    }
}

static bool has_used_mpi(const char *directory)
{
    struct run run;
    bool used = false;
    run_open(&run, directory);
    EACH (process, run.processes)
        used |= (*process)->rank != UNKNOWN;
    run_close(&run);
    return used;
}

/* With no shared file system each host has a last launcher, and rank 0's host speaks. */
static bool speaks_for_part(const struct arguments *arguments, const char *directory,
                            const struct membership *own)
{
    char host[HOST_NAME_SIZE];
    struct run run = {.directory = directory};
    journals_load(&run);
    bool chosen = own->position.on_one_host || own->is_guessed || run.hosts.has_first_rank ||
                  run_hosts(directory, &run.pool)[1];
    run_close(&run);
    host_name(host);
    if (!chosen && !arguments->values[OPTION_HOSTS] && !getenv("SLURM_JOB_ID"))
        say("%s on %s has only that host's ranks (`calltap report` reads them there; --hosts, or "
            "`calltap fetch --hosts %s`, brings them to rank 0's)",
            directory, host, host);
    return chosen;
}

/* Launchers that are not in the run are late, untraced, or on another disk. */
static bool reports_for_job(const struct arguments *arguments, const char *run,
                            const struct run_hold *hold)
{
    long size = hold->member.position.size;
    size_t launches, before = 0;
    while (is_last_out(run, &launches)) {
        if (size && launches >= (size_t)size)
            return roster_take_report(run);
        /* MPI_Init and MPI_Finalize have waited for every rank already. */
        if (launches == before || has_used_mpi(run))
            return roster_take_report(run) && speaks_for_part(arguments, run, &hold->member);
        await_latecomer(run, hold->control, before = launches);
    }
    return false;
}

bool job_leave(const struct arguments *arguments, const char *run, const struct run_hold *hold)
{
    /* With no roster, as on a full disk or after the run was removed, rank 0 has to do. */
    bool listed = hold->is_on_roster && roster_exists(run);
    if (!listed)
        run_flush(run);
    if (arguments->values[OPTION_JOIN] ||
        !(listed ? reports_for_job(arguments, run, hold) : hold->member.position.rank == 0))
        return false;
    hosts_fetch(arguments, run);
    return true;
}
