/* Which MPI job a process belongs to, as its launcher's variables tell. */
#ifndef CALLTAP_COMMON_JOB_H
#define CALLTAP_COMMON_JOB_H

#include <stdbool.h>
#include <stddef.h>

#define JOB_NAME_SIZE 256

/* Writes a name that the ranks of one job share, and no other job. False where none is known. */
bool job_name(char *const *environment, char name[JOB_NAME_SIZE]);

/* The pid of the launcher's process that serves this host's ranks, such as Hydra's proxy, or 0. */
int job_proxy(char *const *environment);

struct job_position {
    long rank, size;  /* a size of 0 is not known */
    bool on_one_host; /* the whole job is */
};

/* Outside a job, that is rank 0 of 1. */
struct job_position job_position(char *const *environment);

#endif
