/* A rank's life, from MPI_Init to MPI_Finalize: where it could run, and how much it did. */
#include "agents/mpi/mpi.h"
#include "common/files.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#define CPU_LIST_SIZE 1024

bool mpi_is_active;

/* Such as "0-3,8". Empty when it is not known. */
static void list_cpus(char list[CPU_LIST_SIZE])
{
    cpu_set_t cpus;
    size_t size = 0;
    *list = '\0';
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0)
        return;
    for (int first = 0, last = 0; first < CPU_SETSIZE && size < CPU_LIST_SIZE; first = ++last) {
        if (!CPU_ISSET(first, &cpus))
            continue;
        while (last + 1 < CPU_SETSIZE && CPU_ISSET(last + 1, &cpus))
            last++;
        size += (size_t)snprintf(list + size, CPU_LIST_SIZE - size,
                                 first == last ? "%s%d" : "%s%d-%d", size ? "," : "", first, last);
    }
    if (size >= CPU_LIST_SIZE)
        *list = '\0';
}

void rank_times(uint64_t *cpu_ns, uint64_t *preempted_ns)
{
    char line[96];
    struct own_work work = own_work_begin(false);
    file_read_line("/proc/thread-self/schedstat", line, sizeof line);
    const char *second = strchr(line, ' ');
    *cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    *preempted_ns = second ? strtoull(second, NULL, 10) + 1 : 0;
    own_work_end(work);
}

void rank_begin(const struct mpi_call *call)
{
    char cpus[CPU_LIST_SIZE];
    uint64_t cpu_ns, preempted_ns;
    mpi_is_active = true;
    world_start();
    list_cpus(cpus);
    if (!*cpus)
        calltap_note("its CPUs could not be listed: there may be over 1,024");
    rank_times(&cpu_ns, &preempted_ns);
    RECORD_FACT(FACT_BEGAN, call, cpu_ns, preempted_ns, calltap_text(*cpus ? cpus : NULL));
}

void rank_finish(const struct mpi_call *call, uint64_t cpu_ns, uint64_t preempted_ns)
{
    facts_catch_up(call);
    RECORD_FACT(FACT_FINISHED, call, cpu_ns, preempted_ns);
}
