/* Each thread's trace points are replayed in order, which gives regions their nesting. */
#include "report/user/regions.h"

#include "analysis/records/histogram.h"
#include "analysis/records/values.h"
#include "analysis/records/walk.h"
#include "common/hash.h"

#include <math.h>

#define FIRST_COUNTER 2 /* among a region's values */
#define MAX_COLUMNS 32  /* of counters; processes may each have others */
#define MAX_PARTS 2048
#define PART_CELLS 14

enum point { OTHER, BEGUN, REGION, VALUE, UNMATCHED };

struct name {
    const char *text;
    uint32_t open; /* in the thread that is being replayed */
};

struct part_key {
    const struct name *name, *parent;
    int64_t site, interval;
};

struct part {
    struct part_key key;
    int64_t count, total_ns, self_ns, min_ns, max_ns, unfinished;
    int64_t counters[MAX_COLUMNS];
    uint32_t histogram[HISTOGRAM_BUCKETS];
};

struct open_region {
    struct name *name, *parent;
    uint32_t depth, site, name_blob;
    int64_t start_ns, inner_ns;
    bool outermost; /* of its name */
};

typedef VECTOR(struct span) span_list;

struct replay {
    struct report *report;
    const struct process *process;
    sqlite3_stmt *part_rows, *value_rows, *unmatched_rows, *unfinished_rows;
    span_list columns;
    struct map names, names_by_blob, parts;
    uint32_t thread;
    /* The innermost open regions, as in the agent: `count` of them, from `first` on. */
    struct open_region ring[REGION_DEPTH];
    size_t first, count;
};

static enum point point_of(const struct function *function)
{
    static const char *const names[] = {"", "begun", "region", "value", "unmatched"};
    if (!function || strcmp(function->api, "user") != 0)
        return OTHER;
    for (enum point point = BEGUN; point <= UNMATCHED; point++)
        if (strcmp(function->name, names[point]) == 0)
            return point == UNMATCHED || function->prototype.count >= 2 ? point : OTHER;
    return OTHER;
}

/* ---- The counters' columns ---- */

static size_t column_place(const span_list *columns, struct span name)
{
    size_t place = 0;
    while (place < columns->count && !span_equal(columns->items[place], name))
        place++;
    return place;
}

static span_list counter_columns(struct report *report)
{
    span_list columns = {0};
    EACH_SELECTED (process, report) {
        EACH (function, (*process)->functions) {
            for (unsigned i = FIRST_COUNTER;
                 point_of(*function) == REGION && i < (*function)->prototype.count; i++) {
                struct span name = (*function)->prototype.parameters[i].name;
                if (column_place(&columns, name) == columns.count && columns.count < MAX_COLUMNS)
                    *PUSH(columns) = name;
            }
        }
    }
    return columns;
}

/* A counter's sum is known where every part with a duration_ns has it: see table_columns. */
void *regions_begin(struct report *report)
{
    struct database *database = &report->database;
    span_list columns = counter_columns(report);
    database_run(database,
                 "CREATE TABLE region_counters (name TEXT);"
                 "CREATE TABLE region_unmatched (process INTEGER, site_id INTEGER, count INTEGER,"
                 " PRIMARY KEY (process, site_id));"
                 "CREATE TABLE unfinished_regions (process INTEGER, thread INTEGER,"
                 " site_id INTEGER, name_blob INTEGER, depth INTEGER, start_ns INTEGER,"
                 " duration_ns INTEGER);"
                 "CREATE TABLE region_parts (process INTEGER, tid INTEGER, site_id INTEGER,"
                 " interval INTEGER, name TEXT, parent TEXT, count INTEGER, total_ns INTEGER,"
                 " self_ns INTEGER, min_ns INTEGER, max_ns INTEGER, unfinished INTEGER,"
                 " duration_ns INTEGER, histogram BLOB)");
    EACH (column, columns)
        database_run(database,
                     "INSERT INTO region_counters VALUES ('%.*q');"
                     "ALTER TABLE region_parts ADD COLUMN \"%.*w\" INTEGER",
                     (int)column->size, column->data, (int)column->size, column->data);
    free(columns.items);
    return report;
}

/* ---- Sums ---- */

static void emit_parts(struct replay *replay)
{
    struct text packed = {0};
    for (size_t i = 0; i < replay->parts.capacity; i++) {
        struct part *part = replay->parts.slots[i].value;
        if (!part)
            continue;
        bool ended = part->count > part->unfinished;
        packed.size = 0;
        if (ended)
            histogram_pack(part->histogram, histogram_bucket((uint64_t)part->min_ns),
                           histogram_bucket((uint64_t)part->max_ns), &packed);
        struct cell cells[PART_CELLS + MAX_COLUMNS] = {
            integer_cell(replay->process->number),
            integer_cell(process_tid(replay->process, replay->thread)),
            integer_cell(part->key.site),
            integer_cell(part->key.interval),
            text_cell(part->key.name->text),
            text_cell(part->key.parent ? part->key.parent->text : NULL),
            integer_cell(part->count),
            integer_cell(part->total_ns),
            integer_cell(part->self_ns),
            integer_cell(ended ? part->min_ns : UNKNOWN),
            integer_cell(ended ? part->max_ns : UNKNOWN),
            integer_cell(part->unfinished),
            integer_cell(part->total_ns),
            {.type = ended ? CELL_BYTES : CELL_EMPTY, .text = {packed.data, packed.size}},
        };
        for (size_t column = 0; column < replay->columns.count; column++)
            cells[PART_CELLS + column] = integer_cell(part->counters[column]);
        database_insert(&replay->report->database, replay->part_rows, cells,
                        PART_CELLS + replay->columns.count);
    }
    text_free(&packed);
    map_clear(&replay->parts, free);
}

static struct part *part_of(struct replay *replay, const struct open_region *region)
{
    int64_t interval_ns = replay->report->translation.interval_ns;
    struct part_key key = {region->name, region->parent, region->site,
                           interval_ns && region->start_ns > 0 ? region->start_ns / interval_ns
                                                               : 0};
    uint64_t hash = hash_bytes(&key, sizeof key);
    struct part *part = map_get(&replay->parts, hash);
    if (part)
        return part;
    if (replay->parts.count == MAX_PARTS)
        emit_parts(replay);
    part = allocate(sizeof *part);
    part->key = key;
    part->min_ns = INT64_MAX;
    map_set(&replay->parts, hash, part);
    return part;
}

/* Damaged times may be of any size. */
static void add_to(int64_t *sum, int64_t value)
{
    if (*sum == UNKNOWN || value == UNKNOWN || __builtin_add_overflow(*sum, value, sum))
        *sum = UNKNOWN;
}

static void add_counters(const struct replay *replay, struct part *part, const struct event *end)
{
    const struct prototype *prototype = end ? &end->site->function->prototype : NULL;
    for (size_t column = 0; column < replay->columns.count; column++) {
        int64_t value = UNKNOWN;
        for (unsigned i = FIRST_COUNTER; end && i < prototype->count && value == UNKNOWN; i++)
            if (span_equal(prototype->parameters[i].name, replay->columns.items[column]))
                value = out_value(end->values[i]);
        add_to(&part->counters[column], value);
    }
}

/* `end` is NULL for a region that is unfinished. */
static void add_region(struct replay *replay, const struct open_region *region, int64_t duration_ns,
                       const struct event *end)
{
    region->name->open--;
    if (!end)
        INSERT(&replay->report->database, replay->unfinished_rows,
               integer_cell(replay->process->number), integer_cell(replay->thread),
               integer_cell(region->site), integer_cell(region->name_blob),
               integer_cell(region->depth), integer_cell(region->start_ns),
               integer_cell(duration_ns));
    if (!selection_has_time(&replay->report->translation.selection, region->start_ns))
        return;
    struct part *part = part_of(replay, region);
    part->count++;
    part->unfinished += !end;
    add_to(&part->self_ns, duration_ns > region->inner_ns ? duration_ns - region->inner_ns : 0);
    if (end) {
        part->histogram[histogram_bucket((uint64_t)duration_ns)]++;
        part->min_ns = duration_ns < part->min_ns ? duration_ns : part->min_ns;
        part->max_ns = duration_ns > part->max_ns ? duration_ns : part->max_ns;
    }
    if (region->outermost) {
        add_to(&part->total_ns, duration_ns);
        add_counters(replay, part, end);
    }
}

/* ---- Nesting ---- */

/* The same text may have been stored more than once. */
static struct name *name_of(struct replay *replay, uint64_t blob)
{
    struct name *name = map_get(&replay->names_by_blob, blob);
    if (name)
        return name;
    const char *text = blob_text(replay->process, blob);
    uint64_t hash = text ? hash_text(text) : 0;
    if (!(name = map_get(&replay->names, hash))) {
        map_set(&replay->names, hash, name = allocate(sizeof *name));
        name->text = text;
    }
    map_set(&replay->names_by_blob, blob, name);
    return name;
}

static struct open_region *innermost(struct replay *replay)
{
    return replay->count ? &replay->ring[(replay->first + replay->count - 1) % REGION_DEPTH] : NULL;
}

static void close_innermost(struct replay *replay, int64_t duration_ns, const struct event *end)
{
    add_region(replay, innermost(replay), duration_ns, end);
    replay->count--;
    if (innermost(replay) && innermost(replay)->inner_ns < (int64_t)MAX_TIME_NS)
        innermost(replay)->inner_ns += duration_ns;
}

static int64_t time_until(const struct open_region *region, int64_t end_ns)
{
    return end_ns > region->start_ns ? end_ns - region->start_ns : 0;
}

static int64_t thread_end_ns(const struct replay *replay)
{
    const struct thread *thread = process_thread(replay->process, replay->thread);
    return thread && thread->end ? timebase_ns(&replay->process->timebase, thread->end)
                                 : replay->process->last_known_ns;
}

/* Gives up the open regions from this depth in, whose ends were not stored. */
static void abandon_from(struct replay *replay, uint64_t depth, int64_t end_ns)
{
    while (innermost(replay) && innermost(replay)->depth >= depth)
        close_innermost(replay, time_until(innermost(replay), end_ns), NULL);
}

/* The outermost makes room. It has lasted until now, and the next of its name counts from here. */
static void evict(struct replay *replay)
{
    struct open_region *oldest = &replay->ring[replay->first];
    replay->first = (replay->first + 1) % REGION_DEPTH;
    replay->count--;
    int64_t duration_ns = time_until(oldest, thread_end_ns(replay));
    oldest->inner_ns += time_until(&replay->ring[replay->first], thread_end_ns(replay));
    add_region(replay, oldest, duration_ns, NULL);
    oldest->name->open++;
}

static void open_region(struct replay *replay, const struct event *event)
{
    uint32_t depth = (uint32_t)event->values[1];
    abandon_from(replay, depth, event->start_ns);
    if (replay->count == REGION_DEPTH)
        evict(replay);
    struct name *name = name_of(replay, event->values[0]);
    struct name *parent = innermost(replay) ? innermost(replay)->name : NULL;
    replay->count++;
    *innermost(replay) = (struct open_region){name,
                                              parent,
                                              depth,
                                              event->site_id,
                                              (uint32_t)event->values[0],
                                              event->start_ns,
                                              .outermost = name->open++ == 0};
}

static void close_region(struct replay *replay, const struct event *event)
{
    uint32_t depth = (uint32_t)event->values[1];
    abandon_from(replay, depth + 1ULL, event->start_ns + event->duration_ns);
    /* Its beginning may be in a chunk that is not selected. */
    if (!innermost(replay) || innermost(replay)->depth != depth ||
        innermost(replay)->name != name_of(replay, event->values[0]))
        open_region(replay, event);
    close_innermost(replay, event->duration_ns, event);
}

static void finish_thread(struct replay *replay)
{
    abandon_from(replay, 0, thread_end_ns(replay));
    emit_parts(replay);
    map_clear(&replay->names_by_blob, NULL);
    map_clear(&replay->names, free);
}

/* ---- Replaying ---- */

static void add_value(struct replay *replay, const struct step *step)
{
    double value;
    memcpy(&value, &step->event.values[1], sizeof value);
    INSERT(&replay->report->database, replay->value_rows, PROCESS_CELLS(step->process),
           integer_cell(step->tid), text_cell(blob_text(step->process, step->event.values[0])),
           integer_cell(step->event.start_ns),
           isfinite(value) ? real_cell(value) : text_cell(NULL));
}

static void replay_process(struct replay *replay, const struct process *process)
{
    const struct selection *selection = &replay->report->translation.selection;
    uint8_t *points OWNED = allocate(process->sites.count + 1);
    int64_t *unmatched OWNED = allocate((process->sites.count + 1) * sizeof *unmatched);
    bool any = false;
    for (size_t id = 0; id < process->sites.count; id++)
        any |= points[id] = (uint8_t)point_of(process->sites.items[id].function);
    if (!any)
        return;
    /* A region that starts in the selected time may end after it. */
    struct selection wanted = {
        .categories = CATEGORY_USER, .from_ns = selection->from_ns, .until_ns = INT64_MAX};
    struct walk *walk = walk_new(&wanted, BY_THREAD);
    walk_add_process(walk, replay->process = process);
    for (const struct step *step; (step = walk_next(walk));) {
        enum point point = points[step->event.site_id];
        if (step->thread != replay->thread)
            finish_thread(replay);
        replay->thread = step->thread;
        if (point == BEGUN)
            open_region(replay, &step->event);
        else if (point == REGION)
            close_region(replay, &step->event);
        else if (point == VALUE && selection_has_time(selection, step->event.start_ns))
            add_value(replay, step);
        else if (point == UNMATCHED && selection_has_time(selection, step->event.start_ns))
            unmatched[step->event.site_id]++;
    }
    finish_thread(replay);
    walk_free(walk);
    for (size_t id = 0; id < process->sites.count; id++)
        if (unmatched[id])
            INSERT(&replay->report->database, replay->unmatched_rows, integer_cell(process->number),
                   integer_cell((int64_t)id), integer_cell(unmatched[id]));
}

void regions_fill(void *state)
{
    struct report *report = state;
    if (!(report->translation.selection.categories & CATEGORY_USER))
        return;
    struct replay *replay OWNED = allocate(sizeof *replay);
    replay->report = report;
    replay->part_rows = database_inserter(&report->database, "region_parts");
    replay->value_rows = database_inserter(&report->database, "series");
    replay->unmatched_rows = database_inserter(&report->database, "region_unmatched");
    replay->unfinished_rows = database_inserter(&report->database, "unfinished_regions");
    replay->columns = counter_columns(report);
    EACH_SELECTED (process, report)
        replay_process(replay, *process);
    sqlite3_finalize(replay->part_rows);
    sqlite3_finalize(replay->value_rows);
    sqlite3_finalize(replay->unmatched_rows);
    sqlite3_finalize(replay->unfinished_rows);
    free(replay->columns.items);
}
