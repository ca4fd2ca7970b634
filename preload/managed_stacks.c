/*
 * The managed stacks of traced calls. A walk only hashes its frames, and looks each prefix up until
 * it meets one that was stored. Names and lines are read when a stack is first seen.
 */
#include "preload/managed.h"

#include "common/hash.h"
#include "preload/runtime.h"

#define MAX_FRAMES 128
#define CALLERS_KEPT 3 /* beyond the user's line, for --library */

/* Each stack brings a few sites. Past the first of these numbers, it is cut to its line. */
#define MANY_SITES (MAX_SITES / 3)
#define TOO_MANY_SITES (2 * MANY_SITES)
#define MAX_WHOLE_STACKS 32768

/* An entry is the top of a hash, over these. */
#define CACHE_SIZE 32768
#define CACHE_PROBES 4
#define WAITS_FOR_LOCK (1U << 16)
#define ENTRY_BITS (2 * WAITS_FOR_LOCK - 1)
#define ENDED 1 /* in place of a frame's key */

static uint64_t cache_find(const uint64_t *cache, uint64_t hash)
{
    for (unsigned probe = 0; probe < CACHE_PROBES; probe++) {
        uint64_t entry = __atomic_load_n(&cache[(hash + probe) % CACHE_SIZE], __ATOMIC_ACQUIRE);
        if (!entry || (entry ^ hash) <= ENTRY_BITS)
            return entry;
    }
    return 0;
}

static uint64_t cache_add(uint64_t *cache, uint64_t hash, uint64_t value)
{
    static unsigned victim;
    unsigned probe = 0;
    while (probe < CACHE_PROBES && cache[(hash + probe) % CACHE_SIZE])
        probe++;
    probe = probe < CACHE_PROBES ? probe : victim++ % CACHE_PROBES;
    const uint64_t entry = (hash & ~(uint64_t)ENTRY_BITS) | value;
    __atomic_store_n(&cache[(hash + probe) % CACHE_SIZE], entry, __ATOMIC_RELEASE);
    return entry;
}

/* ---- A stack that is new ---- */

struct request {
    const struct managed_language *language;
    struct managed_walk walk;
    enum managed_reach reach;
    uint64_t entry;
};

struct listing {
    struct listed_frame {
        uint32_t function, file; /* blobs */
        uint32_t line, is_entry;
    } frames[MAX_FRAMES];
    unsigned count;
    unsigned wanted; /* frames in all, which the user's line may lower */
    unsigned site;   /* the index of that line; until it is found, of the best so far */
    enum managed_owner site_owner;
    enum lock_verdict verdict;
    bool is_whole;
};

static void list_frame(struct listing *listing, const struct request *request,
                       const struct managed_frame *frame)
{
    const enum managed_owner owner =
        managed_owner_of(request->language->id, frame->function, frame->file);
    if (!listing->verdict)
        listing->verdict = request->language->judge(frame, owner, listing->count == 0);
    if (owner < listing->site_owner) {
        listing->site = listing->count;
        listing->site_owner = owner;
        if (owner == MANAGED_BY_USER && request->reach != REACH_ALL &&
            listing->count + CALLERS_KEPT < MAX_FRAMES)
            listing->wanted =
                listing->count + 1 + (request->reach == REACH_LINE ? 0 : CALLERS_KEPT);
    }
    listing->frames[listing->count++] = (struct listed_frame){
        calltap_text(frame->function), calltap_text(frame->file), frame->line, frame->is_entry};
}

/* A stack with callers is this long unless it ends, so shorter prefixes need not be looked up. */
static unsigned fewest_keys(enum managed_reach reach)
{
    return reach == REACH_LINE ? 1 : 1 + CALLERS_KEPT;
}

/* Returns the hash of the frames that it walked, at which a later walk can stop. */
static uint64_t list_frames(struct listing *listing, struct request *request)
{
    struct checked_memory memory = checked_memory();
    struct managed_frame frame;
    uint64_t hash = request->reach + 1;
    unsigned keys = 0;
    bool is_cut = false;
    for (uint64_t key; (key = request->language->next(&request->walk));) {
        unsigned depth = 0;
        hash = mix_key(hash, key);
        while (!is_cut && listing->count < listing->wanted &&
               request->language->describe(&request->walk, &memory.memory, depth, &frame)) {
            list_frame(listing, request, &frame);
            depth++;
        }
        is_cut |= depth == 0 || listing->count == listing->wanted;
        if (++keys >= fewest_keys(request->reach) && is_cut)
            return hash;
    }
    listing->is_whole = !is_cut && request->walk.is_whole;
    return mix_key(hash, ENDED);
}

static bool has_room(enum managed_reach reach)
{
    if (reach == REACH_ALL)
        return process.managed_stack_count < MAX_WHOLE_STACKS;
    if (process.site_count < TOO_MANY_SITES && process.managed_stack_count < UINT16_MAX)
        return reach == REACH_CALLERS || process.site_count < MANY_SITES;
    NOTE_ONCE("its calls came from over 16,000 different sites; the later ones have native sites");
    return false;
}

static uint16_t define(const struct listing *listing, const struct request *request)
{
    struct definition definition;
    if (listing->count == 0 || process.at_max_size || !has_room(request->reach) ||
        !definition_open(&definition, DEFINE_MANAGED_STACK,
                         (size_t)listing->count * 3 * VARINT_MAX))
        return 0;
    const uint32_t id = ++process.managed_stack_count;
    entry_number(&definition.entry, id);
    entry_number(&definition.entry, request->language->id);
    entry_number(&definition.entry, listing->is_whole ? STACK_WHOLE : STACK_CUT);
    entry_number(&definition.entry, listing->count);
    for (const struct listed_frame *frame = listing->frames;
         frame < listing->frames + listing->count; frame++) {
        entry_number(&definition.entry, frame->function);
        entry_number(&definition.entry, frame->file);
        entry_number(&definition.entry, (uint64_t)frame->line << 1 | frame->is_entry);
    }
    definition_close(&definition);
    return id <= UINT16_MAX ? (uint16_t)id : 0;
}

/* Many stacks have the same lines: those of one line's instructions, or of recompiled methods. */
static uint16_t find_or_define(struct listing *listing, const struct request *request)
{
    if (listing->count > 0 &&
        (request->reach == REACH_LINE ||
         (request->reach == REACH_CALLERS && process.site_count >= MANY_SITES))) {
        listing->frames[0] = listing->frames[listing->site];
        listing->count = 1;
        listing->is_whole = false;
    }
    const uint64_t hash = mix_key(
        hash_bytes(listing->frames, listing->count * sizeof *listing->frames), listing->is_whole);
    const uint64_t entry = cache_find(process.managed_stacks, hash);
    const uint16_t id = entry ? (uint16_t)entry : define(listing, request);
    if (id && !entry)
        cache_add(process.managed_stacks, hash, id);
    return id;
}

static void learn(void *context)
{
    struct request *request = context;
    calltap_lock(&process.definitions_lock);
    if (!process.managed_stacks)
        __atomic_store_n(&process.managed_stacks, calltap_map(-1, 0, CACHE_SIZE * sizeof(uint64_t)),
                         __ATOMIC_RELEASE);
    calltap_unlock(&process.definitions_lock);
    if (!process.managed_stacks)
        return;
    struct listing listing = {.wanted = MAX_FRAMES, .site_owner = MANAGED_BY_RUNTIME};
    const uint64_t hash = list_frames(&listing, request);
    request->entry = cache_add(process.managed_stacks, hash,
                               find_or_define(&listing, request) |
                                   (listing.verdict == VERDICT_LOCK ? WAITS_FOR_LOCK : 0));
}

/* ---- Every call ---- */

static uint64_t find_known(struct request *request)
{
    const uint64_t *cache = __atomic_load_n(&process.managed_stacks, __ATOMIC_ACQUIRE);
    uint64_t hash = request->reach + 1, key = 0, entry = 0;
    for (unsigned keys = 1; cache && keys <= MAX_FRAMES + 1 && !entry && key != ENDED; keys++) {
        key = request->language->next(&request->walk);
        key = key ? key : ENDED;
        hash = mix_key(hash, key);
        if (keys >= fewest_keys(request->reach) || key == ENDED)
            entry = cache_find(cache, hash);
    }
    return entry;
}

struct managed_stack managed_stack_of(struct origin origin, enum managed_reach reach)
{
    struct request request;
    if (calltap_thread.guard || calltap_thread.own_work || !process_start() ||
        !calltap_is_recording())
        return (struct managed_stack){0};
    for (enum language id = 0; id < LANGUAGE_COUNT; id++) {
        request.language = managed_language(id);
        if (!request.language || !request.language->begin(&request.walk, origin))
            continue;
        request.reach = reach;
        if (!(request.entry = find_known(&request)) && process_attach() && process_is_own() &&
            request.language->begin(&request.walk, origin))
            calltap_section(learn, &request);
        return (struct managed_stack){(uint16_t)request.entry, request.entry & WAITS_FOR_LOCK};
    }
    return (struct managed_stack){0};
}

struct origin calltap_managed_origin(const struct agent *agent, struct origin origin)
{
    if (origin.address == code_address(origin.address) && agent_is_chosen(agent, &runtime.settings))
        origin.address |= (uintptr_t)managed_stack_of(origin, REACH_CALLERS).id
                          << CODE_ADDRESS_BITS;
    return origin;
}
