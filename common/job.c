#include "common/job.h"

#include "common/files.h"
#include "common/settings.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define MAX_ANCESTORS 16

/* The nearest ancestor of that name, as the kernel has cut it to 15 letters, or 0. */
static int ancestor_named(const char *name)
{
    int pid = getppid();
    for (int left = MAX_ANCESTORS; left > 0 && pid > 1; left--) {
        char path[32], line[96];
        snprintf(path, sizeof path, "/proc/%d/stat", pid);
        file_read_line(path, line, sizeof line);
        const char *open = strchr(line, '('), *close = strrchr(line, ')');
        if (!open || !close || strlen(close) < sizeof ") S ")
            break;
        if (span_is((struct span){open + 1, (size_t)(close - open - 1)}, name))
            return pid;
        pid = (int)strtol(close + strlen(") S "), NULL, 10);
    }
    return 0;
}

int job_proxy(char *const *environment)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    const char *fd = environment_get(environment, "PMI_FD");
    if (fd && getsockopt((int)strtol(fd, NULL, 10), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0)
        return peer.pid;
    /* With -pmi-port, a rank connects by itself. */
    return environment_get(environment, "MPI_LOCALNRANKS") ? ancestor_named("hydra_pmi_proxy") : 0;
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
static bool hydra_name(int proxy, char name[JOB_NAME_SIZE])
{
    char path[32], words[1024] = "";
    snprintf(path, sizeof path, "/proc/%d/cmdline", proxy);
    int fd = file_open(path, O_RDONLY);
    file_read_at(fd, words, sizeof words - 2, 0);
    file_close(fd);
    const char *port = option_value(words, "--control-port"),
               *group = option_value(words, "--pgid");
    if (port && group)
        snprintf(name, JOB_NAME_SIZE, "hydra %.200s %.20s", port, group);
    return port && group;
}

/*
 * The launchers, by their variables. One may start another, whose ranks then inherit the first's
 * variables too, so those that are mostly the inner one come first.
 */
/* clang-format off */
static const struct launcher {
    char sign[24], not_with[16]; /* it has started a process that has the one, and not the other */
    char name[2][40];            /* the job's name is made of these; the second may be missing */
    char rank[24], size[24], local_size[32], hosts[24];
} launchers[] = {
    /* Open MPI 4's namespace has only 16 bits of its own, so its random key is added. */
    {"OMPI_COMM_WORLD_RANK", "", {"PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"},
     "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", ""},
    /* Hydra: Intel's has these names, and MPICH's and MVAPICH's have none. */
    {"MPI_LOCALNRANKS", "PMI_ID", {"I_MPI_HYDRA_UUID", "HYDRA_BSTRAP_PGID"},
     "PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS", ""},
    {"MPI_LOCALNRANKS", "", {"I_MPI_HYDRA_UUID", "HYDRA_BSTRAP_PGID"},
     "PMI_ID", "", "", ""},
    /* MVAPICH's mpirun_rsh. */
    {"MV2_COMM_WORLD_RANK", "", {"MPIRUN_ID", "MPIRUN_NPROCS"},
     "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_SIZE", ""},
    {"FLUX_TASK_RANK", "", {"FLUX_JOB_ID", "FLUX_JOB_ID_PATH"},
     "FLUX_TASK_RANK", "FLUX_JOB_SIZE", "", "FLUX_JOB_NNODES"},
    /* `srun --pty` starts a shell, and no job. */
    {"SLURM_STEP_NUM_TASKS", "SLURM_PTY_PORT", {"SLURM_STEP_ID", "SLURM_JOB_ID"},
     "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "", "SLURM_STEP_NUM_NODES"},
    /* Cray PALS tells the job's size only with its own PMI. */
    {"PALS_RANKID", "", {"PALS_APID", ""},
     "PALS_RANKID", "PMI_SIZE", "PALS_LOCAL_SIZE", ""},
    {"PMIX_RANK", "", {"PMIX_NAMESPACE", ""},
     "PMIX_RANK", "", "", ""},
};
/* clang-format on */

static const char *variable(char *const *environment, const char *name)
{
    return *name ? environment_get(environment, name) : NULL;
}

static const struct launcher *launcher_of(char *const *environment)
{
    for (size_t i = 0; i < sizeof launchers / sizeof *launchers; i++)
        if (variable(environment, launchers[i].sign) &&
            !variable(environment, launchers[i].not_with))
            return &launchers[i];
    return NULL;
}

bool job_name(char *const *environment, char name[JOB_NAME_SIZE])
{
    char host[HOST_NAME_SIZE];
    const struct launcher *launcher = launcher_of(environment);
    const char *first = launcher ? variable(environment, launcher->name[0]) : NULL;
    const char *second = first ? variable(environment, launcher->name[1]) : NULL;
    int proxy = first ? 0 : job_proxy(environment);
    if (proxy > 0 && hydra_name(proxy, name))
        return true;
    if (!first)
        first = environment_get(environment, "PMIX_NAMESPACE");
    if (first) {
        snprintf(name, JOB_NAME_SIZE, "%s %s", first, second ? second : "");
        return true;
    }
    /* A job on one host is known by the process that serves its ranks. */
    host_name(host);
    snprintf(name, JOB_NAME_SIZE, "proxy %s %d", host, proxy);
    return proxy > 0 && launcher && job_position(environment).on_one_host;
}

static long read_count(char *const *environment, const char *name)
{
    const char *value = variable(environment, name);
    return value ? strtol(value, NULL, 10) : 0;
}

struct job_position job_position(char *const *environment)
{
    const struct launcher *launcher = launcher_of(environment);
    if (!launcher || !variable(environment, launcher->rank))
        return (struct job_position){0, 1, true};
    long size = read_count(environment, launcher->size);
    return (struct job_position){
        read_count(environment, launcher->rank), size,
        read_count(environment, launcher->hosts) == 1 ||
            (size && read_count(environment, launcher->local_size) == size)};
}
