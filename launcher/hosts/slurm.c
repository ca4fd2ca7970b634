#include "launcher/hosts/slurm.h"

#include "common/job.h"

#include <stdio.h>
#include <unistd.h>

static bool has_used_srun(const struct run *run)
{
    bool used = getenv("SLURM_STEP_NUM_TASKS") && job_place(environ).size > 1;
    EACH (process, run->processes)
        used |= span_is(span_of((*process)->program), "srun");
    return used;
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
