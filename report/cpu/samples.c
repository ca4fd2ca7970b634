/* Summing samples by stack, function and address. The sums go out at the end of each interval. */
#include "report/cpu/cpu.h"
#include "support/dictionary.h"
#include "support/messages.h"

#define PART "process INTEGER, tid INTEGER, interval INTEGER, event TEXT, "
#define PART_CELLS(summing, key) \
    integer_cell((key)->process->number), integer_cell((key)->tid), \
        integer_cell((summing)->interval), text_cell((key)->event->name)

/* `places` has a row for each frame that was the innermost of a sample. */
static const char schema[] =
    "CREATE TABLE function_names (function_id INTEGER PRIMARY KEY, function TEXT, module TEXT);"
    "CREATE TABLE stack_names (stack_id INTEGER PRIMARY KEY, stack TEXT);"
    "CREATE TABLE places (place_id INTEGER PRIMARY KEY, function_id INTEGER, path TEXT,"
    " address TEXT, symbol TEXT, offset INTEGER, size INTEGER, file TEXT, line INTEGER);"
    "CREATE TABLE function_parts (" PART "function_id INTEGER, self_samples INTEGER,"
    " total_samples INTEGER, period_ns INTEGER);"
    "CREATE TABLE stack_parts (" PART "stack_id INTEGER, samples INTEGER);"
    "CREATE TABLE place_parts (" PART "place_id INTEGER, self_samples INTEGER);";

/* Grouping the parts by numbers first is much faster than grouping them all by their names. */
static const char sums[] =
    "CREATE TABLE function_sums AS SELECT process, event, function_id, sum(self_samples)"
    " self_samples, sum(total_samples) total_samples, period_ns FROM function_parts"
    " GROUP BY function_id, process, event, period_ns;"
    "CREATE TABLE stack_sums AS SELECT process, event, stack_id, sum(samples) samples"
    " FROM stack_parts GROUP BY stack_id, process, event;"
    "CREATE TABLE place_sums AS SELECT process, event, place_id, sum(self_samples) self_samples"
    " FROM place_parts GROUP BY place_id, process, event;";

enum part_kind { BY_STACK, BY_FUNCTION, BY_FRAME };

/* The samples of one event in one thread. It is a key, and has no padding. */
struct series {
    const struct process *process;
    const struct sampled_event *event;
    int64_t tid;
};

struct part {
    uint32_t series; /* an index in the summing's */
    void *subject;   /* a stack of functions, a function or a frame */
    int64_t self, total;
    const struct part *last_counted; /* the stack that last added to `total` */
};

struct summing {
    struct report *report;
    struct dictionary series;
    struct map named; /* the subjects whose names are in the database */
    struct map real_paths;
    VECTOR(struct frame *) frames; /* those with samples, whose rows come last */
    const struct sample_file *file;
    int64_t interval;
    struct map parts[BY_FRAME + 1]; /* by their series and their subject's id */
    sqlite3_stmt *part_rows[BY_FRAME + 1], *name_rows[BY_FRAME + 1];
};

static struct part *part_of(struct map *parts, uint32_t series, void *subject, uint32_t id)
{
    uint64_t key = (uint64_t)series << 32 | id;
    struct part *part = map_get(parts, key);
    if (!part) {
        map_set(parts, key, part = allocate(sizeof *part));
        *part = (struct part){series, .subject = subject};
    }
    return part;
}

static bool is_new(struct summing *summing, const void *subject)
{
    if (map_get(&summing->named, (uintptr_t)subject))
        return false;
    map_set(&summing->named, (uintptr_t)subject, summing);
    return true;
}

static uint32_t name_stack(struct summing *summing, const struct stack *stack)
{
    struct text text = {0};
    if (is_new(summing, stack)) {
        text_add_stack(&text, stack);
        INSERT(&summing->report->database, summing->name_rows[BY_STACK], integer_cell(stack->id),
               span_cell((struct span){text.data, text.size}));
    }
    text_free(&text);
    return stack->id;
}

static uint32_t name_function(struct summing *summing, const struct code_function *function)
{
    if (is_new(summing, function))
        INSERT(&summing->report->database, summing->name_rows[BY_FUNCTION],
               integer_cell(function->id), text_cell(function->name), text_cell(function->module));
    return function->id;
}

static const char *real_path_of(struct summing *summing, const char *path)
{
    char *real = path ? map_get(&summing->real_paths, (uintptr_t)path) : NULL;
    if (path && !real && (real = realpath(path, NULL)))
        map_set(&summing->real_paths, (uintptr_t)path, real);
    return real;
}

/* Its line is looked for at the end, so that other threads can unpack the DWARF meanwhile. */
static uint32_t name_frame(struct summing *summing, struct frame *frame)
{
    if (is_new(summing, frame))
        *PUSH(summing->frames) = frame;
    return frame->id;
}

static void write_frame(struct summing *summing, struct frame *frame)
{
    const struct code_function *function = frame_shown_function(frame);
    char *address OWNED = format("0x%llx", (unsigned long long)frame->address);
    const char *path = real_path_of(summing, frame->path);
    frame_find_line(frame);
    INSERT(&summing->report->database, summing->name_rows[BY_FRAME], integer_cell(frame->id),
           integer_cell(name_function(summing, function)), text_cell(path),
           text_cell(function->module ? address : NULL), text_cell(frame->symbol),
           integer_cell(frame->size ? (int64_t)(frame->address - frame->start) : UNKNOWN),
           integer_cell(frame->size ? (int64_t)frame->size : UNKNOWN), text_cell(frame->file),
           integer_cell(frame->file ? frame->line : UNKNOWN));
}

/* A function that recurs in the stack counts once. */
static void add_to_functions(struct summing *summing, const struct part *of_stack)
{
    const struct stack *innermost = of_stack->subject;
    for (const struct stack *stack = innermost; stack; stack = stack->caller) {
        struct code_function *function = stack->frame->function;
        struct part *part =
            part_of(&summing->parts[BY_FUNCTION], of_stack->series, function, function->id);
        part->self += stack == innermost ? of_stack->self : 0;
        part->total += part->last_counted == of_stack ? 0 : of_stack->self;
        part->last_counted = of_stack;
        if (!summing->file->has_stacks)
            break;
    }
}

static void write_part(struct summing *summing, enum part_kind kind, const struct part *part)
{
    const struct series *key = (const void *)summing->series.items[part->series].key.data;
    uint32_t id = kind == BY_STACK      ? name_stack(summing, part->subject)
                  : kind == BY_FUNCTION ? name_function(summing, part->subject)
                                        : name_frame(summing, part->subject);
    struct database *database = &summing->report->database;
    if (kind == BY_FUNCTION)
        INSERT(database, summing->part_rows[kind], PART_CELLS(summing, key), integer_cell(id),
               integer_cell(part->self),
               integer_cell(summing->file->has_stacks ? part->total : UNKNOWN),
               integer_cell(key->event->is_clock ? (int64_t)key->event->period : UNKNOWN));
    else
        INSERT(database, summing->part_rows[kind], PART_CELLS(summing, key), integer_cell(id),
               integer_cell(part->self));
}

static void write_parts(struct summing *summing)
{
    for (enum part_kind kind = BY_STACK; kind <= BY_FRAME; kind++) {
        EACH_SLOT (slot, summing->parts[kind]) {
            write_part(summing, kind, slot->value);
            if (kind == BY_STACK)
                add_to_functions(summing, slot->value);
        }
        map_clear(&summing->parts[kind], free);
    }
}

static void add_sample(void *context, const struct sample *sample)
{
    struct summing *summing = context;
    int64_t interval_ns = summing->report->translation.interval_ns;
    int64_t interval = interval_ns > 0 && sample->time_ns > 0 ? sample->time_ns / interval_ns : 0;
    if (interval != summing->interval || sample->file != summing->file)
        write_parts(summing);
    summing->interval = interval;
    summing->file = sample->file;
    struct series key = {sample->process, sample->event, sample->tid};
    uint32_t series = (uint32_t)dictionary_index(&summing->series, KEY_OF(key));
    struct stack *stack = stack_of_sample(summing->report->symbols, sample->frame);
    struct stack *functions = stack_of_functions(summing->report->symbols, stack);
    part_of(&summing->parts[BY_STACK], series, functions, functions->id)->self++;
    part_of(&summing->parts[BY_FRAME], series, stack->frame, stack->frame->id)->self++;
    frame_read_ahead(stack->frame, summing->report->translation.jobs - 1);
}

static void sum_samples(struct report *report)
{
    static const char *const parts[] = {"stack_parts", "function_parts", "place_parts"};
    static const char *const names[] = {"stack_names", "function_names", "places"};
    struct summing summing = {.report = report};
    progress_step("naming samples");
    for (enum part_kind kind = BY_STACK; kind <= BY_FRAME; kind++) {
        summing.part_rows[kind] = database_inserter(&report->database, parts[kind]);
        summing.name_rows[kind] = database_inserter(&report->database, names[kind]);
    }
    size_t unreadable = report_samples(report, add_sample, &summing);
    if (unreadable)
        run_add_damage(&report->run, "%s: skipped %zu damaged chunks of samples and readings",
                       report->directory, unreadable);
    write_parts(&summing);
    database_run(&report->database, "%s", sums);
    EACH (frame, summing.frames)
        write_frame(&summing, *frame);
    free(summing.frames.items);
    for (enum part_kind kind = BY_STACK; kind <= BY_FRAME; kind++) {
        sqlite3_finalize(summing.part_rows[kind]);
        sqlite3_finalize(summing.name_rows[kind]);
    }
    dictionary_clear(&summing.series, NULL);
    map_clear(&summing.named, NULL);
    map_clear(&summing.real_paths, free);
}

void add_sample_parts(struct report *report)
{
    database_run(&report->database, "%s", schema);
    if (report->run.sample_files.count > 0)
        sum_samples(report);
    else
        database_run(&report->database, "%s", sums);
}
