/* What each function of the OpenMP agent means. */
#ifndef CALLTAP_ANALYSIS_OPENMP_RECORDS_H
#define CALLTAP_ANALYSIS_OPENMP_RECORDS_H

#include "formats/trace/openmp_facts.h"
#include "formats/trace/run.h"

/* Where the values of omp_fork and omp_idle are, and those of omp_loop. */
enum { OPENMP_LEVEL, OPENMP_TEAM, OPENMP_THREADS };
enum { OPENMP_SCHEDULE, OPENMP_CHUNK, OPENMP_ITERATIONS };

/* A damaged trace may claim any numbers. */
#define MAX_TEAM_SIZE 8192
#define MAX_TEAM_LEVEL 64

/* The runtimes' own barrier functions are OPENMP_BARRIER too. */
enum openmp_record openmp_record_of(const struct function *function);

/* Whether it may wait for a critical section, a lock of OpenMP's, or its turn in `ordered`. */
bool openmp_takes_turns(const struct function *function);

bool process_has_regions(const struct process *process);

#endif
