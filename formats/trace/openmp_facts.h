/* The records of the OpenMP agent, as writer and reader share them. */
#ifndef CALLTAP_FORMATS_TRACE_OPENMP_FACTS_H
#define CALLTAP_FORMATS_TRACE_OPENMP_FACTS_H

#define OPENMP_API "openmp"

/*
 * RECORD(kind, is a fact, name, fields...). `level` counts the implicit tasks that the thread is
 * in, without the one that the record begins or ends, so a reader that has missed some recovers.
 * `team` is the same in all members, and tells teams apart only while they last.
 *
 * A primary thread records omp_fork, omp_implicit_task, omp_join and omp_parallel, and the others
 * omp_idle and omp_implicit_task. A wait that runs a task is recorded after that task, so the fact
 * task_taken has the part of the wait before it.
 */
#define OPENMP_RECORDS(RECORD) \
    RECORD(FORK, false, omp_fork, uint level, ptr team, uint threads) \
    RECORD(IDLE, false, omp_idle, uint level, ptr team, uint thread) \
    RECORD(IMPLICIT_TASK, false, omp_implicit_task, uint level) \
    RECORD(JOIN, false, omp_join, uint level) \
    RECORD(PARALLEL, false, omp_parallel, uint level) \
    RECORD(LOOP, false, omp_loop, enum omp_sched schedule, size chunk, size iterations) \
    RECORD(BARRIER, false, omp_barrier, void) \
    RECORD(TASK, false, omp_task, uint in_wait) \
    RECORD(TASKWAIT, false, omp_taskwait, void) \
    RECORD(TASK_CREATED, true, task_created, void) \
    RECORD(TASK_TAKEN, true, task_taken, void) \
    RECORD(PLACED, true, placed, text cpus)

enum openmp_record {
    OPENMP_NONE,
#define KIND(kind, ...) OPENMP_##kind,
    OPENMP_RECORDS(KIND)
#undef KIND
        OPENMP_RECORD_KINDS
};

/* The first four are those of omp_sched_t. */
enum openmp_schedule {
    SCHEDULE_UNKNOWN,
    SCHEDULE_STATIC,
    SCHEDULE_DYNAMIC,
    SCHEDULE_GUIDED,
    SCHEDULE_AUTO,
    SCHEDULE_SECTIONS,
    SCHEDULE_AT_RUNTIME = 8, /* beside one of those, for schedule(runtime) */
};

#define OPENMP_SCHEDULE_NAMES \
    { \
        "", "static", "dynamic", "guided", "auto", "sections" \
    }

#endif
