/* The sums of samples, and the names that they refer to, as rows of the database. */
#include "analysis/symbols/managed.h"
#include "report/cpu/cpu.h"
#include "support/messages.h"

#define PART "process INTEGER, tid INTEGER, interval INTEGER, event TEXT, "
#define PART_CELLS(sum) \
    integer_cell((sum)->series.process->number), integer_cell((sum)->series.tid), \
        integer_cell((sum)->interval), text_cell((sum)->series.event->name)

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

struct rows {
    struct report *report;
    struct map named; /* the subjects whose names are in the database */
    struct map real_paths;
    bool has_all_lines;            /* installed libraries' debug files are slow to read */
    VECTOR(struct frame *) frames; /* those with samples, whose rows come last */
    sqlite3_stmt *parts[SUM_KINDS], *names[SUM_KINDS];
};

static bool is_new(struct rows *rows, const void *subject)
{
    if (map_get(&rows->named, (uintptr_t)subject))
        return false;
    map_set(&rows->named, (uintptr_t)subject, rows);
    return true;
}

static uint32_t name_stack(struct rows *rows, const struct stack *stack)
{
    struct text text = {0};
    if (is_new(rows, stack)) {
        text_add_stack(&text, stack);
        INSERT(&rows->report->database, rows->names[BY_STACK], integer_cell(stack->id),
               span_cell((struct span){text.data, text.size}));
    }
    text_free(&text);
    return stack->id;
}

static uint32_t name_function(struct rows *rows, const struct code_function *function)
{
    if (is_new(rows, function))
        INSERT(&rows->report->database, rows->names[BY_FUNCTION], integer_cell(function->id),
               text_cell(function->name), text_cell(function->module));
    return function->id;
}

static const char *real_path_of(struct rows *rows, const char *path)
{
    char *real = path ? map_get(&rows->real_paths, (uintptr_t)path) : NULL;
    if (path && !real && (real = realpath(path, NULL)))
        map_set(&rows->real_paths, (uintptr_t)path, real);
    return real;
}

/* Its line is looked for at the end, so that other threads can unpack the DWARF meanwhile. */
static uint32_t name_frame(struct rows *rows, struct frame *frame)
{
    if (is_new(rows, frame))
        *PUSH(rows->frames) = frame;
    return frame->id;
}

static void write_frame(struct rows *rows, struct frame *frame)
{
    const struct code_function *function = frame_shown_function(frame);
    char *address OWNED = format("0x%llx", (unsigned long long)frame->address);
    const char *path = real_path_of(rows, frame->path);
    if (rows->has_all_lines || frame_is_in_users_binary(frame))
        frame_find_line(frame);
    INSERT(&rows->report->database, rows->names[BY_FRAME], integer_cell(frame->id),
           integer_cell(name_function(rows, function)), text_cell(path),
           text_cell(function->module && !frame_is_managed(frame) ? address : NULL),
           text_cell(frame->symbol),
           integer_cell(frame->size ? (int64_t)(frame->address - frame->start) : UNKNOWN),
           integer_cell(frame->size ? (int64_t)frame->size : UNKNOWN), text_cell(frame->file),
           integer_cell(frame->file ? frame->line : UNKNOWN));
}

static void write_sum(void *context, const struct sample_sum *sum)
{
    struct rows *rows = context;
    struct database *database = &rows->report->database;
    const struct sampled_event *event = sum->series.event;
    uint32_t id = sum->kind == BY_STACK      ? name_stack(rows, sum->subject)
                  : sum->kind == BY_FUNCTION ? name_function(rows, sum->subject)
                                             : name_frame(rows, sum->subject);
    if (sum->kind == BY_FUNCTION)
        INSERT(database, rows->parts[sum->kind], PART_CELLS(sum), integer_cell(id),
               integer_cell(sum->self), integer_cell(sum->total),
               integer_cell(event->is_clock ? (int64_t)event->period : UNKNOWN));
    else
        INSERT(database, rows->parts[sum->kind], PART_CELLS(sum), integer_cell(id),
               integer_cell(sum->self));
}

static void sum_samples(struct report *report)
{
    static const char *const parts[] = {"stack_parts", "function_parts", "place_parts"};
    static const char *const names[] = {"stack_names", "function_names", "places"};
    struct rows rows = {report, .has_all_lines = !run_is_sampled_by_default(&report->run)};
    progress_step("naming samples");
    for (enum sum_kind kind = BY_STACK; kind < SUM_KINDS; kind++) {
        rows.parts[kind] = database_inserter(&report->database, parts[kind]);
        rows.names[kind] = database_inserter(&report->database, names[kind]);
    }
    struct sample_summing summing = {report_sample_symbols(report), report->translation.interval_ns,
                                     report->translation.jobs - 1, write_sum, &rows};
    size_t unreadable = samples_sum(&report->run, &report->translation.selection, &summing);
    if (unreadable)
        run_add_damage(&report->run, "%s: skipped %zu damaged chunks of samples and readings",
                       report->directory, unreadable);
    database_run(&report->database, "%s", sums);
    EACH (frame, rows.frames)
        write_frame(&rows, *frame);
    free(rows.frames.items);
    for (enum sum_kind kind = BY_STACK; kind < SUM_KINDS; kind++) {
        sqlite3_finalize(rows.parts[kind]);
        sqlite3_finalize(rows.names[kind]);
    }
    map_clear(&rows.named, NULL);
    map_clear(&rows.real_paths, free);
}

void add_sample_parts(struct report *report)
{
    database_run(&report->database, "%s", schema);
    if (report->run.sample_files.count > 0)
        sum_samples(report);
    else
        database_run(&report->database, "%s", sums);
}
