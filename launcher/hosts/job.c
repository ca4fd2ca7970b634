/* Of the launchers that mpirun or srun has started, one reports. */
#include "common/clock.h"
#include "common/files.h"
#include "formats/trace/flush.h"
#include "formats/trace/loading.h"
#include "launcher/hosts/hosts.h"
#include "launcher/runs/roster.h"

#include <unistd.h>

#define POLL_US 50000

/* What the last launcher out finds in the journals. */
struct attendance {
    size_t launches;
    bool has_successor; /* one has come since, and will find itself the last */
};

static struct attendance take_attendance(const char *directory, uint64_t left_ns)
{
    char host[HOST_NAME_SIZE];
    struct run run = {.directory = directory};
    host_name(host);
    journals_load(&run);
    struct attendance attendance = {run.launches.count, false};
    EACH (launch, run.launches)
        attendance.has_successor |=
            strcmp(launch->host, host) == 0 && launch->start.realtime_ns > left_ns;
    run_close(&run);
    return attendance;
}

/* Leaves the roster, and says whether this launcher is the last out. */
static bool is_last_out(const char *run, size_t *launches)
{
    if (!roster_leave_host(run))
        return false;
    uint64_t left_ns = clock_ns(CLOCK_REALTIME);
    run_flush(run);
    if (!roster_close(run))
        return false;
    struct attendance attendance = take_attendance(run, left_ns);
    *launches = attendance.launches;
    return !attendance.has_successor;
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
            return true;
        /* MPI_Init and MPI_Finalize have waited for every rank already. */
        if (launches == before || has_used_mpi(run))
            return speaks_for_part(arguments, run, &hold->member);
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
