#include "analysis/mpi/facts.h"

#include "analysis/mpi/traffic.h"
#include "analysis/records/values.h"

#define FIELDS \
    { \
        "function", "communicator", "peer", "tag", "bytes", "request", "sent", "received", "root", \
            "need", "sequence", "outcome", "path", "cpu_ns", "preempted_ns", "cpus" \
    }

#define KIND(kind, name, ...) [FACT_##kind] = {"mpi", #name, FIELDS},
static const struct fact_kind kinds[MPI_FACT_KINDS + 1] = {MPI_FACTS(KIND)};

#define POLL_SITE UINT8_MAX

struct strand {
    const struct chunk *next, *end;
    struct decoder decoder;
    struct record_history history;
    struct text unpacked;
    struct event event;
    struct mpi_polls polls;
    struct mpi_fact fact;
};

struct mpi_source {
    const struct process *process;
    struct chunk_reader *reader;
    VECTOR(struct fact_layout) layouts;
    uint8_t *layout_of_site;         /* its place among those, from 1; or POLL_SITE */
    VECTOR(struct strand *) strands; /* one for each thread; the first has the current fact */
    size_t chunks_read;
    bool begun, met_damage;
};

static void find_layouts(struct mpi_source *source)
{
    const struct process *process = source->process;
    struct map places = {0};
    EACH (function, process->functions) {
        struct fact_layout layout =
            *function ? fact_layout_of(*function, kinds) : (struct fact_layout){0};
        if (layout.kind && source->layouts.count + 1 < POLL_SITE) {
            *PUSH(source->layouts) = layout;
            map_set(&places, (uintptr_t)*function, (void *)source->layouts.count);
        } else if (*function &&
                   span_matches_any(span_of((*function)->name), "MPI_Test*,MPI_I*probe")) {
            map_set(&places, (uintptr_t)*function, (void *)POLL_SITE);
        }
    }
    source->layout_of_site = allocate(process->sites.count + 1);
    for (size_t id = 0; id < process->sites.count; id++)
        source->layout_of_site[id] =
            (uint8_t)(uintptr_t)map_get(&places, (uintptr_t)process->sites.items[id].function);
    map_clear(&places, NULL);
}

struct mpi_source *mpi_source_new(const struct process *process, struct chunk_reader *reader)
{
    struct mpi_source *source = allocate(sizeof *source);
    struct strand *strand = NULL;
    source->process = process;
    source->reader = reader;
    find_layouts(source);
    EACH (chunk, process->chunks) {
        if (!strand || strand->next->thread != chunk->thread) {
            strand = *PUSH(source->strands) = allocate(sizeof *strand);
            strand->next = chunk;
            strand->fact.call.thread = chunk->thread;
            strand->fact.raw = (struct fact){process, process_tid(process, chunk->thread),
                                             .event = &strand->event};
        }
        strand->end = chunk + 1;
    }
    return source;
}

static void drop_strand(struct mpi_source *source, size_t place)
{
    text_free(&source->strands.items[place]->unpacked);
    free(source->strands.items[place]);
    source->strands.items[place] = source->strands.items[--source->strands.count];
}

void mpi_source_free(struct mpi_source *source)
{
    while (source->strands.count > 0)
        drop_strand(source, 0);
    free(source->strands.items);
    free(source->layouts.items);
    free(source->layout_of_site);
    free(source);
}

static void load_next_chunk(struct mpi_source *source, struct strand *strand)
{
    struct chunk_reader *reader = source->reader;
    const struct chunk_header *header = &reader->header;
    source->chunks_read++;
    strand->decoder = (struct decoder){0};
    int error = chunk_reader_load(reader, source->process, strand->next++);
    if (!error && !(header->categories & CATEGORY_MPI))
        return;
    if (error || chunk_reader_unpack(reader)) {
        source->met_damage = true;
        return;
    }
    strand->decoder =
        decoder_begin_apart(reader, &strand->history, source->process, &strand->unpacked);
}

static void add_poll(struct strand *strand)
{
    const struct event *event = &strand->event;
    struct mpi_polls *polls = &strand->polls;
    if (!(event->flags & RECORD_POLLS))
        return;
    if (polls->total_ns == 0)
        polls->start_ns = event->start_ns;
    polls->end_ns = event->start_ns + event->duration_ns;
    polls->total_ns = sum_known(polls->total_ns,
                                timebase_duration(&strand->decoder.timebase, event->polls.total));
}

static void describe(struct strand *strand, const struct fact_layout *layout)
{
    const struct event *event = &strand->event;
    struct mpi_fact *fact = &strand->fact;
    fact->kind = (enum mpi_fact_kind)layout->kind;
    fact->raw.layout = layout;
    const char *function = blob_text(fact->raw.process, mpi_field(fact, MPI_FUNCTION));
    fact->call.function = function ? function : "?";
    fact->call.site = event->site_id;
    fact->call.start_ns = event->start_ns;
    fact->call.end_ns = event->start_ns + event->duration_ns;
    fact->polls = strand->polls;
}

/* False after the thread's last fact. */
static bool advance(struct mpi_source *source, struct strand *strand)
{
    /* All the facts of a call share the polls before it, and those of the next call do not. */
    bool polls_served = true;
    for (;;) {
        while (decoder_next(&strand->decoder, &strand->event, false)) {
            unsigned place = source->layout_of_site[strand->event.site_id];
            if (place && place != POLL_SITE) {
                describe(strand, &source->layouts.items[place - 1]);
                return true;
            }
            if (polls_served || !place)
                strand->polls = (struct mpi_polls){0};
            polls_served = false;
            if (place)
                add_poll(strand);
        }
        source->met_damage |= !decoder_succeeded(&strand->decoder);
        if (strand->next == strand->end)
            return false;
        load_next_chunk(source, strand);
    }
}

const struct mpi_fact *mpi_source_next(struct mpi_source *source)
{
    struct strand **strands = source->strands.items;
    for (size_t place = source->begun && source->strands.count ? 1 : source->strands.count;
         place-- > 0;)
        if (!advance(source, strands[place]))
            drop_strand(source, place);
    source->begun = true;
    for (size_t place = 1; place < source->strands.count; place++) {
        struct strand *first = strands[0];
        if (strands[place]->fact.call.end_ns < first->fact.call.end_ns) {
            strands[0] = strands[place];
            strands[place] = first;
        }
    }
    return source->strands.count ? &strands[0]->fact : NULL;
}

size_t mpi_source_chunks_read(const struct mpi_source *source)
{
    return source->chunks_read;
}

bool mpi_source_met_damage(const struct mpi_source *source)
{
    return source->met_damage;
}
