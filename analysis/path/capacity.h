/* How much CPU time a run used, and how much more it could have had. */
#ifndef CALLTAP_ANALYSIS_PATH_CAPACITY_H
#define CALLTAP_ANALYSIS_PATH_CAPACITY_H

#include "analysis/path/path.h"

/* Of the threads whose time is known. */
double process_cpu_ns(const struct process *process);

/*
 * The shortest that the window could be if the code of the process's host kept all the CPUs busy
 * that the run had there. 0 where those are not known.
 */
double graph_cpu_floor_ns(const struct graph *graph, const struct run *run,
                          const struct process *process);

#endif
