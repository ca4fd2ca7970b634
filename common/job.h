/* Which MPI job a process belongs to, as its launcher's variables tell. */
#ifndef CALLTAP_COMMON_JOB_H
#define CALLTAP_COMMON_JOB_H

#include <stdbool.h>
#include <stddef.h>

#define JOB_NAME_SIZE 256

/* Writes a name that the ranks of one job share, and no other job. False outside a job. */
bool job_name(char *const *environment, char name[JOB_NAME_SIZE]);

#endif
