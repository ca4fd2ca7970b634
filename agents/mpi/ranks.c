/* A rank's life, from MPI's first start to its last end: where it could run, and how much it did.
 */
#include "agents/mpi/mpi.h"
#include "common/cpus.h"
#include "common/files.h"

#include <stdlib.h>

#define MAX_SESSIONS 16
#define SESSION_AT 2 /* among the parameters of MPI_Session_init */

bool mpi_is_active;

static bool has_world, has_begun;
static word sessions[MAX_SESSIONS]; /* that are open, or 0 */

static bool is_of_session(const struct mpi_call *call)
{
    return span_matches_any(call->at->name, "MPI_Session_*");
}

static bool replace_session(word old, word new)
{
    for (word *session = sessions; session < sessions + MAX_SESSIONS; session++)
        if (__atomic_compare_exchange_n(session, &(word){old}, new, false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_RELAXED))
            return true;
    return false;
}

static word any_session(void)
{
    word found = 0;
    for (word *session = sessions; session < sessions + MAX_SESSIONS && !found; session++)
        found = __atomic_load_n(session, __ATOMIC_ACQUIRE);
    return found;
}

bool rank_is_open(void)
{
    return has_world || any_session();
}

bool rank_world_group(word *group)
{
    word session = any_session();
    return has_world ? !OWN(Comm_group, mpi_abi.world, (word)group)
                     : session && !OWN(Group_from_session_pset, session, (word) "mpi://WORLD",
                                       (word)group);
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
    if (!is_of_session(call))
        has_world = true;
    else if (!replace_session(0, mpi_handle_at(call->arguments[SESSION_AT], 0)))
        NOTE_ONCE("it had over 16 MPI sessions at once; its rank may seem to end early");
    mpi_is_active = true;
    if (__atomic_exchange_n(&has_begun, true, __ATOMIC_RELAXED))
        return;
    world_start();
    list_own_cpus(cpus);
    if (!*cpus)
        calltap_note("its CPUs could not be listed: there may be over 1,024");
    rank_times(&cpu_ns, &preempted_ns);
    RECORD_FACT(FACT_BEGAN, call, cpu_ns, preempted_ns, calltap_text(*cpus ? cpus : NULL));
}

void rank_before_finish(const struct mpi_call *call)
{
    if (!is_of_session(call))
        has_world = false;
    else if (call->arguments[0])
        replace_session(mpi_handle_at(call->arguments[0], 0), 0);
}

void rank_finish(const struct mpi_call *call, uint64_t cpu_ns, uint64_t preempted_ns)
{
    facts_catch_up(call);
    RECORD_FACT(FACT_FINISHED, call, cpu_ns, preempted_ns);
}
