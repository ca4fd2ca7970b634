/*
 * The stacks of traced calls. Each distinct one becomes a site of its own, so a record is no longer
 * for having a stack, and whatever knows a call's site knows its stack.
 */
#include "common/pages.h"
#include "preload/unwinder.h"

#define MAX_FRAMES 128
#define MAX_OWN_FRAMES 16
#define KNOWN_BITS 16
#define MAX_KNOWN ((1U << KNOWN_BITS) * 3 / 4)
#define STACK_PLACES (2 * MAX_STACKS)
#define UNLOADED 1
#define MIXER 0x9E3779B97F4A7C15U

/* Frames that lie further apart are taken to be on different stacks. */
#define LARGEST_FRAME (8 << 20)
/* Threads add to the process's overhead only this seldom, in the clock's unit. */
#define OVERHEAD_BATCH 16384
/* What is above these bits of a return address is its signature. */
#define ADDRESS_MASK ((1ULL << 48) - 1)

#define RUNTIME_LIBRARIES "libc.so*,ld-linux*,libstdc++.so*,libc++*.so*,libgfortran.so*"

/* What is known of a return address. */
struct code {
    uintptr_t address; /* written last */
    struct unwind_rule rule;
    uint16_t module;
    enum code_owner owner : 8;
};

/* Mapped at the first stack. Threads read it with no lock, and add to it under definitions_lock. */
struct stacks {
    uint32_t known_count;
    bool full;
    struct code known[1U << KNOWN_BITS];
    uint64_t sites[STACK_PLACES]; /* the top of a stack's hash, over its site's id */
};

struct walk {
    uintptr_t ip, bases[BASE_COUNT];
    struct readable_stack readable;
    struct slot *slot;
    uint64_t began;
    const struct code *code; /* of `ip` */
    struct code spare;       /* for one that the table does not keep */
};

static bool map_stacks(void)
{
    if (LIKELY(__atomic_load_n(&process.stacks, __ATOMIC_ACQUIRE)))
        return true;
    int saved_errno = errno;
    struct stacks *mapped = file_map(-1, 0, sizeof *mapped), *none = NULL;
    if (mapped && !__atomic_compare_exchange_n(&process.stacks, &none, mapped, false,
                                               __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        file_unmap(mapped, sizeof *mapped);
    errno = saved_errno;
    return process.stacks != NULL;
}

/* ---- Return addresses ---- */

/* Its place in the table, or the empty one where it would go. */
ALWAYS_INLINE struct code *probe_code(uintptr_t address, bool *found)
{
    for (uint64_t index = address * MIXER >> (64 - KNOWN_BITS);;
         index = (index + 1) % (1U << KNOWN_BITS)) {
        struct code *code = &process.stacks->known[index];
        uintptr_t held = __atomic_load_n(&code->address, __ATOMIC_ACQUIRE);
        *found = held == address;
        if (*found || !held)
            return code;
    }
}

static enum code_owner owner_of(const struct module *module)
{
    struct span path = span_of(module->map->l_name);
    return injection_is_ours(path)                                     ? OWNER_CALLTAP
           : span_matches_any(span_base_name(path), RUNTIME_LIBRARIES) ? OWNER_RUNTIME
                                                                       : OWNER_PROGRAM;
}

/* Generated code has no rule, and is not remembered: a library may take its place. */
__attribute__((noinline)) static const struct code *learn(struct walk *walk)
{
    struct module module;
    struct section section;
    bool found;
    walk->spare = (struct code){0};
    if (!module_find(walk->ip - 1, &module))
        return &walk->spare;
    section_begin(&section);
    calltap_lock(&process.definitions_lock);
    walk->spare.rule = unwinder_rule(walk->ip - 1, &module);
    walk->spare.module = module_id(walk->ip - 1);
    walk->spare.owner = owner_of(&module);
    struct code *code = probe_code(walk->ip, &found);
    if (!found && walk->spare.module && process.stacks->known_count < MAX_KNOWN) {
        process.stacks->known_count++;
        *code = walk->spare;
        __atomic_store_n(&code->address, walk->ip, __ATOMIC_RELEASE);
    }
    calltap_unlock(&process.definitions_lock);
    section_end(&section);
    /* The section has counted its own time. */
    walk->began = recorder_now();
    return &walk->spare;
}

ALWAYS_INLINE void arrive(struct walk *walk, uintptr_t ip)
{
    bool found;
    walk->ip = ip;
    walk->code = probe_code(ip, &found);
    if (!LIKELY(found))
        walk->code = learn(walk);
}

void stacks_after_unload(uint16_t module)
{
    for (uint32_t index = 0; process.stacks && index < 1U << KNOWN_BITS; index++)
        if (process.stacks->known[index].module == module)
            __atomic_store_n(&process.stacks->known[index].address, UNLOADED, __ATOMIC_RELAXED);
}

/* ---- Walking ---- */

static void include_page(struct readable_stack *readable, uintptr_t address)
{
    uintptr_t low = address & -SMALLEST_PAGE, high = low + SMALLEST_PAGE;
    if (low - readable->high < LARGEST_FRAME)
        readable->high = high;
    else if (readable->low - high < LARGEST_FRAME)
        readable->low = low;
    else if (low < readable->low || high > readable->high)
        *readable = (struct readable_stack){low, high};
}

/* Hand-written code may describe its frame wrongly, so nothing is read on trust. */
ALWAYS_INLINE bool follow(struct walk *walk, struct recipe recipe, uintptr_t *value)
{
    uintptr_t address = walk->bases[recipe.base] + (uintptr_t)(intptr_t)recipe.offset;
    *value = address;
    if (!recipe.base || !recipe.loads)
        return recipe.base;
    if (address % sizeof address)
        return false;
    if (!LIKELY(address >= walk->readable.low && address < walk->readable.high)) {
        if (!page_is_readable(address))
            return false;
        include_page(&walk->readable, address);
    }
    *value = *(const uintptr_t *)address;
    return true;
}

/* False where the caller cannot be found, or there is none. */
ALWAYS_INLINE bool to_caller(struct walk *walk)
{
    const struct unwind_rule *rule = &walk->code->rule;
    uintptr_t *bases = walk->bases, ip, fp;
    if (!follow(walk, rule->sp, &bases[BASE_CALLERS_SP]) ||
        (bases[BASE_CALLERS_SP] <= bases[BASE_SP] && !rule->signal) ||
        !follow(walk, rule->ip, &ip) || (ip & ADDRESS_MASK) < SMALLEST_PAGE)
        return false;
    bases[BASE_FP] = follow(walk, rule->fp, &fp) ? fp : 0;
    bases[BASE_SP] = bases[BASE_CALLERS_SP];
    /* An interrupted instruction is treated like a call that returns just after its start. */
    arrive(walk, (ip & ADDRESS_MASK) + rule->signal);
    return true;
}

/* Its caller's frame is the first. False, with nothing to end, where there is no walking. */
__attribute__((noinline)) static bool walk_begin(struct walk *walk)
{
    if (!__atomic_load_n(&unwinder_is_loaded, __ATOMIC_ACQUIRE) || !map_stacks())
        return false;
    walk->began = recorder_now();
    walk->slot = own_slot();
    walk->readable = walk->slot ? walk->slot->readable : (struct readable_stack){0};
    walk->bases[BASE_NONE] = 0;
    walk->bases[BASE_SP] = (uintptr_t)__builtin_dwarf_cfa();
    walk->bases[BASE_FP] = *(const uintptr_t *)__builtin_frame_address(0);
    include_page(&walk->readable, walk->bases[BASE_SP]);
    arrive(walk, (uintptr_t)__builtin_return_address(0));
    return true;
}

static void walk_end(const struct walk *walk)
{
    struct slot *slot = walk->slot;
    if (!slot)
        return;
    uint64_t now = recorder_now();
    slot->readable = walk->readable;
    slot->unwinding += now - walk->began;
    if (slot->unwinding >= OVERHEAD_BATCH) {
        calltap_add_overhead(now - slot->unwinding);
        slot->unwinding = 0;
    }
}

ALWAYS_INLINE bool to_origin(struct walk *walk, struct origin origin)
{
    for (int frames = 0; walk->bases[BASE_SP] < origin.stack || walk->ip != origin.address;
         frames++)
        if (frames == MAX_OWN_FRAMES + MAX_FRAMES || !to_caller(walk))
            return false;
    return true;
}

enum code_owner calltap_find_caller(struct origin *origin)
{
    struct walk walk;
    if (calltap_thread.guard || calltap_thread.own_work || !process_start() ||
        !calltap_is_recording() || !process_attach() ||
        !__atomic_load_n(&unwinder_is_loaded, __ATOMIC_ACQUIRE) || !map_stacks())
        return OWNER_PROGRAM;
    arrive(&walk, origin->address);
    if (walk.code->owner != OWNER_RUNTIME || !walk_begin(&walk))
        return walk.code->owner;
    bool walking = to_origin(&walk, *origin);
    for (int frames = 0; walking && walk.code->owner == OWNER_RUNTIME; frames++)
        walking = frames < MAX_FRAMES && to_caller(&walk);
    if (walking && walk.code->owner == OWNER_PROGRAM)
        origin->address = walk.ip;
    walk_end(&walk);
    return walking ? walk.code->owner : OWNER_RUNTIME;
}

/* ---- Sites ---- */

/* The callers of a site, innermost first: each is a module's id over an address. */
struct callers {
    uint64_t frames[MAX_FRAMES];
    unsigned count;
    bool whole;
};

static uint64_t *probe_site(uint64_t hash, uint16_t *id)
{
    for (uint64_t index = hash >> 32;; index++) {
        uint64_t *place = &process.stacks->sites[index % STACK_PLACES];
        uint64_t held = __atomic_load_n(place, __ATOMIC_ACQUIRE);
        *id = (uint16_t)held;
        if (!held || (held ^ hash) <= UINT16_MAX)
            return place;
    }
}

static uint16_t define_locked(const struct site *site, uintptr_t address,
                              const struct callers *callers)
{
    struct entry entry;
    uint16_t function = process.site_functions[site->id];
    if (process.stack_count == MAX_STACKS) {
        process.stacks->full = true;
        calltap_note("its calls had over 32,768 different stacks; the later ones have none");
        return 0;
    }
    if (!definition_begin(&entry, DEFINE_SITE, (size_t)callers->count * 2 * VARINT_MAX))
        return 0;
    uint32_t id = process.site_count + ++process.stack_count;
    entry_number(&entry, id);
    entry_number(&entry, function);
    entry_number(&entry, site->module);
    entry_number(&entry, address);
    entry_number(&entry, callers->whole ? STACK_WHOLE : STACK_CUT);
    entry_number(&entry, callers->count);
    for (unsigned i = 0; i < callers->count; i++) {
        uint64_t module = callers->frames[i] >> 48;
        entry_number(&entry, module);
        entry_number(&entry, (callers->frames[i] & ADDRESS_MASK) - process.modules[module].start);
    }
    definition_end(&entry);
    process.site_functions[id] = function;
    return (uint16_t)id;
}

static uint16_t define(uint64_t hash, const struct site *site, uintptr_t address,
                       const struct callers *callers)
{
    struct section section;
    uint16_t id;
    section_begin(&section);
    calltap_lock(&process.definitions_lock);
    uint64_t *place = probe_site(hash, &id);
    if (!id && !process.stacks->full && (id = define_locked(site, address, callers)))
        __atomic_store_n(place, (hash & ~(uint64_t)UINT16_MAX) | id, __ATOMIC_RELEASE);
    calltap_unlock(&process.definitions_lock);
    section_end(&section);
    return id;
}

uint32_t stack_site(const struct site *site, struct origin origin)
{
    struct walk walk;
    struct callers callers;
    uint16_t id;
    if (!site->id || site->address == NO_ADDRESS || !walk_begin(&walk))
        return site->id;
    uint64_t hash = site->id * MIXER;
    bool walking = to_origin(&walk, origin);
    for (callers.count = 0; walking && callers.count < MAX_FRAMES && to_caller(&walk);) {
        if (walk.code->owner == OWNER_CALLTAP)
            continue;
        callers.frames[callers.count] = (uint64_t)walk.code->module << 48 | walk.ip;
        hash = (hash ^ callers.frames[callers.count++]) * MIXER;
        hash ^= hash >> 29;
    }
    callers.whole = walk.code->rule.outermost;
    walk_end(&walk);
    probe_site(hash, &id);
    if (!id && !process.stacks->full && !process.at_max_size)
        id = define(hash, site, origin.address, &callers);
    return id ? id : site->id;
}
