#include "common/job.h"

#include "common/files.h"
#include "common/settings.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

int job_proxy(char *const *environment)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    const char *fd = environment_get(environment, "PMI_FD");
    return fd && getsockopt((int)strtol(fd, NULL, 10), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0
               ? peer.pid
               : 0;
}

/* The word after `option` in a command line that ends in two zero bytes, or NULL. */
static const char *option_value(const char *words, const char *option)
{
    for (; *words; words += strlen(words) + 1)
        if (strcmp(words, option) == 0)
            return words + strlen(words) + 1;
    return NULL;
}

/* MPICH's launcher sets no job variable, but every host's proxy is told where to report to it. */
static void hydra_name(int proxy, char name[JOB_NAME_SIZE])
{
    char path[32], words[1024] = "", host[HOST_NAME_SIZE];
    snprintf(path, sizeof path, "/proc/%d/cmdline", proxy);
    int fd = file_open(path, O_RDONLY);
    file_read_at(fd, words, sizeof words - 2, 0);
    file_close(fd);
    const char *port = option_value(words, "--control-port"),
               *group = option_value(words, "--pgid");
    host_name(host);
    if (port && group)
        snprintf(name, JOB_NAME_SIZE, "hydra %.200s %.20s", port, group);
    else
        snprintf(name, JOB_NAME_SIZE, "hydra %s %d", host, proxy);
}

/* Hydra's ranks inherit their proxy's step, and `srun --pty` starts a shell and no job. */
static bool is_slurm_task(char *const *environment)
{
    return environment_get(environment, "SLURM_STEP_NUM_TASKS") &&
           !environment_get(environment, "MPI_LOCALNRANKS") &&
           !environment_get(environment, "SLURM_PTY_PORT");
}

bool job_name(char *const *environment, char name[JOB_NAME_SIZE])
{
    const char *pmix = environment_get(environment, "PMIX_NAMESPACE");
    const char *key = environment_get(environment, "OMPI_MCA_orte_precondition_transports");
    const char *slurm_job = environment_get(environment, "SLURM_JOB_ID");
    const char *slurm_step = environment_get(environment, "SLURM_STEP_ID");
    int proxy = job_proxy(environment);
    /* Open MPI's namespace has only 16 bits of its own, so its random key is added. */
    if (pmix)
        snprintf(name, JOB_NAME_SIZE, "pmix %s %s", pmix, key ? key : "");
    else if (slurm_job && slurm_step && is_slurm_task(environment))
        snprintf(name, JOB_NAME_SIZE, "slurm %s.%s", slurm_job, slurm_step);
    else if (proxy > 0)
        hydra_name(proxy, name);
    else
        return false;
    return true;
}

static bool read_position(char *const *environment, const char *rank, const char *size,
                          struct job_position *position)
{
    rank = environment_get(environment, rank);
    size = environment_get(environment, size);
    if (rank && size)
        *position = (struct job_position){strtol(rank, NULL, 10), strtol(size, NULL, 10), 0};
    return rank && size;
}

static long read_count(char *const *environment, const char *name)
{
    const char *value = environment_get(environment, name);
    return value ? strtol(value, NULL, 10) : 0;
}

struct job_position job_position(char *const *environment)
{
    struct job_position position = {0, 1, 1};
    if (read_position(environment, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", &position))
        position.on_one_host =
            read_count(environment, "OMPI_COMM_WORLD_LOCAL_SIZE") == position.size;
    else if (environment_get(environment, "MPI_LOCALNRANKS") &&
             read_position(environment, "PMI_RANK", "PMI_SIZE", &position))
        position.on_one_host = read_count(environment, "MPI_LOCALNRANKS") == position.size;
    else if (is_slurm_task(environment) &&
             read_position(environment, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", &position))
        position.on_one_host = read_count(environment, "SLURM_STEP_NUM_NODES") == 1;
    return position;
}
