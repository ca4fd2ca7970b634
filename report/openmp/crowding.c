/* Teams that have more threads than CPUs. Their finding says more than the general one. */
#include "report/openmp/openmp.h"

#include "report/path/path.h"

#define NOTABLE_CPU_WAIT 0.05 /* of the path */

enum { PROCESS, SHARERS, THREADS, CPUS };

/* The most CPUs that any process of the host began with. */
static int64_t cpus_of_host(const struct run *run, const char *host)
{
    int64_t most = 0;
    EACH (process, run->processes)
        if ((*process)->cpu_count > most && strcmp((*process)->host, host) == 0)
            most = (*process)->cpu_count;
    return most;
}

static char *advice_for(const struct report *report, sqlite3_stmt *row)
{
    const struct process *process = report->run.processes.items[row_integer(row, PROCESS) - 1];
    const long long sharers = row_integer(row, SHARERS), cpus = row_integer(row, CPUS);
    const long long threads = row_integer(row, THREADS) / sharers;
    const long long fitting = cpus > sharers ? cpus / sharers : 1;
    if (process->cpu_count > cpus)
        return format("it began with %u CPUs, so check OMP_PLACES and OMP_PROC_BIND",
                      process->cpu_count);
    if (process->rank != UNKNOWN && sharers == 1 &&
        (cpus <= 2 || cpus_of_host(&report->run, process->host) > cpus))
        return format(
            "mpirun binds each rank to one core by default; give it `--map-by slot:PE=%lld` "
            "or `--bind-to none`, or give srun `--cpus-per-task=%lld`",
            threads, threads);
    return format("let it use more CPUs; OMP_NUM_THREADS=%lld saves only the cost of switching and "
                  "spinning",
                  fitting);
}

/* The ranks of a job that have the same CPUs share them. */
void find_crowded_teams(const struct path_model *model)
{
    struct report *report = model->report;
    if (model->cpu_wait_ns < NOTABLE_CPU_WAIT * (double)model->wall_ns)
        return;
    EACH_ROW (row, &report->database,
              "SELECT min(process), count(*), sum(threads), cpus FROM time_processes"
              " JOIN (SELECT process, host, job FROM processes) USING (process) WHERE cpus NOT NULL"
              " AND threads > 1 GROUP BY host, coalesce(job, -process), first_cpu, cpus"
              " HAVING sum(threads) > cpus AND max(process IN (SELECT process FROM path WHERE"
              "  kind = 'cpu_wait' AND path_ns * 20 > %f))"
              " ORDER BY sum(threads) * 1.0 / cpus DESC, 1 LIMIT 1",
              model->cpu_wait_ns) {
        const long long sharers = row_integer(row, SHARERS), cpus = row_integer(row, CPUS);
        const int64_t rank = report->run.processes.items[row_integer(row, PROCESS) - 1]->rank;
        char *whose OWNED = sharers > 1       ? format(" of %lld ranks", sharers)
                            : rank != UNKNOWN ? format(" of rank %lld", (long long)rank)
                                              : format("%s", "");
        char *subject OWNED = format(cpus == 1 ? "%lld OpenMP threads%s are bound to one CPU"
                                               : "%lld OpenMP threads%s share %lld CPUs",
                                     (long long)row_integer(row, THREADS), whose, cpus);
        char *advice OWNED = advice_for(report, row);
        char *message OWNED = format("the critical path waits for a CPU for %.0f%% of its time; %s",
                                     100 * model->cpu_wait_ns / (double)model->wall_ns, advice);
        database_run(&report->database, "DELETE FROM findings WHERE rule = 'oversubscribed'");
        finding_add(report, &(struct finding){row_integer(row, PROCESS), "oversubscribed", subject,
                                              (int64_t)model->cpu_wait_ns, message,
                                              .evidence = "parallel_regions"});
    }
}
