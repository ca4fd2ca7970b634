#include "launcher/sampler/allowance.h"

#include "common/files.h"
#include "support/memory.h"

#include <sys/resource.h>
#include <unistd.h>

#define HOST_BUFFER_BYTES (256 << 20)
#define FEWEST_SHARES 4 /* of a user's locked memory, for launchers that know of no others */

#define SWITCH_PRICE_NS 250000      /* 4,000 a second */
#define STOPPING_DEBT_NS 1000000000 /* so a burst of 4,000 is recorded whole */
#define LARGEST_DEBT_NS 2000000000  /* a short storm must not hide much of what follows */
#define RESUMING_DEBT_NS 750000000

/* As in `mpirun calltap profile`. */
static uint64_t launchers_on_host(void)
{
    static const char *const names[] = {"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS",
                                        "MV2_COMM_WORLD_LOCAL_SIZE",  "PALS_LOCAL_SIZE",
                                        "LOCAL_WORLD_SIZE",           "SLURM_STEP_TASKS_PER_NODE"};
    const char *tasks = getenv("FLUX_JOB_SIZE"), *nodes = getenv("FLUX_JOB_NNODES");
    uint64_t hosts = tasks && nodes ? strtoull(nodes, NULL, 10) : 0;
    if (hosts > 0 && strtoull(tasks, NULL, 10) > hosts)
        return (strtoull(tasks, NULL, 10) + hosts - 1) / hosts;
    for (size_t i = 0; i < LENGTH(names); i++) {
        const char *value = getenv(names[i]);
        uint64_t count = value ? strtoull(value, NULL, 10) : 0;
        if (count > 0)
            return count;
    }
    return 1;
}

/*
 * The kernel charges buffers to an amount that a user's processes share, and to ulimit -l only once
 * that is used up. So a launcher that took its share and its limit would take another's share.
 */
uint64_t buffer_allowance(void)
{
    char line[32];
    struct rlimit own;
    uint64_t launchers = launchers_on_host(), fair = HOST_BUFFER_BYTES / launchers;
    if (geteuid() == 0 || getrlimit(RLIMIT_MEMLOCK, &own) != 0 || own.rlim_cur >= fair)
        return fair;
    file_read_line("/proc/sys/kernel/perf_event_mlock_kb", line, sizeof line);
    uint64_t shared = (strtoull(line, NULL, 10) << 10) * (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
    uint64_t share = shared / (launchers > FEWEST_SHARES ? launchers : FEWEST_SHARES);
    uint64_t allowed = share > own.rlim_cur ? share : own.rlim_cur;
    return allowed < fair ? allowed : fair;
}

void allowance_spend(struct switch_allowance *allowance, uint64_t switches, uint64_t now_ns)
{
    if (allowance->paid_until_ns < now_ns)
        allowance->paid_until_ns = now_ns;
    allowance->paid_until_ns += switches * SWITCH_PRICE_NS;
    if (allowance->paid_until_ns > now_ns + LARGEST_DEBT_NS)
        allowance->paid_until_ns = now_ns + LARGEST_DEBT_NS;
}

bool allowance_permits(const struct switch_allowance *allowance, bool is_recording, uint64_t now_ns)
{
    return allowance->paid_until_ns <=
           now_ns + (is_recording ? STOPPING_DEBT_NS : RESUMING_DEBT_NS);
}
