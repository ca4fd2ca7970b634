#include "common/job.h"

#include "common/files.h"
#include "common/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

/* MPICH's launcher sets no job variable, but one proxy holds the other end of every PMI_FD. */
static int hydra_proxy(char *const *environment)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    const char *fd = environment_get(environment, "PMI_FD");
    return fd && getsockopt((int)strtol(fd, NULL, 10), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0
               ? peer.pid
               : 0;
}

bool job_name(char *const *environment, char name[JOB_NAME_SIZE])
{
    const char *pmix = environment_get(environment, "PMIX_NAMESPACE");
    const char *key = environment_get(environment, "OMPI_MCA_orte_precondition_transports");
    const char *slurm_job = environment_get(environment, "SLURM_JOB_ID");
    const char *slurm_step = environment_get(environment, "SLURM_STEP_ID");
    char host[HOST_NAME_SIZE];
    int proxy = hydra_proxy(environment);
    host_name(host);
    /* Open MPI's namespace has only 16 bits of its own, so its random key is added. */
    if (pmix)
        snprintf(name, JOB_NAME_SIZE, "pmix %s %s", pmix, key ? key : "");
    else if (slurm_job && slurm_step && environment_get(environment, "SLURM_STEP_NUM_TASKS") &&
             !environment_get(environment, "HYDI_CONTROL_FD"))
        snprintf(name, JOB_NAME_SIZE, "slurm %s.%s", slurm_job, slurm_step);
    else if (proxy > 0)
        snprintf(name, JOB_NAME_SIZE, "hydra %s %d", host, proxy);
    else
        return false;
    return true;
}
