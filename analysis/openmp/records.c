#include "analysis/openmp/records.h"

#include "analysis/locks/calls.h"

/* How many values the reader uses. */
static unsigned values_needed(enum openmp_record kind)
{
    return kind == OPENMP_FORK || kind == OPENMP_IDLE || kind == OPENMP_LOOP         ? 3
           : kind <= OPENMP_PARALLEL || kind == OPENMP_TASK || kind == OPENMP_PLACED ? 1
                                                                                     : 0;
}

enum openmp_record openmp_record_of(const struct function *function)
{
#define NAME(kind, is_fact, name, ...) [OPENMP_##kind] = #name,
    static const char *const names[] = {OPENMP_RECORDS(NAME)};
    if (strcmp(function->api, OPENMP_API) != 0)
        return OPENMP_NONE;
    for (enum openmp_record kind = OPENMP_NONE + 1; kind < OPENMP_RECORD_KINDS; kind++)
        if (strcmp(function->name, names[kind]) == 0)
            return function->prototype.count >= values_needed(kind) ? kind : OPENMP_NONE;
    return lock_call_of(function).action == LOCK_BARRIER ? OPENMP_BARRIER : OPENMP_NONE;
}

bool openmp_takes_turns(const struct function *function)
{
    return strcmp(function->api, OPENMP_API) == 0 &&
           (lock_call_of(function).action == LOCK_TAKE || strstr(function->name, "_ordered"));
}

bool process_has_regions(const struct process *process)
{
    EACH (function, process->functions)
        if (*function && openmp_record_of(*function) == OPENMP_FORK)
            return true;
    return false;
}
