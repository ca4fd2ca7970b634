/* Summing samples by stack, function and address. The sums go out at the end of each interval. */
#include "analysis/symbols/binary.h"
#include "common/hash.h"
#include "report/cpu/cpu.h"
#include "support/messages.h"

#define PART "process INTEGER, tid INTEGER, interval INTEGER, event TEXT, "
#define PART_CELLS(summing, key) \
    integer_cell((key)->process->number), integer_cell((key)->tid), \
        integer_cell((summing)->interval), text_cell((key)->event->name)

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

/* A stack of functions. Many stacks of addresses are the same one. */
struct stack {
    uint32_t id;
    const struct stack *caller;
    const struct code_function *function;
};

enum part_kind { BY_STACK, BY_FUNCTION, BY_PLACE };

/* It has no padding, since it is hashed whole. */
struct part_key {
    const struct process *process;
    const struct sampled_event *event;
    int64_t tid;
    const void *subject; /* a stack, a function or a place */
};

struct part {
    struct part_key key;
    int64_t self, total;
    const struct part
        *last_counted; /* the stack that last added to `total`; recursion counts once */
};

struct summing {
    struct report *report;
    struct code *code;
    struct map stacks, named; /* `named` has the subjects whose names are in the database */
    struct map real_paths;
    VECTOR(struct code_place *) places; /* those with samples, whose rows come last */
    const struct sample_file *file;
    int64_t interval;
    struct map parts[BY_PLACE + 1];
    sqlite3_stmt *part_rows[BY_PLACE + 1], *name_rows[BY_PLACE + 1];
};

static const struct stack *stack_calling(struct summing *summing, const struct stack *caller,
                                         const struct code_function *function)
{
    uint64_t key = (uint64_t)(caller ? caller->id : 0) << 32 | function->id;
    struct stack *stack = map_get(&summing->stacks, key);
    if (!stack) {
        map_set(&summing->stacks, key, stack = allocate(sizeof *stack));
        *stack = (struct stack){(uint32_t)summing->stacks.count, caller, function};
    }
    return stack;
}

static const struct stack *stack_of(struct summing *summing, struct sampled_frame *frame)
{
    if (!frame || frame->meaning)
        return frame ? frame->meaning : NULL;
    const struct stack *stack = stack_of(summing, frame->caller);
    const struct code_place *place = code_place(summing->code, frame);
    EACH (function, place->functions)
        stack = stack_calling(summing, stack, *function);
    frame->meaning = (void *)stack;
    return stack;
}

static struct part *part_of(struct map *parts, struct part_key key, const void *subject)
{
    key.subject = subject;
    uint64_t hash = hash_bytes(&key, sizeof key);
    struct part *part = map_get(parts, hash);
    if (!part) {
        map_set(parts, hash, part = allocate(sizeof *part));
        part->key = key;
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

/* A semicolon in a name would read as another frame. */
static void add_stack_text(struct text *text, const struct stack *innermost)
{
    size_t size = 0;
    for (const struct stack *stack = innermost; stack; stack = stack->caller)
        size += strlen(stack->function->name) + (stack->caller != NULL);
    char *at = text_room(text, size) + size;
    text->size += size;
    for (const struct stack *stack = innermost; stack; stack = stack->caller) {
        const char *name = stack->function->name;
        for (size_t i = strlen(name); i-- > 0;)
            *--at = (char)(name[i] == ';' ? ':' : name[i]);
        if (stack->caller)
            *--at = ';';
    }
}

static uint32_t name_stack(struct summing *summing, const struct stack *stack)
{
    struct text text = {0};
    if (is_new(summing, stack)) {
        add_stack_text(&text, stack);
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
static uint32_t name_place(struct summing *summing, struct code_place *place)
{
    if (is_new(summing, place))
        *PUSH(summing->places) = place;
    return place->id;
}

static void write_place(struct summing *summing, struct code_place *place)
{
    const struct code_function *function = place->functions.items[place->functions.count - 1];
    char *address OWNED = format("0x%llx", (unsigned long long)place->address);
    const char *path = real_path_of(summing, place->path);
    code_find_line(summing->code, place);
    INSERT(&summing->report->database, summing->name_rows[BY_PLACE], integer_cell(place->id),
           integer_cell(name_function(summing, function)), text_cell(path),
           text_cell(function->module ? address : NULL), text_cell(place->symbol),
           integer_cell(place->size ? (int64_t)(place->address - place->start) : UNKNOWN),
           integer_cell(place->size ? (int64_t)place->size : UNKNOWN), text_cell(place->file),
           integer_cell(place->file ? place->line : UNKNOWN));
}

static void add_to_functions(struct summing *summing, const struct part *of_stack)
{
    const struct stack *innermost = of_stack->key.subject;
    for (const struct stack *stack = innermost; stack; stack = stack->caller) {
        struct part *part = part_of(&summing->parts[BY_FUNCTION], of_stack->key, stack->function);
        part->self += stack == innermost ? of_stack->self : 0;
        part->total += part->last_counted == of_stack ? 0 : of_stack->self;
        part->last_counted = of_stack;
        if (!summing->file->has_stacks)
            break;
    }
}

static void write_part(struct summing *summing, enum part_kind kind, const struct part *part)
{
    const struct part_key *key = &part->key;
    uint32_t id = kind == BY_STACK      ? name_stack(summing, key->subject)
                  : kind == BY_FUNCTION ? name_function(summing, key->subject)
                                        : name_place(summing, (struct code_place *)key->subject);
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
    for (enum part_kind kind = BY_STACK; kind <= BY_PLACE; kind++) {
        for (size_t i = 0; i < summing->parts[kind].capacity; i++) {
            const struct part *part = summing->parts[kind].slots[i].value;
            if (part)
                write_part(summing, kind, part);
            if (part && kind == BY_STACK)
                add_to_functions(summing, part);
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
    struct part_key key = {sample->process, sample->event, sample->tid, NULL};
    part_of(&summing->parts[BY_STACK], key, stack_of(summing, sample->frame))->self++;
    struct code_place *place = code_place(summing->code, sample->frame);
    part_of(&summing->parts[BY_PLACE], key, place)->self++;
    if (place->binary)
        binary_read_ahead(place->binary, summing->report->translation.jobs - 1);
}

static void sum_samples(struct report *report)
{
    static const char *const parts[] = {"stack_parts", "function_parts", "place_parts"};
    static const char *const names[] = {"stack_names", "function_names", "places"};
    struct summing summing = {.report = report};
    progress_step("naming samples");
    summing.code = report_code(report);
    for (enum part_kind kind = BY_STACK; kind <= BY_PLACE; kind++) {
        summing.part_rows[kind] = database_inserter(&report->database, parts[kind]);
        summing.name_rows[kind] = database_inserter(&report->database, names[kind]);
    }
    size_t unreadable = report_samples(report, add_sample, &summing);
    if (unreadable)
        run_add_damage(&report->run, "%s: skipped %zu damaged chunks of samples and readings",
                       report->directory, unreadable);
    write_parts(&summing);
    database_run(&report->database, "%s", sums);
    EACH (place, summing.places)
        write_place(&summing, *place);
    free(summing.places.items);
    for (enum part_kind kind = BY_STACK; kind <= BY_PLACE; kind++) {
        sqlite3_finalize(summing.part_rows[kind]);
        sqlite3_finalize(summing.name_rows[kind]);
    }
    map_clear(&summing.stacks, free);
    map_clear(&summing.named, NULL);
    map_clear(&summing.real_paths, free);
    code_free(summing.code);
}

void add_sample_parts(struct report *report)
{
    database_run(&report->database, "%s", schema);
    if (report->run.sample_files.count > 0)
        sum_samples(report);
    else
        database_run(&report->database, "%s", sums);
}
