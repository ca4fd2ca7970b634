/* Summing calls by file. A function's parameters say which files it reads and writes. */
#include "analysis/records/values.h"
#include "common/hash.h"
#include "report/os/os.h"

/* The places of a site's parameters, or -1. */
struct layout {
    int from, to, file, bytes;
};

struct sums {
    int64_t tid;
    uint32_t site;
    uint64_t name;
    uint64_t reads, read_bytes, writes, write_bytes, total_ns, opens, errors;
};

struct io {
    struct report *report;
    const struct process *process;
    struct layout *layouts; /* by site */
    struct map sums;
};

static void *begin(struct report *report, const struct process *process)
{
    struct io *io = allocate(sizeof *io);
    *io = (struct io){report, process,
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
static struct sums *sums_of(struct io *io, const struct step *step, int place)
{
    if (place < 0 || !step->event.values[place])
        return NULL;
    const uint64_t identity[] = {(uint64_t)step->thread << 32 | step->event.site_id,
                                 step->event.values[place]};
    uint64_t key = hash_bytes(identity, sizeof identity);
    struct sums *sums = map_get(&io->sums, key);
    if (!sums) {
        map_set(&io->sums, key, sums = allocate(sizeof *sums));
        *sums = (struct sums){step->tid, step->event.site_id, .name = identity[1]};
    }
    return sums;
}

static void take(void *state, const struct step *step)
{
    struct io *io = state;
    const struct event *event = &step->event;
    const struct layout *layout = &io->layouts[event->site_id];
    const struct selection *selection = &io->report->translation.selection;
    bool opened = event->site->function->fact, failed = event->flags & RECORD_FAILED;
    if (opened ? !selection_has_time(selection, event->start_ns)
               : !selection_has_call(selection, io->process, event))
        return;
    uint64_t bytes = failed || (event->flags & RECORD_UNWOUND) ? 0
                     : layout->bytes < 0                       ? event->result
                                                               : event->values[layout->bytes] - 1;
    struct sums *from = sums_of(io, step, layout->from), *to = sums_of(io, step, layout->to);
    if (from) {
        from->reads++;
        from->read_bytes += bytes;
    }
    if (to) {
        to->writes++;
        to->write_bytes += bytes;
    }
    struct sums *charged = to ? to : from ? from : sums_of(io, step, layout->file);
    if (charged) {
        charged->total_ns += (uint64_t)event->duration_ns;
        charged->opens += opened;
        charged->errors += failed;
    }
}

static struct cell sum_cell(uint64_t sum)
{
    return integer_cell((int64_t)sum);
}

static void end(void *state)
{
    struct io *io = state;
    struct database *database = &io->report->database;
    sqlite3_stmt *parts = database_inserter(database, "io_parts");
    for (size_t i = 0; i < io->sums.capacity; i++) {
        const struct sums *sums = io->sums.slots[i].value;
        if (sums)
            INSERT(database, parts, integer_cell(io->process->number), integer_cell(sums->tid),
                   integer_cell(sums->site), text_cell(blob_text(io->process, sums->name)),
                   sum_cell(sums->reads), sum_cell(sums->read_bytes), sum_cell(sums->writes),
                   sum_cell(sums->write_bytes), sum_cell(sums->total_ns), sum_cell(sums->opens),
                   sum_cell(sums->errors));
    }
    sqlite3_finalize(parts);
    map_clear(&io->sums, free);
    free(io->layouts);
    free(io);
}

const struct os_part io_part = {
    "io",
    "CREATE TABLE io_parts (process INTEGER, tid INTEGER, site_id INTEGER, path TEXT,"
    " reads INTEGER, read_bytes INTEGER, writes INTEGER, write_bytes INTEGER, total_ns INTEGER,"
    " opens INTEGER, errors INTEGER)",
    begin, take, end};
