/* With --source: the lines around each site in the user's own binaries. */
#include "report/cpu/cpu.h"
#include "report/viewer/datasets.h"
#include "support/dictionary.h"
#include "support/messages.h"
#include "support/source_file.h"

#define CONTEXT_LINES 4
#define MAX_LINE_WIDTH 200
#define SHARE_OF_ROOM 8

struct excerpts {
    struct packer *packer;
    struct map stacks;               /* that have been looked at */
    struct dictionary files, places; /* by path; and by path and line */
    sqlite3_stmt *inserter;
};

static const struct source_file *source_of(struct excerpts *excerpts, const char *file,
                                           const char *binary)
{
    struct source_file *source = dictionary_get(&excerpts->files, span_of(file));
    struct stat status, built;
    if (source)
        return source;
    source = dictionary_value(&excerpts->files, span_of(file), sizeof *source);
    char *path OWNED = source_file_find(file, excerpts->packer->options->source_paths, &status);
    if (!path || source_file_read(source, path))
        say("cannot read %s, so the page lacks it (give its directory with --source-path)", file);
    else if (binary && stat(binary, &built) == 0 && status.st_mtime > built.st_mtime)
        say("%s is newer than %s, so its lines may have moved", path, binary);
    return source;
}

static void add_excerpt(struct excerpts *excerpts, const struct source_location *location,
                        const char *binary)
{
    char *key OWNED = format("%s:%d", location->file, location->line);
    const size_t known = excerpts->places.count, line = (size_t)location->line;
    if (dictionary_index(&excerpts->places, span_of(key)) < known)
        return;
    const struct source_file *source = source_of(excerpts, location->file, binary);
    const size_t first = line > CONTEXT_LINES ? line - CONTEXT_LINES : 1;
    struct text text = {0};
    if (line < 1 || line > source->lines.count)
        return;
    for (size_t i = first; i <= line + CONTEXT_LINES && i <= source->lines.count; i++) {
        struct span whole = source->lines.items[i - 1];
        text_add(&text, i > first ? "\n" : "");
        text_add_valid(
            &text,
            (struct span){whole.data, whole.size < MAX_LINE_WIDTH ? whole.size : MAX_LINE_WIDTH});
    }
    INSERT(&excerpts->packer->report->database, excerpts->inserter,
           span_cell(span_base_name(span_of(key))), text_cell(location->file),
           integer_cell((int64_t)line), integer_cell((int64_t)first),
           text_cell(text_string(&text)));
    text_free(&text);
}

static void add_stack(struct excerpts *excerpts, struct stack *stack)
{
    for (; stack && !map_get(&excerpts->stacks, stack->id); stack = stack->caller) {
        map_set(&excerpts->stacks, stack->id, stack);
        if (frame_is_in_users_binary(stack->frame))
            EACH (location, *frame_locations(stack->frame))
                if (location->file && !location->in_system_header)
                    add_excerpt(excerpts, location, stack->frame->path);
    }
}

static void add_sample(void *context, const struct sample *sample)
{
    struct excerpts *excerpts = context;
    add_stack(excerpts, stack_of_sample(excerpts->packer->report->symbols, sample->frame));
}

void pack_sources(struct packer *packer)
{
    struct report *report = packer->report;
    struct database *database = &report->database;
    database_run(database, "CREATE TEMP TABLE excerpts (place, file, line, first, text)");
    struct excerpts excerpts = {packer, .inserter = database_inserter(database, "excerpts")};
    progress_step("reading the sources");
    EACH_SELECTED (process, report)
        EACH (site, (*process)->sites)
            if (site->function)
                add_stack(&excerpts, stack_of_site(report->symbols, site));
    samples_visit(&report->run, &report->translation.selection, add_sample, &excerpts);
    sqlite3_finalize(excerpts.inserter);
    if (excerpts.files.count == 0)
        say("%s has no site with a source line (build the program with -g)", report->directory);
    pack_query(packer, "sources", packer->room / SHARE_OF_ROOM,
               database_prepare(database, "SELECT * FROM excerpts"));
    map_clear(&excerpts.stacks, NULL);
    dictionary_clear(&excerpts.places, NULL);
    dictionary_clear(&excerpts.files, source_file_free);
}
