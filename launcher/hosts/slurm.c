#include "launcher/hosts/slurm.h"

#include "common/job.h"

#include <stdio.h>
#include <unistd.h>

static const struct process *first_srun(const struct run *run)
{
    EACH (process, run->processes)
        if (span_is(span_of((*process)->program), "srun"))
            return *process;
    return NULL;
}

static bool has_used_srun(const struct run *run)
{
    return first_srun(run) || (getenv("SLURM_STEP_NUM_TASKS") && job_position(environ).size > 1);
}

/* A task is on another host than srun, or has a parent that is not in the run: Slurm's daemon. */
static bool has_task(const struct run *run, const struct process *srun)
{
    struct map pids = {0};
    bool found = false;
    EACH (process, run->processes)
        map_set(&pids, (*process)->pid, *process);
    EACH (row, run->processes) {
        const struct process *process = *row;
        found |= strcmp(process->host, srun->host) != 0 ||
                 (process->birth.realtime_ns > srun->birth.realtime_ns && !process->replaced &&
                  !map_get(&pids, (uint64_t)process->ppid));
    }
    map_clear(&pids, NULL);
    return found;
}

bool slurm_tasks_are_missing(const struct run *run)
{
    const struct process *srun = first_srun(run);
    return srun && !has_task(run, srun);
}

name_list slurm_other_nodes(struct run *run)
{
    name_list nodes = {0};
    const char *own = getenv("SLURMD_NODENAME");
    char line[256];
    if (!getenv("SLURM_JOB_ID") || !getenv("SLURM_JOB_NODELIST") || !has_used_srun(run))
        return nodes;
    /* NOLINTNEXTLINE(cert-env33-c): the command is fixed, and reads the list from the variable */
    FILE *names = popen("scontrol show hostnames 2>/dev/null", "re");
    while (names && fgets(line, sizeof line, names)) {
        line[strcspn(line, "\n")] = '\0';
        if (*line && !span_is(span_of(own), line))
            *PUSH(nodes) = pool_adopt(&run->pool, format("%s", line));
    }
    if (names)
        pclose(names);
    return nodes;
}

name_list slurm_transport(const char *node, struct pool *pool)
{
    const char *words[] = {"srun",      "--quiet",    "--overlap", "--mpi=none", "--cpu-bind=none",
                           "--nodes=1", "--ntasks=1", "--chdir=/", "--nodelist", node,
                           "/bin/sh",   "-c"};
    const char **kept = pool_adopt(pool, allocate(sizeof words));
    return (name_list){memcpy(kept, words, sizeof words), LENGTH(words), LENGTH(words)};
}
