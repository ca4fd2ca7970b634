/* Finding HotSpot in the process, walking the calling thread's frames, and telling its waits apart.
 */
#include "agents/java/java.h"
#include "preload/known_stacks.h"

#include <pthread.h>
#include <sys/auxv.h>

#define LARGEST_STACK (1ULL << 30)

#define LOCK_FILES \
    "java/util/concurrent/locks/ReentrantLock.java," \
    "java/util/concurrent/locks/ReentrantReadWriteLock.java," \
    "java/util/concurrent/locks/StampedLock.java"

static struct managed_language java;
static struct hotspot layout;
static bool was_opened, is_readable;

RUNS_AT_START static bool adopt(const struct link_map *map, const struct exports *exports)
{
    (void)map;
    return exports->find(exports, HOTSPOT_MARK) != 0;
}

/* A newer JVM may have the same fields and another layout of frames, and reads here are on trust.
 */
static void open_layout(void)
{
    struct checked_memory memory = checked_memory();
    const struct module_exports exports = exports_of(java.map);
    is_readable =
        hotspot_open(&layout, &memory.memory, &exports.exports) && layout.version <= HOTSPOT_NEWEST;
    layout.image = java.start;
    layout.image_size = java.size;
}

const struct hotspot *java_layout(void)
{
    if (!java.map)
        return NULL;
    calltap_once(&was_opened, open_layout);
    return is_readable ? &layout : NULL;
}

/* libc keeps a thread's descriptor at the top of its stack, but for the first thread's. */
static uintptr_t top_of_stack(uintptr_t sp)
{
    uintptr_t top = (uintptr_t)pthread_self();
    if (top - sp > LARGEST_STACK)
        top = getauxval(AT_RANDOM);
    return top - sp > LARGEST_STACK ? sp : top;
}

static bool begin(struct managed_walk *walk, struct origin origin)
{
    struct hotspot_cursor *cursor = &walk->java.cursor;
    (void)origin;
    *cursor = (struct hotspot_cursor){0};
    if (!find_generated_caller(cursor) || !java_layout() || !hotspot_has_code(&layout, cursor->pc))
        return false;
    cursor->stack = (const uint8_t *)(cursor->stack_low = cursor->sp);
    cursor->stack_high = top_of_stack(cursor->sp);
    return true;
}

static uint64_t next(struct managed_walk *walk)
{
    if (hotspot_next(&layout, NULL, &walk->java.cursor, &walk->java.frame))
        return walk->java.frame.key;
    walk->is_whole = walk->java.cursor.is_whole;
    return 0;
}

static uint64_t find_known(const uint64_t *known, struct origin origin, enum managed_reach reach)
{
    return known_stack_of_thread(known, origin, reach, begin, next);
}

static bool describe(const struct managed_walk *walk, struct memory *memory, unsigned depth,
                     struct managed_frame *frame)
{
    return hotspot_describe(&layout, memory, &walk->java.frame, depth, frame);
}

/*
 * The JVM may stop a thread anywhere, to collect garbage or to load a class, so only a thread that
 * parks waits for a lock. A condition's wait takes its lock again without a frame of its class.
 */
static enum lock_verdict judge(const struct managed_frame *frame, enum managed_owner owner,
                               bool is_innermost)
{
    if (is_innermost && !span_matches_any(span_of(frame->function), "*Unsafe.park"))
        return VERDICT_IDLE;
    if (span_matches_any(span_of(frame->file), LOCK_FILES))
        return VERDICT_LOCK;
    return owner == MANAGED_BY_RUNTIME ? VERDICT_NONE : VERDICT_IDLE;
}

/* Each thread parks on conditions of its own, for whatever it waits. */
static bool begin_lock_call(struct handoff *handoff)
{
    if (handoff->step <= STEP_WAIT || !is_runtimes_code(&java, handoff->origin.address))
        return false;
    if (handoff->step == STEP_SIGNAL) {
        if (handoff_find_waiters(handoff))
            handoff_locate(handoff, REACH_CALLERS);
    } else if (handoff_locate(handoff, REACH_CALLERS) || java_awaits_monitor) {
        handoff_wait(handoff, java_awaits_monitor ? HANDOFF_JAVA_MONITOR : HANDOFF_JAVA_LOCK);
    }
    return true;
}

static struct managed_language java AT_START = {
    .id = LANGUAGE_JAVA,
    .adopt = adopt,
    .begin = begin,
    .next = next,
    .find_known = find_known,
    .describe = describe,
    .judge = judge,
    .begin_lock_call = begin_lock_call,
};

__attribute__((constructor)) static void load(void)
{
    managed_register(&java);
}
