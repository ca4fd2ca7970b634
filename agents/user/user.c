/* The user agent: the trace points of calltap.h. */
#include "agents/counters/counters.h"
#include "agents/counters/thinning.h"
#include "include/calltap.h"
#include "preload/agent.h"

#include <pthread.h>

#define LONGEST_NAME 256
#define REGIONS_IN_BLOCK 16
#define BLOCKS (REGION_DEPTH / REGIONS_IN_BLOCK)
#define THINNED_NAMES 1024 /* of a thread; two that share an entry are read more often */
#define BLOCK_SIZE (REGIONS_IN_BLOCK * sizeof(struct region))

struct region {
    struct call call;
    uint32_t name, depth;
    uint32_t epoch; /* in a forked child, the regions that were open are the parent's */
    unsigned weight;
    struct counter_readings counters;
};

/*
 * A thread's open regions. They take none of the runtime's frames, so the calls inside them stay
 * on the ordinary path. The innermost are kept, and a missing calltap_end() never fills the ring.
 */
struct nest {
    uint32_t depth;
    uint32_t epoch; /* of `latest` and the names */
    struct counter_readings latest;
    struct region *later_blocks[BLOCKS]; /* of the ring, each mapped when it is reached */
    struct region first_block[REGIONS_IN_BLOCK];
    struct thinned_name {
        uint32_t name;
        struct thinning thinning;
    } names[THINNED_NAMES];
};

static struct agent agent = {
    .name = "user", .category = CATEGORY_USER, .chosen_by = AGENT_BIT(user)};
static struct function region_call, mark_call, value_call, pause_call, resume_call;
static struct function begun_fact, unmatched_fact, sampled_fact;
static pthread_key_t nest_key;
static bool prepared, key_is_sought, has_key;
static __thread struct nest *threads_nest;

static void free_nest(void *memory)
{
    struct nest *nest = memory;
    threads_nest = NULL;
    for (unsigned block = 0; block < BLOCKS; block++)
        if (nest->later_blocks[block])
            calltap_unmap(nest->later_blocks[block], BLOCK_SIZE);
    calltap_unmap(nest, sizeof *nest);
}

/* NULL where its block has no memory. */
static struct region *region_at(struct nest *nest, uint32_t depth, bool beginning)
{
    uint32_t index = depth % REGION_DEPTH;
    if (LIKELY(index < REGIONS_IN_BLOCK))
        return &nest->first_block[index];
    struct region **block = &nest->later_blocks[index / REGIONS_IN_BLOCK];
    if (!*block && beginning)
        *block = calltap_map(-1, 0, BLOCK_SIZE);
    return *block ? *block + index % REGIONS_IN_BLOCK : NULL;
}

static void prepare(void)
{
    static char region[64 + MAX_COUNTERS * (EVENT_NAME_SIZE + 16)];
    char *at = stpcpy(region, "void region(text name, uint depth");
    for (unsigned i = 0; i < calltap_counters_count(); i++)
        at = stpcpy(stpcpy(at, ", out size "), calltap_counter_name(i));
    stpcpy(at, ")");
    begun_fact.fact = unmatched_fact.fact = sampled_fact.fact = true;
    calltap_describe(&region_call, &agent, region);
    calltap_describe(&mark_call, &agent, "void mark(text name)");
    calltap_describe(&value_call, &agent, "void value(text name, double value)");
    calltap_describe(&pause_call, &agent, "void pause(void)");
    calltap_describe(&resume_call, &agent, "void resume(void)");
    calltap_describe(&begun_fact, &agent, "void begun(text name, uint depth)");
    calltap_describe(&unmatched_fact, &agent, "void unmatched(void)");
    calltap_describe(&sampled_fact, &agent, "void sampled(" SAMPLED_PARAMETERS ")");
}

static void create_key(void)
{
    has_key = pthread_key_create(&nest_key, free_nest) == 0;
}

/* The key only frees it. A program with one thread needs none, and on an older glibc has none. */
static struct nest *own_nest(void)
{
    if (LIKELY(threads_nest))
        return threads_nest;
    if (!is_single_threaded())
        calltap_once(&key_is_sought, create_key);
    struct own_work work = own_work_begin(false);
    struct nest *nest = threads_nest = calltap_map(-1, 0, sizeof *nest);
    if (nest && has_key)
        pthread_setspecific(nest_key, nest);
    own_work_end(work);
    return nest;
}

static uint32_t name_id(const char *name, long length)
{
    if (!name)
        return 0;
    size_t size = length < 0 ? strnlen(name, LONGEST_NAME + 1) : (size_t)length;
    if (size > LONGEST_NAME)
        NOTE_ONCE("names of trace points were cut at 256 bytes");
    return calltap_blob(name, size < LONGEST_NAME ? size : LONGEST_NAME);
}

static struct thinning *thinning_of(struct nest *nest, uint32_t name)
{
    struct thinned_name *entry = &nest->names[name % THINNED_NAMES];
    if (!LIKELY(entry->name == name))
        *entry = (struct thinned_name){.name = name};
    return &entry->thinning;
}

static void begin_counting(struct nest *nest, struct region *region)
{
    uint64_t began = region->call.start;
    if (!LIKELY(nest->epoch == region->epoch)) {
        if (nest->epoch)
            memset(nest->names, 0, sizeof nest->names);
        nest->epoch = region->epoch;
        nest->latest.ended = 0;
    }
    region->weight =
        calltap_counters_may_thin() ? thinning_next(thinning_of(nest, region->name)) : WEIGHT_EXACT;
    if (region->weight != WEIGHT_UNREAD || began - nest->latest.ended > stale_ticks()) {
        calltap_counters_read(&nest->latest);
        calltap_add_overhead(began);
    }
    memcpy(&region->counters, &nest->latest,
           offsetof(struct counter_readings, counters) +
               calltap_counters_count() * sizeof *nest->latest.counters);
    region->call.start = recorder_now();
}

static void end_counting(struct nest *nest, const struct region *region, uint64_t *values)
{
    uint64_t duration = region->call.end - region->call.start;
    memset(values, 0, MAX_COUNTERS * sizeof *values);
    thinning_ended(thinning_of(nest, region->name), duration, 2 * (uint32_t)stale_ticks());
    if (region->weight == WEIGHT_UNREAD && LIKELY(duration < stale_ticks()))
        return;
    calltap_counters_read(&nest->latest);
    uint64_t window_ns = nest->latest.began_ns - region->counters.began_ns;
    if (region->weight != WEIGHT_UNREAD || window_ns >= LONG_WORK_NS) {
        calltap_counters_between(&region->counters, &nest->latest, values);
        if (region->weight != WEIGHT_EXACT)
            calltap_fact(&sampled_fact, &region->call, (uint64_t[]){region->weight, window_ns});
    }
    calltap_add_overhead(region->call.end);
}

/* These two do as calltap_begin_span and calltap_end_span, with the ordinary path inlined. */
static bool begin_call(struct call *call, struct origin origin)
{
    const struct site *site = ordinary_site(&region_call, origin.address);
    if (!LIKELY(site))
        return calltap_begin_span(call, &region_call, origin);
    uint64_t now = recorder_now();
    *call = (struct call){&region_call, origin,   calltap_thread.slot,  now,
                          now,          site->id, .mode = CALL_RECORDED};
    return true;
}

static void end_call(const struct call *call, const uint64_t *values)
{
    const struct site *site = ordinary_site(&region_call, call->origin.address);
    if (!LIKELY(site && site->id == call->site && call->mode == CALL_RECORDED &&
                span_store(site, &region_call, call->start, call->end, values)))
        calltap_end_span(call, values);
}

static void begin(struct nest *nest, struct origin origin, const char *name, long length)
{
    /* The entry is taken first, since a signal handler may have regions of its own. */
    uint32_t depth = nest->depth++;
    SIGNAL_FENCE();
    struct region *region = region_at(nest, depth, true);
    if (!region)
        return;
    region->depth = depth;
    if (!begin_call(&region->call, origin))
        return;
    region->epoch = calltap_recorder.epoch;
    region->name = name_id(name, length);
    const uint64_t values[] = {region->name, depth};
    const struct site *site = ordinary_site(&begun_fact, origin.address);
    if (!LIKELY(site &&
                span_store(site, &begun_fact, region->call.start, region->call.end, values)))
        calltap_fact(&begun_fact, &region->call, values);
    if (calltap_counters_count() > 0)
        begin_counting(nest, region);
}

static void drop_region(void)
{
    if (calltap_is_recording())
        calltap_count_dropped(OMITTED_UNCOUNTED);
}

static void end(struct nest *nest, struct origin origin)
{
    if (nest->depth == 0) {
        struct call call;
        if (calltap_begin_span(&call, &region_call, origin))
            calltap_fact(&unmatched_fact, &call, NULL);
        return;
    }
    struct region *region = region_at(nest, nest->depth - 1, false);
    if (!region || region->depth != nest->depth - 1) {
        NOTE_ONCE("its regions were nested over 1,024 deep, or memory ran out; the outer ones have "
                  "no end");
        drop_region();
    } else if (call_is_counted(&region->call) && region->epoch == calltap_recorder.epoch) {
        uint64_t values[2 + MAX_COUNTERS];
        region->call.end = recorder_now();
        values[0] = region->name;
        values[1] = region->depth;
        if (calltap_counters_count() > 0)
            end_counting(nest, region, values + 2);
        end_call(&region->call, values);
    }
    SIGNAL_FENCE();
    nest->depth--;
}

static void instant(struct function *function, struct origin origin, const char *name, long length,
                    double number)
{
    struct call call;
    if (!calltap_begin_span(&call, function, origin))
        return;
    uint64_t values[2] = {function->count ? name_id(name, length) : 0};
    memcpy(&values[1], &number, sizeof number);
    calltap_end_span(&call, values);
}

EXPORT void calltap_trace_point(int point, const char *name, long length, double value)
{
    struct nest *nest;
    calltap_once(&prepared, prepare);
    if (point == CALLTAP_BEGIN && (nest = own_nest())) {
        begin(nest, ORIGIN, name, length);
    } else if (point == CALLTAP_END && (nest = own_nest())) {
        end(nest, ORIGIN);
    } else if (point == CALLTAP_END) {
        drop_region();
    } else if (point == CALLTAP_MARK || point == CALLTAP_VALUE) {
        instant(point == CALLTAP_MARK ? &mark_call : &value_call, ORIGIN, name, length, value);
    } else if (point == CALLTAP_PAUSE) {
        instant(&pause_call, ORIGIN, NULL, 0, 0);
        calltap_set_paused(true);
    } else if (point == CALLTAP_RESUME) {
        calltap_set_paused(false);
        instant(&resume_call, ORIGIN, NULL, 0, 0);
    }
}
