/* Reaching the nodes of a Slurm allocation, to which users often cannot ssh. */
#ifndef CALLTAP_HOSTS_SLURM_H
#define CALLTAP_HOSTS_SLURM_H

#include "formats/trace/run.h"
#include "launcher/runs/runs.h"

/* The nodes of this process's allocation, if the run has used srun. The caller frees the items. */
name_list slurm_other_nodes(struct run *run);

/* Whether the run has an srun, and nothing that it started. */
bool slurm_tasks_are_missing(const struct run *run);

/* The words that run one more word as a shell command on the node. */
name_list slurm_transport(const char *node, struct pool *pool);

#endif
