/* A rank's life, from MPI_Init to MPI_Finalize: where it could run, and how much it did. */
#include "agents/mpi/mpi.h"
#include "common/cpus.h"
#include "common/files.h"

#include <stdlib.h>

bool mpi_is_active;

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
    list_own_cpus(cpus);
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
