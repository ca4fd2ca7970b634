/* How the parts of a timeline are named and described, in every format. */
#include "analysis/records/values.h"
#include "report/tracks/tracks.h"

#define PID_LIMIT (1 << 22) /* the kernel's */

static void add(struct details *details, const char *name, struct cell cell)
{
    if (cell.type == CELL_EMPTY)
        return;
    details->names[details->count] = name;
    details->cells[details->count++] = cell;
}

static void add_call(struct details *details, struct report *report, const struct process *process,
                     const struct slice *slice)
{
    const struct event *event = slice->event;
    const struct function *function = event->site->function;
    bool unwound = event->flags & RECORD_UNWOUND;
    details->arguments.size = details->result.size = 0;
    text_add_arguments(&details->arguments, process, function, event->values, !slice->pending);
    if (!slice->pending && !unwound)
        text_add_result(&details->result, process, function, event->result);
    add(details, "site", text_cell(symbols_site(report->symbols, event->site)));
    add(details, "arguments",
        span_cell((struct span){details->arguments.data, details->arguments.size}));
    add(details, "result", span_cell((struct span){details->result.data, details->result.size}));
    if (slice->pending || unwound)
        add(details, "ending", text_cell(unwound ? "unwound" : "not returned"));
    if (event->flags & RECORD_POLLS) {
        add(details, "polls", integer_cell(event->polls.count));
        add(details, "inside_ns",
            integer_cell(timebase_duration(&process->timebase, event->polls.total)));
    }
}

void details_of_slice(struct details *details, struct report *report, const struct track *track,
                      const struct slice *slice)
{
    const struct device_command *command = slice->command;
    details->count = 0;
    if (slice->event) {
        add_call(details, report, track->process, slice);
        add(details, "kernel", text_cell(command ? command->kernel : NULL));
        return;
    }
    add(details, "site", text_cell(command->site));
    add(details, "global_size", text_cell(command->global_size));
    add(details, "local_size", text_cell(command->local_size));
    add(details, "direction", text_cell(command->direction));
    add(details, "bytes", integer_cell(command->bytes));
}

void details_of_endpoint(struct details *details, const struct endpoint *endpoint)
{
    static const char *const peers[] = {[ENDPOINT_SEND] = "receiver",
                                        [ENDPOINT_RECEIVE] = "sender",
                                        [ENDPOINT_COLLECTIVE] = "root"};
    details->count = 0;
    add(details, peers[endpoint->kind], integer_cell(endpoint->peer));
    add(details, "tag", integer_cell(endpoint->tag));
    add(details, "communicator", integer_cell(endpoint->communicator));
    add(details, "bytes", integer_cell(endpoint->bytes));
}

void details_free(struct details *details)
{
    text_free(&details->arguments);
    text_free(&details->result);
}

char *process_title(const struct process *process, bool with_host)
{
    struct text title = {0};
    if (process->rank != UNKNOWN)
        text_printf(&title, "rank %lld: ", (long long)process->rank);
    text_add(&title, process->program ? process->program : "process");
    if (with_host)
        text_printf(&title, " on %s", process->host);
    return text_take(&title);
}

int64_t unique_id(struct map *taken, int64_t wanted)
{
    if (wanted <= 0 || wanted >= PID_LIMIT || map_get(taken, (uint64_t)wanted))
        wanted = PID_LIMIT + (int64_t)taken->count;
    map_set(taken, (uint64_t)wanted, taken);
    return wanted;
}
