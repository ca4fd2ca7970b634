/* What the files behind tracks_visit share. */
#ifndef CALLTAP_REPORT_EXPORT_VISITING_H
#define CALLTAP_REPORT_EXPORT_VISITING_H

#include "report/export/tracks.h"

struct visit {
    struct report *report;
    const struct track_visitor *visitor;
    struct chunk_reader *reader;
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

/* Calls back with a thread's selected calls, outer ones first. `chunks` are the thread's. */
void calls_by_start(struct visit *visit, const struct process *process, uint32_t thread,
                    const struct chunk *chunks, size_t count,
                    void (*call)(void *context, const struct event *event, bool pending),
                    void *context);

/* ---- queues.c ---- */

/* Fills the temporary table `track_commands`. */
void commands_gather(struct database *database);
struct device_command command_of_row(sqlite3_stmt *row);
void visit_queues(struct visit *visit, const struct process *process);

/* ---- endpoints.c ---- */

/* Fills the temporary table `track_endpoints`. */
void endpoints_gather(struct report *report);
struct endpoint endpoint_of_row(sqlite3_stmt *row);

#endif
