#include "analysis/path/capacity.h"

double process_cpu_ns(const struct process *process)
{
    /* The kernel's count goes on across exec. */
    int64_t main_ns = process->main_thread_cpu_ns,
            before_ns = process->replaced ? process->replaced->main_thread_cpu_ns : 0;
    double cpu_ns =
        main_ns == UNKNOWN || before_ns == UNKNOWN ? 0 : (double)main_ns - (double)before_ns;
    EACH (thread, process->thread_list)
        if ((*thread)->cpu_ns != UNKNOWN && (uint64_t)(*thread)->tid != process->pid)
            cpu_ns += (double)(*thread)->cpu_ns;
    return cpu_ns;
}

/* Sets that begin at different CPUs are taken not to overlap, so this is never too few. */
static double count_cpus(const struct run *run, const char *host)
{
    struct map counts = {0};
    double cpus = 0;
    EACH (item, run->processes) {
        const struct process *process = *item;
        uintptr_t known = (uintptr_t)map_get(&counts, process->first_cpu);
        if (process->cpu_count > known && strcmp(process->host, host) == 0) {
            map_set(&counts, process->first_cpu, (void *)(uintptr_t)process->cpu_count);
            cpus += (double)(process->cpu_count - known);
        }
    }
    map_clear(&counts, NULL);
    return cpus;
}

double graph_cpu_floor_ns(const struct graph *graph, const struct run *run,
                          const struct process *process)
{
    double *code_ns OWNED = allocate((run->processes.count + 1) * sizeof *code_ns);
    double busy_ns = 0, cpus = count_cpus(run, process->host);
    EACH (activity, graph->activities)
        if ((*activity)->key.kind == ACTIVITY_CODE)
            code_ns[(*activity)->key.process->number] += (*activity)->total_ns;
    /* Code includes any time off the CPU that was not recorded. */
    EACH (other, run->processes) {
        double cpu_ns = process_cpu_ns(*other), own_ns = code_ns[(*other)->number];
        if (strcmp((*other)->host, process->host) == 0)
            busy_ns += cpu_ns < own_ns ? cpu_ns : own_ns;
    }
    return cpus > 0 ? busy_ns / cpus : 0;
}
