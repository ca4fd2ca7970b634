#include "analysis/efficiency/waits.h"

static void add(struct thread_waits *waits, const struct function *function, int64_t time_ns)
{
    EACH (sum, waits->sums) {
        if (sum->function == function) {
            sum->time_ns = (int64_t)((uint64_t)sum->time_ns + (uint64_t)time_ns);
            return;
        }
    }
    *PUSH(waits->sums) = (struct wait_time){waits->tid, function, time_ns};
}

void waits_take(struct thread_waits *waits, const struct selection *selection,
                const struct stretch *stretch)
{
    const enum openmp_record kind = stretch->openmp;
    const int64_t duration_ns = stretch->end_ns - stretch->start_ns;
    waits->depth += kind == OPENMP_TASK_TAKEN;
    if (waits->depth >= waits->tasks_ns.count)
        VECTOR_REACH(waits->tasks_ns, waits->depth + 1);
    int64_t *tasks_ns = &waits->tasks_ns.items[waits->depth];
    if (kind == OPENMP_TASK && stretch->values[0] && waits->depth > 0) {
        waits->depth--;
        tasks_ns[-1] += tasks_ns[-1] < INT64_MAX / 2 ? duration_ns : 0;
    }
    if (kind != OPENMP_IDLE && kind != OPENMP_JOIN && kind != OPENMP_TASKWAIT &&
        kind != OPENMP_BARRIER)
        return;
    const int64_t inside_ns = *tasks_ns < duration_ns ? *tasks_ns : duration_ns;
    if (kind != OPENMP_IDLE && selection_has_time(selection, stretch->start_ns))
        add(waits, stretch->site->function, (kind == OPENMP_BARRIER ? 0 : duration_ns) - inside_ns);
    *tasks_ns = 0;
}

void waits_end(struct thread_waits *waits, wait_list *all)
{
    EACH (sum, waits->sums)
        if (sum->time_ns != 0)
            *PUSH(*all) = *sum;
    free(waits->sums.items);
    free(waits->tasks_ns.items);
}
