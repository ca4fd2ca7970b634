/* Using all that the decoders give, as the analyses would, but with no tables. */
#include "fuzzing.h"

/* What is added here has been read, and so checked by the sanitizers. */
static volatile uint64_t seen;

static void see_text(const char *text)
{
    seen += text ? strlen(text) : 0;
}

static void check_site(const struct site *site)
{
    REQUIRE(site->function->name && site->function->api);
    REQUIRE(site->function->prototype.count <= RECORD_MAX_VALUES);
    REQUIRE(!site->module || site->module->path);
    for (size_t i = 0; site->stack && i < site->stack->count; i++)
        REQUIRE(!site->stack->callers[i].module || site->stack->callers[i].module->path);
}

void check_process(const struct process *process)
{
    see_text(process->host);
    see_text(process->program);
    see_text(process->command);
    EACH (function, process->functions)
        see_text(*function ? (*function)->name : NULL);
    EACH (call, process->pending)
        check_site(call->site);
    EACH (tally, process->tallies)
        see_text(tally->function->name);
    EACH (thread, process->thread_list)
        see_text((*thread)->name);
    EACH (counter, process->counters)
        seen += strlen(counter->event);
}

void check_records(struct decoder *decoder, bool call_values)
{
    for (struct event event; decoder_next(decoder, &event, call_values);) {
        check_site(event.site);
        REQUIRE(event.duration_ns >= 0);
        seen += (uint64_t)(event.start_ns + event.duration_ns) + event.values[0];
    }
}

void decode_process(const struct process *process)
{
    static struct chunk_reader *reader;
    if (!reader)
        reader = chunk_reader_new();
    reader->process = NULL; /* an earlier input's may have had this address */
    check_process(process);
    EACH (chunk, process->chunks) {
        if (chunk_reader_load(reader, process, chunk) || chunk_reader_unpack(reader))
            continue;
        struct record_history history;
        struct decoder decoder = decoder_begin(reader, &history, process);
        check_records(&decoder, true);
    }
}
