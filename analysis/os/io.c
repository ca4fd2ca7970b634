/* Summing calls by file. A function's parameters say which files it reads and writes. */

#include "analysis/os/os.h"

/* The indexes of a site's parameters, or -1. */
struct layout {
    int from, to, file, bytes;
};

struct io {
    struct os_analysis *analysis;
    const struct process *process;
    struct layout *layouts; /* by site */
};

static void *begin(struct os_analysis *analysis)
{
    const struct process *process = analysis->process;
    struct io *io = allocate(sizeof *io);
    *io = (struct io){analysis, process,
                      .layouts = allocate(process->sites.count * sizeof *io->layouts)};
    for (size_t id = 0; id < process->sites.count; id++) {
        const struct function *function = process->sites.items[id].function;
        if (function)
            io->layouts[id] = (struct layout){
                function_parameter(function, "from"), function_parameter(function, "to"),
                function_parameter(function, "file"), function_parameter(function, "bytes")};
    }
    return io;
}

/* NULL for a descriptor that was not open. */
static struct file_sums *sums_of(struct io *io, const struct thread_cursor *cursor, int parameter)
{
    if (parameter < 0 || !cursor->event.values[parameter])
        return NULL;
    const uint64_t key[] = {(uint64_t)cursor->thread << 32 | cursor->event.site_id,
                            cursor->event.values[parameter]};
    struct file_sums *sums = dictionary_value(&io->analysis->files, KEY_OF(key), sizeof *sums);
    sums->tid = cursor->tid;
    sums->site = cursor->event.site_id;
    sums->name = key[1];
    return sums;
}

static void take(void *state, const struct thread_cursor *cursor)
{
    struct io *io = state;
    const struct event *event = &cursor->event;
    const struct layout *layout = &io->layouts[event->site_id];
    const struct selection *selection = io->analysis->selection;
    bool opened = event->site->function->fact, failed = event->flags & RECORD_FAILED;
    if (opened ? !selection_has_time(selection, event->start_ns)
               : !selection_has_call(selection, io->process, event))
        return;
    uint64_t bytes = failed || (event->flags & RECORD_UNWOUND) ? 0
                     : layout->bytes < 0                       ? event->result
                                                               : event->values[layout->bytes] - 1;
    struct file_sums *from = sums_of(io, cursor, layout->from),
                     *to = sums_of(io, cursor, layout->to);
    if (from) {
        from->reads++;
        from->read_bytes += bytes;
    }
    if (to) {
        to->writes++;
        to->write_bytes += bytes;
    }
    struct file_sums *charged = to ? to : from ? from : sums_of(io, cursor, layout->file);
    if (charged) {
        charged->total_ns += (uint64_t)event->duration_ns;
        charged->opens += opened;
        charged->errors += failed;
    }
}

static void end(void *state)
{
    struct io *io = state;
    free(io->layouts);
    free(io);
}

const struct os_reader io_reader = {"io", begin, take, end};
