/* Which MPI job a process belongs to, as its launcher's variables tell. */
#ifndef CALLTAP_COMMON_JOB_H
#define CALLTAP_COMMON_JOB_H

#include <stdbool.h>
#include <stddef.h>

#define JOB_NAME_SIZE 256

/* Writes a name that the ranks of one job share, and no other job. False outside a job. */
bool job_name(char *const *environment, char name[JOB_NAME_SIZE]);

/* The pid of the hydra proxy that holds the other end of PMI_FD, or 0. */
int job_proxy(char *const *environment);

struct job_position {
    long rank, size;
    bool on_one_host; /* the whole job is */
};

/* Outside a job, that is rank 0 of 1. */
struct job_position job_position(char *const *environment);

#endif
