/* print_facts RUN API: prints the facts of an API, one to a line, with tabs between the fields. */
#include "formats/trace/decoder.h"

#include <stdio.h>

static void print_fact(const struct process *process, const struct event *event)
{
    const struct function *function = event->site->function;
    const struct module *module = event->site->module;
    printf("%s\t%s\t%lld\t%lld\t%s", process->program, module ? module->path : "",
           (long long)event->start_ns, (long long)event->duration_ns, function->name);
    for (unsigned i = 0; i < function->prototype.count; i++) {
        const struct blob *blob = process_blob(process, event->values[i]);
        if (function->prototype.parameters[i].type == TYPE_TEXT)
            printf("\t%s", blob ? blob->text : "");
        else
            printf("\t%llu", (unsigned long long)event->values[i]);
    }
    putchar('\n');
}

static bool print_chunk(struct chunk_reader *reader, const struct process *process,
                        const struct chunk *chunk, const char *api)
{
    struct record_history history;
    struct event event;
    if (chunk_reader_load(reader, process, chunk) || chunk_reader_unpack(reader))
        return false;
    struct decoder decoder = decoder_begin(reader, &history, process);
    while (decoder_next(&decoder, &event, false))
        if (event.site->function->fact && strcmp(event.site->function->api, api) == 0)
            print_fact(process, &event);
    return decoder_succeeded(&decoder);
}

int main(int argc, char **argv)
{
    struct run run;
    if (argc != 3 || run_open(&run, argv[1]))
        return 1;
    struct chunk_reader *reader = chunk_reader_new();
    bool whole = true;
    EACH (process, run.processes)
        EACH (chunk, (*process)->chunks)
            whole &= print_chunk(reader, *process, chunk, argv[2]);
    chunk_reader_free(reader);
    run_close(&run);
    return !whole;
}
