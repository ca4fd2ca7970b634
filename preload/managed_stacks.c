/*
 * The managed stacks of traced calls. A walk only hashes its frames, and looks each prefix up until
 * it meets one that was stored. Names and lines are read when a stack is first seen.
 */
#include "preload/known_stacks.h"

#include "common/hash.h"
#include "preload/runtime.h"

/* Each stack brings a few sites. Past the first of these numbers, it is cut to its line. */
#define MANY_SITES (MAX_SITES / 3)
#define TOO_MANY_SITES (2 * MANY_SITES)
#define MAX_WHOLE_STACKS 32768

static uint64_t add_known(uint64_t *known, uint64_t hash, uint64_t value)
{
    static unsigned victim;
    unsigned probe = 0;
    while (probe < KNOWN_STACK_PROBES && known[(hash + probe) % KNOWN_STACK_SLOTS])
        probe++;
    probe = probe < KNOWN_STACK_PROBES ? probe : victim++ % KNOWN_STACK_PROBES;
    const uint64_t entry = (hash & ~(uint64_t)KNOWN_STACK_BITS) | value;
    __atomic_store_n(&known[(hash + probe) % KNOWN_STACK_SLOTS], entry, __ATOMIC_RELEASE);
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
    } frames[MAX_MANAGED_FRAMES];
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
            listing->count + CALLERS_KEPT < MAX_MANAGED_FRAMES)
            listing->wanted =
                listing->count + 1 + (request->reach == REACH_LINE ? 0 : CALLERS_KEPT);
    }
    listing->frames[listing->count++] = (struct listed_frame){
        calltap_text(frame->function), calltap_text(frame->file), frame->line, frame->is_entry};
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
    return mix_key(hash, WALK_ENDED);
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
    const uint64_t entry = known_stack_of_hash(process.managed_stacks, hash);
    const uint16_t id = entry ? (uint16_t)entry : define(listing, request);
    if (id && !entry)
        add_known(process.managed_stacks, hash, id);
    return id;
}

static void learn(void *context)
{
    struct request *request = context;
    calltap_lock(&process.definitions_lock);
    if (!process.managed_stacks)
        __atomic_store_n(&process.managed_stacks,
                         calltap_map(-1, 0, KNOWN_STACK_SLOTS * sizeof(uint64_t)),
                         __ATOMIC_RELEASE);
    calltap_unlock(&process.definitions_lock);
    if (!process.managed_stacks)
        return;
    struct listing listing = {.wanted = MAX_MANAGED_FRAMES, .site_owner = MANAGED_BY_RUNTIME};
    const uint64_t hash = list_frames(&listing, request);
    request->entry = add_known(process.managed_stacks, hash,
                               find_or_define(&listing, request) |
                                   (listing.verdict == VERDICT_LOCK ? WAITS_FOR_LOCK : 0));
}

/* ---- Every call ---- */

/* Its entry, or 0. */
__attribute__((noinline, cold)) static uint64_t
learn_stack(const struct managed_language *language, struct origin origin, enum managed_reach reach)
{
    struct request request = {language, .reach = reach};
    if (process_attach() && process_is_own() && language->begin(&request.walk, origin))
        calltap_section(learn, &request);
    return request.entry;
}

/* A process that has an epoch has started, and one that is not restricted records. */
ALWAYS_INLINE bool is_recording(void)
{
    return LIKELY(calltap_recorder.epoch && !calltap_recorder.control->restricted) ||
           (process_start() && calltap_is_recording());
}

ALWAYS_INLINE uint64_t entry_of(struct origin origin, enum managed_reach reach)
{
    if (calltap_thread.guard || calltap_thread.own_work || !is_recording())
        return 0;
    for (enum language id = 0; id < LANGUAGE_COUNT; id++) {
        const struct managed_language *language = managed_language(id);
        const uint64_t entry =
            language
                ? language->find_known(__atomic_load_n(&process.managed_stacks, __ATOMIC_ACQUIRE),
                                       origin, reach)
                : NO_MANAGED_FRAMES;
        if (entry != NO_MANAGED_FRAMES)
            return LIKELY(entry) ? entry : learn_stack(language, origin, reach);
    }
    return 0;
}

struct managed_stack managed_stack_of(struct origin origin, enum managed_reach reach)
{
    const uint64_t entry = entry_of(origin, reach);
    return (struct managed_stack){(uint16_t)entry, entry & WAITS_FOR_LOCK};
}

struct origin calltap_managed_origin(const struct agent *agent, struct origin origin)
{
    if (origin.address == code_address(origin.address) && agent_is_chosen(agent, &runtime.settings))
        origin.address |= (uintptr_t)(uint16_t)entry_of(origin, REACH_CALLERS) << CODE_ADDRESS_BITS;
    return origin;
}
