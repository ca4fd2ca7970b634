#include "launcher/sampler/following.h"

#include "common/clock.h"

struct task_ids {
    struct perf_event_header header;
    uint32_t pid, ppid, tid;
};

struct news {
    struct tracker *tracker;
    struct map parents; /* the processes that have started something */
    id_list ended;      /* threads */
};

static void visit(void *context, const struct perf_record *record)
{
    struct news *news = context;
    const struct task_ids *task = (const struct task_ids *)record->header;
    tracker_visit(news->tracker, record);
    if (record->header->type == PERF_RECORD_FORK)
        map_set(&news->parents, task->ppid, news);
    else if (record->header->type == PERF_RECORD_EXIT)
        *PUSH(news->ended) = (pid_t)task->tid;
}

/* What a new process has mapped or started by now is in no record, and so is looked up. */
static void follow_tree(struct rings *rings, struct tracker *tracker, pid_t root)
{
    id_list tree = procfs_tree(root);
    EACH (pid, tree) {
        id_list threads = procfs_threads(*pid);
        EACH (tid, threads)
            if (rings_add_thread(rings, *tid) && *tid == *pid)
                tracker_find(tracker, (uint32_t)*pid, clock_ns(CLOCK_MONOTONIC_RAW));
        free(threads.items);
    }
    free(tree.items);
}

uint64_t drain_and_follow(struct rings *rings, struct tracker *tracker)
{
    if (!rings_are_per_thread(rings))
        return rings_drain(rings, tracker_visit, tracker);
    struct news news = {.tracker = tracker};
    uint64_t now_ns = rings_drain(rings, visit, &news);
    EACH (tid, news.ended)
        rings_drop_thread(rings, *tid);
    EACH_SLOT (parent, news.parents)
        follow_tree(rings, tracker, (pid_t)parent->key);
    map_clear(&news.parents, NULL);
    free(news.ended.items);
    return now_ns;
}
