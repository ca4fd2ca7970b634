/* What the files behind tracks_visit share, and how a topic adds to the tracks. */
#ifndef CALLTAP_REPORT_TRACKS_VISITING_H
#define CALLTAP_REPORT_TRACKS_VISITING_H

#include "analysis/records/cursor.h"
#include "report/database/topic.h"
#include "report/tracks/tracks.h"

struct endpoint_sorter;

/*
 * Each is optional, and runs only for a visitor that needs it. The first two are queries. The
 * others call back.
 */
struct topic_tracks {
    /*
     * Device commands: process, api, name, enqueued_by, tid, queue, bytes, device, site, kernel,
     * global_size, local_size, direction, queued_ns, submit_ns, start_ns, duration_ns.
     */
    const char *commands;
    /* Counters: process, group, name, start_ns, end_ns, value. Tracks go by group, then name. */
    const char *values;

    void (*endpoints)(struct report *report, struct endpoint_sorter *sorter);

    /* What a thread began and never ended, beside the process's pending calls. */
    void (*unfinished)(struct report *report, const struct process *process, uint32_t thread,
                       void (*add)(void *context, const struct event *event), void *context);
};

struct visit {
    struct report *report;
    const struct track_visitor *visitor;
    struct scan scan;
    uint32_t tracks;
    uint64_t chunks, chunks_done;
};

static inline bool visit_stopped(const struct visit *visit)
{
    return visit->visitor->stop && *visit->visitor->stop;
}

#define VISIT(visit, step, ...) \
    ((visit)->visitor->step ? (visit)->visitor->step((visit)->visitor->context, __VA_ARGS__) \
                            : (void)0)

static inline void visit_begin_track(struct visit *visit, struct track *track)
{
    track->number = ++visit->tracks;
    VISIT(visit, begin_track, track);
}

/* ---- threads.c ---- */

void visit_threads(struct visit *visit, const struct process *process);

/* ---- by_start.c ---- */

/* Calls back with a thread's selected calls, outer ones first.  */
void calls_by_start(struct visit *visit, const struct process *process, uint32_t thread,

                    void (*call)(void *context, const struct event *event, bool pending),
                    void *context);

/* ---- queues.c ---- */

/* Makes the temporary table `track_commands`, unless it is there. */
void commands_gather(struct database *database);
struct device_command command_of_row(sqlite3_stmt *row);
void visit_queues(struct visit *visit, const struct process *process);

/* ---- endpoints.c ---- */

/* Makes the temporary table `track_endpoints`, of those that the topics add, in any order. */
void endpoints_gather(struct report *report);
void endpoint_add(struct endpoint_sorter *sorter, const struct process *process, uint32_t thread,
                  const struct endpoint *endpoint);
struct endpoint endpoint_of_row(sqlite3_stmt *row);

#endif
