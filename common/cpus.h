/* Sets of CPUs, as text such as "0-3,8". */
#ifndef CALLTAP_COMMON_CPUS_H
#define CALLTAP_COMMON_CPUS_H

#include <sched.h>

#define CPU_LIST_SIZE 1024

/* Where the calling thread may run. Empty when that is not known. */
void list_own_cpus(char list[CPU_LIST_SIZE]);

/* Takes NULL. */
cpu_set_t parse_cpus(const char *text);

#endif
