/*
 * A run as a timeline, streamed: for each process its threads, device queues and counters, and on
 * each of those what happened, in the order of time. The exporters and the viewer are made of this.
 * Calls come from the chunks, and all else from the database, as each topic provides it.
 */
#ifndef CALLTAP_REPORT_TRACKS_TRACKS_H
#define CALLTAP_REPORT_TRACKS_TRACKS_H

#include "report/calls/apis.h"
#include "report/database/translation.h"

enum track_kind { TRACK_THREAD, TRACK_QUEUE, TRACK_COUNTER };

struct track {
    enum track_kind kind;
    uint32_t number; /* from 1, as they begin */
    const struct process *process;
    const char *name;
    int64_t tid;              /* of a thread */
    int64_t start_ns, end_ns; /* likewise */
    const char *device;       /* of a queue */
    int64_t queue;
    unsigned lane; /* commands that overlap on one queue go to further tracks, from 1 */
    void *state;   /* the visitor's own */
};

/* A kernel or a transfer. */
struct device_command {
    int64_t id; /* from 1, and unique in the run */
    const char *api, *name;
    const char *enqueued_by; /* patterns of the functions that may have */
    int64_t tid, queue, bytes;
    const char *device, *site;
    const char *kernel, *global_size, *local_size; /* `kernel` is NULL for a transfer */
    const char *direction;                         /* and this for a kernel */
    int64_t queued_ns, submit_ns, start_ns, duration_ns;
};

/* A call, a region or a device command. It lies within the slice that is open around it. */
struct slice {
    const char *name;
    const char *category; /* its API's name, or `kernel` or `transfer` */
    int64_t start_ns, end_ns;
    unsigned depth;
    bool pending;                         /* it had not returned when the run ended */
    const struct event *event;            /* on a thread */
    const struct device_command *command; /* on a queue; and on a thread, what the call enqueued */
    const struct api *api;                /* of the call, or of the one that enqueued the command */
};

enum endpoint_kind { ENDPOINT_SEND, ENDPOINT_RECEIVE, ENDPOINT_COLLECTIVE };

/* One end of a message, or one rank's part in a collective. Ranks are those of MPI_COMM_WORLD. */
struct endpoint {
    enum endpoint_kind kind;
    int64_t time_ns;
    int64_t id; /* of a message: the same at both ends, and no command's */
    int64_t peer, tag, communicator;
    int64_t bytes, bytes_received;
    const char *function; /* of a collective, whose `peer` is its root */
    int64_t start_ns;     /* likewise; `time_ns` is its end */
};

/* A counter's value in an interval. One that ends as it starts holds until the next. */
struct reading {
    int64_t start_ns, end_ns;
    double value; /* finite */
};

/* All are optional, and what has no function is not read. What they get lasts for the call only. */
struct track_visitor {
    void *context;
    const int *stop; /* it ends early once this is not 0 */
    void (*begin_process)(void *context, const struct process *process);
    void (*begin_track)(void *context, struct track *track);
    void (*enter)(void *context, const struct track *track, const struct slice *slice);
    void (*leave)(void *context, const struct track *track, int64_t time_ns);
    void (*endpoint)(void *context, const struct track *track, const struct endpoint *endpoint);
    void (*value)(void *context, const struct track *track, const struct reading *reading);
    void (*end_track)(void *context, const struct track *track);
    bool wants_cut_calls; /* that began before the selected time, and reach into it */
};

/* 0, or -1 after a message. */
int tracks_visit(struct report *report, const struct track_visitor *visitor);

/* ---- details.c ---- */

#define MAX_DETAILS 8

/* What else is known of a slice or an endpoint, by name. Zeroed, it is ready for use. */
struct details {
    size_t count;
    const char *names[MAX_DETAILS];
    struct cell cells[MAX_DETAILS];
    struct text arguments, result;
};

void details_of_slice(struct details *details, struct report *report, const struct track *track,
                      const struct slice *slice);
void details_of_endpoint(struct details *details, const struct endpoint *endpoint);
void details_free(struct details *details);

/* Such as "rank 2: solver". The caller frees it. */
char *process_title(const struct process *process, bool with_host);

/* Pids and tids repeat in a run. This gives `wanted` the first time, and then one that none has. */
int64_t unique_id(struct map *taken, int64_t wanted);

#endif
