/* Each thread's trace points are replayed in order, which gives regions their nesting. */
#include "analysis/regions/regions.h"

#include "analysis/records/aggregate.h"
#include "analysis/records/cursor.h"
#include "analysis/records/estimates.h"
#include "analysis/records/histogram.h"
#include "analysis/records/values.h"
#include "support/dictionary.h"

#define FIRST_COUNTER 2 /* among a region's values */
#define MAX_PARTS 2048
#define MAX_IDLE_NAMES 8192 /* past this many, those that are not open are forgotten */

enum point { OTHER, BEGUN, REGION, VALUE, SAMPLED, UNMATCHED };

struct name {
    const char *text;
    uint32_t open; /* in the thread that is being replayed */
};

struct part_key {
    const struct name *name, *parent;
    int64_t site, interval;
    uint32_t reading, weight; /* an enum reading_kind, and for a sample its weight */
};

struct part {
    struct part_key key;
    int64_t count, total_ns, self_ns, min_ns, max_ns, unfinished;
    int64_t counters[MAX_REGION_COUNTERS];
    uint32_t *histogram; /* NULL while all that ended took the same time */
};

struct open_region {
    struct name *name, *parent;
    uint32_t depth, site, name_blob;
    int64_t start_ns, inner_ns;
    bool outermost; /* of its name */
};

struct replay {
    const struct region_analysis *analysis;
    const struct process *process;
    struct dictionary names, parts;
    struct map names_by_blob;
    size_t kept_names;   /* when the others were last forgotten */
    struct name unknown; /* of a region whose name could not be stored */
    uint32_t thread;
    bool is_thinned;              /* the counters of some regions were passed over */
    struct counter_sample sample; /* of the region that ends next */
    /* The innermost open regions, as in the agent: `count` of them, from `first` on. */
    struct open_region ring[REGION_DEPTH];
    size_t first, count;
    uint32_t histogram[HISTOGRAM_BUCKETS]; /* for packing a part that has none */
};

static enum point point_of(const struct function *function)
{
    static const char *const names[] = {"", "begun", "region", "value", "sampled", "unmatched"};
    if (!function || strcmp(function->api, "user") != 0)
        return OTHER;
    for (enum point point = BEGUN; point <= UNMATCHED; point++)
        if (strcmp(function->name, names[point]) == 0)
            return point == UNMATCHED || function->prototype.count >= 2 ? point : OTHER;
    return OTHER;
}

static bool has_counter(const counter_list *counters, struct span name)
{
    EACH (counter, *counters)
        if (span_equal(*counter, name))
            return true;
    return false;
}

bool region_counters_add(counter_list *counters, const struct process *process)
{
    bool all = true;
    EACH (function, process->functions) {
        for (unsigned i = FIRST_COUNTER;
             point_of(*function) == REGION && i < (*function)->prototype.count; i++) {
            struct span name = (*function)->prototype.parameters[i].name;
            if (!has_counter(counters, name) && counters->count < MAX_REGION_COUNTERS)
                *PUSH(*counters) = name;
            all &= has_counter(counters, name);
        }
    }
    return all;
}

/* ---- Sums ---- */

static void free_part(void *part)
{
    free(((struct part *)part)->histogram);
    free(part);
}

static void emit_parts(struct replay *replay)
{
    const struct region_listener *listener = &replay->analysis->listener;
    struct text packed = {0};
    EACH (entry, replay->parts) {
        struct part *part = entry->value;
        bool ended = part->count > part->unfinished;
        packed.size = 0;
        if (ended && !part->histogram)
            replay->histogram[histogram_bucket((uint64_t)part->min_ns)] =
                (uint32_t)(part->count - part->unfinished);
        if (ended)
            histogram_pack(part->histogram ? part->histogram : replay->histogram,
                           histogram_bucket((uint64_t)part->min_ns),
                           histogram_bucket((uint64_t)part->max_ns), &packed);
        listener->part(listener->context,
                       &(struct region_part){replay->process,
                                             replay->thread,
                                             part->key.site,
                                             part->key.interval,
                                             part->key.name->text,
                                             part->key.parent ? part->key.parent->text : NULL,
                                             part->count,
                                             part->unfinished,
                                             part->total_ns,
                                             part->self_ns,
                                             ended ? part->min_ns : UNKNOWN,
                                             ended ? part->max_ns : UNKNOWN,
                                             {(const uint8_t *)packed.data, packed.size},
                                             part->counters,
                                             part->key.reading == READ_EXACTLY ? 0 : part->count,
                                             part->key.weight ? part->key.weight : UNKNOWN});
    }
    text_free(&packed);
    dictionary_clear(&replay->parts, free_part);
}

static enum reading_kind reading_of(const struct replay *replay, const struct open_region *region,
                                    const struct event *end)
{
    if (!replay->is_thinned || !end || !region->outermost)
        return READ_EXACTLY;
    for (unsigned i = FIRST_COUNTER; i < end->site->function->prototype.count; i++)
        if (out_value(end->values[i]) != UNKNOWN)
            return reading_kind_of(replay->sample, end->duration_ns);
    return READ_NEVER;
}

static struct part *part_of(struct replay *replay, const struct open_region *region,
                            enum reading_kind reading)
{
    struct part_key key = {
        region->name, region->parent,
        region->site, interval_at(replay->analysis->interval_ns, region->start_ns),
        reading,      reading == READ_AS_SAMPLE ? (uint32_t)replay->sample.weight : 0};
    if (replay->parts.count == MAX_PARTS && !dictionary_get(&replay->parts, KEY_OF(key)))
        emit_parts(replay);
    struct part *part = dictionary_value(&replay->parts, KEY_OF(key), sizeof *part);
    if (part->count == 0) {
        part->key = key;
        part->min_ns = INT64_MAX;
    }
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
    for (size_t index = 0; index < replay->analysis->counters.count; index++) {
        int64_t value = UNKNOWN;
        for (unsigned i = FIRST_COUNTER; end && i < prototype->count && value == UNKNOWN; i++)
            if (span_equal(prototype->parameters[i].name, replay->analysis->counters.items[index]))
                value = counter_within(out_value(end->values[i]), prototype->parameters[i].name,
                                       replay->sample, end->duration_ns);
        add_to(&part->counters[index], value);
    }
}

/* After it has been counted. A histogram is large, and many names occur only once. */
static void add_duration(struct part *part, int64_t duration_ns)
{
    const int64_t earlier = part->count - part->unfinished - 1;
    if (!part->histogram && earlier > 0 && duration_ns != part->min_ns) {
        part->histogram = allocate(HISTOGRAM_BUCKETS * sizeof *part->histogram);
        part->histogram[histogram_bucket((uint64_t)part->min_ns)] = (uint32_t)earlier;
    }
    if (part->histogram)
        part->histogram[histogram_bucket((uint64_t)duration_ns)]++;
    part->min_ns = duration_ns < part->min_ns ? duration_ns : part->min_ns;
    part->max_ns = duration_ns > part->max_ns ? duration_ns : part->max_ns;
}

/* `end` is NULL for a region that is unfinished. */
static void add_region(struct replay *replay, const struct open_region *region, int64_t duration_ns,
                       const struct event *end)
{
    const struct region_listener *listener = &replay->analysis->listener;
    region->name->open--;
    if (!end)
        listener->unfinished(listener->context,
                             &(struct unfinished_region){
                                 replay->process, replay->thread, region->site, region->name_blob,
                                 region->depth, region->start_ns, duration_ns});
    if (!selection_has_time(replay->analysis->selection, region->start_ns))
        return;
    struct part *part = part_of(replay, region, reading_of(replay, region, end));
    part->count++;
    part->unfinished += !end;
    add_to(&part->self_ns, duration_ns > region->inner_ns ? duration_ns - region->inner_ns : 0);
    if (end)
        add_duration(part, duration_ns);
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
    name = text ? dictionary_value(&replay->names, span_of(text), sizeof *name) : &replay->unknown;
    name->text = text;
    map_set(&replay->names_by_blob, blob, name);
    return name;
}

/* A program may make a new name for each region. The parent of an open region is open too. */
static void forget_idle_names(struct replay *replay)
{
    struct dictionary kept = {0};
    emit_parts(replay);
    EACH (entry, replay->names) {
        if (((struct name *)entry->value)->open == 0)
            continue;
        dictionary_add(&kept, entry->key)->value = entry->value;
        entry->value = NULL;
    }
    map_clear(&replay->names_by_blob, NULL);
    dictionary_clear(&replay->names, free);
    replay->names = kept;
    replay->kept_names = kept.count;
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

/* Drops the outermost region from a full ring, as unfinished. Its name stays open, so that the
 * regions of that name inside it do not count its time again. */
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
    if (replay->names_by_blob.count > MAX_IDLE_NAMES + replay->kept_names)
        forget_idle_names(replay);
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
    replay->sample = (struct counter_sample){0};
}

static void finish_thread(struct replay *replay)
{
    abandon_from(replay, 0, thread_end_ns(replay));
    emit_parts(replay);
    map_clear(&replay->names_by_blob, NULL);
    dictionary_clear(&replay->names, free);
    replay->unknown.open = 0;
    replay->kept_names = 0;
    replay->sample = (struct counter_sample){0};
}

/* ---- Replaying ---- */

static void add_value(const struct region_listener *listener, const struct thread_cursor *cursor)
{
    double value;
    memcpy(&value, &cursor->event.values[1], sizeof value);
    listener->value(listener->context, cursor->process, cursor->tid,
                    blob_text(cursor->process, cursor->event.values[0]), cursor->event.start_ns,
                    value);
}

/* `points` and `unmatched` are by site. */
static void replay_thread(struct replay *replay, struct thread_cursor *cursor,
                          const uint8_t *points, int64_t *unmatched)
{
    const struct selection *selection = replay->analysis->selection;
    const struct event *event = &cursor->event;
    replay->thread = cursor->thread;
    while (cursor_next(cursor, true)) {
        enum point point = points[event->site_id];
        if (point == BEGUN)
            open_region(replay, event);
        else if (point == REGION)
            close_region(replay, event);
        else if (point == SAMPLED)
            replay->sample =
                (struct counter_sample){(uint32_t)event->values[0], event->values[1] & INT64_MAX};
        else if (point == VALUE && selection_has_time(selection, event->start_ns))
            add_value(&replay->analysis->listener, cursor);
        else if (point == UNMATCHED && selection_has_time(selection, event->start_ns))
            unmatched[event->site_id]++;
    }
    finish_thread(replay);
}

void regions_analyse(const struct region_analysis *analysis, const struct process *process)
{
    uint8_t *points OWNED = allocate(process->sites.count + 1);
    bool any = false;
    for (size_t id = 0; id < process->sites.count; id++)
        any |= points[id] = (uint8_t)point_of(process->sites.items[id].function);
    if (!any)
        return;

    int64_t *unmatched OWNED = allocate(process->sites.count * sizeof *unmatched);
    struct replay *replay OWNED = allocate(sizeof *replay);
    replay->analysis = analysis;
    replay->process = process;
    replay->is_thinned = memchr(points, SAMPLED, process->sites.count) != NULL;
    /* A region that starts in the selected time may end after it. */
    struct scan scan = scan_begin(&(struct selection){.categories = CATEGORY_USER,
                                                      .from_ns = analysis->selection->from_ns,
                                                      .until_ns = INT64_MAX});
    scan.chunks = process->chunks.count;
    EACH_THREAD_RANGE (chunks, process) {
        struct thread_cursor cursor = cursor_begin(&scan, process, chunks);
        replay_thread(replay, &cursor, points, unmatched);
    }
    scan_end(&scan);
    for (uint32_t id = 0; id < process->sites.count; id++)
        if (unmatched[id])
            analysis->listener.unmatched(analysis->listener.context, process, id, unmatched[id]);
}
