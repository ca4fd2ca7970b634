/* Of the launchers that mpirun or srun has started, one reports. */
#include "common/job.h"
#include "common/clock.h"
#include "common/files.h"
#include "formats/trace/loading.h"
#include "launcher/hosts/hosts.h"
#include "launcher/runs/runs.h"

#include <errno.h>
#include <sys/file.h>
#include <unistd.h>

/* How long the launchers of one job may take to start, when nothing makes them wait for each other.
 */
#define LATECOMERS_NS 2000000000
#define POLL_US 50000

static size_t count_launches(const char *directory)
{
    struct run run = {.directory = directory};
    journals_load(&run);
    size_t count = run.launches.count;
    run_close(&run);
    return count;
}

/* The last launcher out keeps the lock until it exits. */
static bool is_last_out(const char *run, int control_fd)
{
    int turn = lock_directory(run);
    flock(control_fd, LOCK_UN);
    bool last = flock(control_fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
    file_close(turn);
    return last;
}

/* A launcher that comes meanwhile will find itself the last, so this one then gives way. */
static bool waits_in_vain(const char *run, int control_fd, size_t launches)
{
    uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + LATECOMERS_NS;
    flock(control_fd, LOCK_UN);
    while (clock_ns(CLOCK_MONOTONIC) < deadline_ns) {
        usleep(POLL_US);
        if (count_launches(run) > launches)
            return false;
    }
    return is_last_out(run, control_fd);
}

/* Some launchers of the job are not in the run: they are late, untraced, or on another disk. */
static bool speaks_for_part(const struct arguments *arguments, const char *directory,
                            int control_fd, bool on_one_host)
{
    struct run run;
    bool used_mpi = false;
    run_open(&run, directory);
    EACH (process, run.processes)
        used_mpi |= (*process)->rank != UNKNOWN;
    size_t launches = run.launches.count;
    /* With no shared file system each host has a last launcher, and rank 0's host speaks. */
    bool chosen = on_one_host || run.hosts.has_first_rank || run_hosts(directory, &run.pool)[1];
    run_close(&run);
    /* MPI_Init and MPI_Finalize have waited for every rank already. */
    if (!used_mpi && !waits_in_vain(directory, control_fd, launches))
        return false;
    char host[HOST_NAME_SIZE];
    host_name(host);
    if (!chosen && !arguments->values[OPTION_HOSTS] && !getenv("SLURM_JOB_ID"))
        say("%s on %s has only that host's ranks (`calltap report` reads them there; --hosts, or "
            "`calltap fetch --hosts %s`, brings them to rank 0's)",
            directory, host, host);
    return chosen;
}

bool job_leave(const struct arguments *arguments, const char *run, int control_fd)
{
    struct job_position own = job_position(environ);
    if (arguments->values[OPTION_JOIN] || !is_last_out(run, control_fd))
        return false;
    if (own.size > 1 && count_launches(run) < (size_t)own.size &&
        !speaks_for_part(arguments, run, control_fd, own.on_one_host))
        return false;
    hosts_fetch(arguments, run);
    return true;
}
