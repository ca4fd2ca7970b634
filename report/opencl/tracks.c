/* Kernels and transfers, on the tracks of their queues. */
#include "report/opencl/opencl.h"
#include "report/tracks/visiting.h"

static const char commands[] =
    "SELECT process, 'opencl', coalesce(kernel, '?'), '*Kernel,*Task', tid, queue, NULL, device,"
    " site, coalesce(kernel, '?'), global_size, local_size, NULL, queued_ns, submit_ns, start_ns,"
    " duration_ns FROM dispatches"
    " UNION ALL SELECT process, 'opencl', replace(coalesce(function, '?'), 'clEnqueue', ''),"
    " function, tid, queue, bytes, device, site, NULL, NULL, NULL, direction, queued_ns, submit_ns,"
    " start_ns, duration_ns FROM transfers";

const struct topic_tracks opencl_tracks = {.commands = commands};
