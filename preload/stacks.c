/*
 * The stacks of traced calls. Each distinct one becomes a site of its own, so a record is no longer
 * for having a stack, and whatever knows a call's site knows its stack.
 */
#include "common/pages.h"
#include "preload/managed.h"
#include "preload/unwinder.h"

#define MAX_FRAMES 128
#define MAX_OWN_FRAMES 16
#define NEAR_FRAMES 8
/* The tables start small, and have four times the entries once they are three quarters full. */
#define FIRST_BITS 10
#define MAX_CODE_BITS 18
#define UNLOADED 1
#define MIXER 0x9E3779B97F4A7C15U

/* Without -g, a call that took this long gets its stack, for at most this share of the run's time.
 */
#define SLOW_NS 100000
#define TIME_SHARE 64
/* In slow calls' lengths: how far that share may be overdrawn, and a call that always gets one. */
#define CREDIT 1024
#define VERY_SLOW 32

/* Threads add to the process's overhead only this seldom, in the clock's unit. */
#define OVERHEAD_BATCH 16384

#define CXX_LIBRARIES "libstdc++.so*,libc++*.so*"
#define RUNTIME_LIBRARIES "libc.so*,libpthread.so*,ld-linux*,libgfortran.so*," CXX_LIBRARIES

/* What is known of a return address. */
struct code {
    uintptr_t address; /* written last */
    struct unwind_rule rule;
    uint16_t module;
    enum code_owner owner : 8;
};

/*
 * Threads read these with no lock, and add to them under definitions_lock. One that has been
 * outgrown stays mapped, since a thread may still be reading it.
 */
struct code_table {
    uint32_t mask, count;
    struct code entries[];
};

struct stack_table {
    uint32_t mask, count;
    uint64_t entries[]; /* the top of a stack's hash, over its site's id */
};

struct walk {
    uintptr_t ip, bases[BASE_COUNT];
    uintptr_t readable_low, readable_high;
    struct slot *slot;
    uint64_t began;
    const struct code *code; /* of `ip` */
    struct code spare;       /* for one that the table does not keep */
};

static void *table_new(uint32_t entries, size_t entry_size)
{
    struct stack_table *table = calltap_map(-1, 0, sizeof *table + entries * entry_size);
    if (table)
        table->mask = entries - 1;
    else
        NOTE_ONCE("it had no memory for the stacks of its calls; some have none");
    return table;
}

static void map_first_tables(void *unused)
{
    (void)unused;
    calltap_lock(&process.definitions_lock);
    if (!process.stacks)
        process.stacks = table_new(1U << FIRST_BITS, sizeof(uint64_t));
    if (process.stacks && !process.codes)
        __atomic_store_n(&process.codes, table_new(1U << FIRST_BITS, sizeof(struct code)),
                         __ATOMIC_RELEASE);
    process.codes_are_full = !process.codes;
    calltap_unlock(&process.definitions_lock);
}

static bool can_walk(void)
{
    if (LIKELY(__atomic_load_n(&process.codes, __ATOMIC_ACQUIRE)))
        return true;
    if (!process.codes_are_full)
        calltap_section(map_first_tables, NULL);
    return __atomic_load_n(&process.codes, __ATOMIC_ACQUIRE) != NULL;
}

static bool is_crowded(uint32_t count, uint32_t mask)
{
    return count >= mask / 4 * 3;
}

/* ---- Return addresses ---- */

/* Its entry, or the empty one where it would go. */
ALWAYS_INLINE struct code *probe_code(struct code_table *table, uintptr_t address, bool *found)
{
    for (uint64_t index = address * MIXER >> 40;; index++) {
        struct code *code = &table->entries[index & table->mask];
        uintptr_t held = __atomic_load_n(&code->address, __ATOMIC_ACQUIRE);
        *found = held == address;
        if (*found || !held)
            return code;
    }
}

static void add_code(struct code_table *table, uintptr_t address, struct code code)
{
    bool found;
    struct code *entry = probe_code(table, address, &found);
    if (found)
        return;
    table->count++;
    code.address = 0;
    *entry = code;
    __atomic_store_n(&entry->address, address, __ATOMIC_RELEASE);
}

static bool has_room_for_code(void)
{
    const struct code_table *old = process.codes;
    if (!is_crowded(old->count, old->mask))
        return true;
    uint32_t size = 4 * (old->mask + 1);
    struct code_table *grown = !process.codes_are_full && size <= 1U << MAX_CODE_BITS
                                   ? table_new(size, sizeof(struct code))
                                   : NULL;
    if (!grown) {
        process.codes_are_full = true;
        NOTE_ONCE("its stacks had more return addresses than can be remembered, which made calls "
                  "slow");
        return false;
    }
    for (const struct code *code = old->entries; code <= old->entries + old->mask; code++)
        if (code->address > UNLOADED)
            add_code(grown, code->address, *code);
    __atomic_store_n(&process.codes, grown, __ATOMIC_RELEASE);
    return true;
}

static enum code_owner owner_of(const struct module *module)
{
    struct span path = span_of(module->map->l_name);
    return injection_is_ours(path)                                     ? OWNER_CALLTAP
           : span_matches_any(span_base_name(path), RUNTIME_LIBRARIES) ? OWNER_RUNTIME
                                                                       : OWNER_PROGRAM;
}

static void learn_in_section(void *context)
{
    struct walk *walk = context;
    struct module module;
    if (!module_find(walk->ip - 1, &module))
        return;
    walk->spare.rule = unwinder_rule(walk->ip - 1, &module);
    calltap_lock(&process.definitions_lock);
    walk->spare.module = module_id(walk->ip - 1);
    walk->spare.owner = owner_of(&module);
    if (walk->spare.module && has_room_for_code())
        add_code(process.codes, walk->ip, walk->spare);
    calltap_unlock(&process.definitions_lock);
}

__attribute__((noinline)) static bool is_in_module(uintptr_t address)
{
    struct module module;
    return module_find(address, &module);
}

/* Generated code has no rule, and is not remembered: a library may later get its addresses. */
__attribute__((noinline)) static const struct code *learn(struct walk *walk)
{
    walk->spare = (struct code){0};
    if (is_in_module(walk->ip - 1)) {
        calltap_section(learn_in_section, walk);
        /* The section has counted its own time. */
        walk->began = recorder_now();
    }
    return &walk->spare;
}

ALWAYS_INLINE void arrive(struct walk *walk, uintptr_t ip)
{
    bool found;
    walk->ip = ip;
    walk->code = probe_code(__atomic_load_n(&process.codes, __ATOMIC_ACQUIRE), ip, &found);
    if (!LIKELY(found))
        walk->code = learn(walk);
}

void stacks_after_unload(uint16_t module)
{
    struct code_table *table = process.codes;
    for (uint32_t index = 0; table && index <= table->mask; index++)
        if (table->entries[index].module == module)
            __atomic_store_n(&table->entries[index].address, UNLOADED, __ATOMIC_RELAXED);
}

/* ---- Walking ---- */

/* Above an address that can be read, so can the rest of its page, and of the thread's own stack. */
static void trust_from(struct walk *walk, uintptr_t address)
{
    const struct slot *slot = walk->slot;
    walk->readable_low = address & -SMALLEST_PAGE;
    walk->readable_high = slot && slot->stack_is_exact && is_on_own_stack(slot, address)
                              ? slot->stack_high & -sizeof address
                              : walk->readable_low + SMALLEST_PAGE;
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
    if (!LIKELY(address >= walk->readable_low && address < walk->readable_high)) {
        if (!page_is_readable(address))
            return false;
        trust_from(walk, address);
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
        !follow(walk, rule->ip, &ip) || code_address(ip) < SMALLEST_PAGE)
        return false;
    bases[BASE_FP] = follow(walk, rule->fp, &fp) ? fp : 0;
    bases[BASE_SP] = bases[BASE_CALLERS_SP];
    /*
     * The top of an address may be its signature. An interrupted instruction is treated like a call
     * that returns just after its start.
     */
    arrive(walk, code_address(ip) + rule->signal);
    return true;
}

/* Its caller's frame is the first. False, with nothing to end, where there is no walking. */
__attribute__((noinline)) static bool walk_begin(struct walk *walk)
{
    if (!can_walk())
        return false;
    walk->began = recorder_now();
    walk->slot = own_slot();
    walk->bases[BASE_NONE] = 0;
    walk->bases[BASE_SP] = (uintptr_t)__builtin_dwarf_cfa();
    walk->bases[BASE_FP] = *(const uintptr_t *)__builtin_frame_address(0);
    trust_from(walk, walk->bases[BASE_SP]);
    arrive(walk, (uintptr_t)__builtin_return_address(0));
    return true;
}

static void walk_end(const struct walk *walk)
{
    struct slot *slot = walk->slot;
    if (!slot)
        return;
    uint64_t now = recorder_now();
    slot->unwinding += now - walk->began;
    if (slot->unwinding >= OVERHEAD_BATCH) {
        calltap_add_overhead(now - slot->unwinding);
        slot->unwinding = 0;
    }
}

ALWAYS_INLINE bool to_origin(struct walk *walk, struct origin origin)
{
    for (int frames = 0;
         walk->bases[BASE_SP] < origin.stack || walk->ip != code_address(origin.address); frames++)
        if (frames == MAX_OWN_FRAMES + MAX_FRAMES || !to_caller(walk))
            return false;
    return true;
}

enum code_owner calltap_find_caller(struct origin *origin)
{
    struct walk walk;
    if (calltap_thread.guard || calltap_thread.own_work || !process_start() ||
        !calltap_is_recording() || !process_attach() || !can_walk())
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

bool find_generated_caller(struct hotspot_cursor *cursor)
{
    struct walk walk;
    if (!process_attach() || !walk_begin(&walk))
        return false;
    for (int frames = 0; frames < MAX_FRAMES && to_caller(&walk); frames++)
        continue;
    walk_end(&walk);
    cursor->pc = walk.ip;
    cursor->sp = walk.bases[BASE_SP];
    cursor->fp = walk.bases[BASE_FP];
    return !walk.code->module;
}

/* ---- Wrappers ---- */

/* Without optimisation nothing is inlined. On x86-64, such code has a frame pointer. */
static bool may_be_unoptimised(const struct unwind_rule *rule)
{
    return !RETURN_ADDRESS_IS_ON_STACK || rule->sp.base == BASE_FP;
}

/*
 * A lock is too fast for any but the tiniest function to count, where the members of opencl.hpp
 * have some length. A library's unlock is left as it is, since its stack would be taken with the
 * lock held.
 */
bool is_in_wrapper(const struct function *function, uintptr_t address)
{
    struct module module;
    const bool is_opencl = function->category == CATEGORY_GPU_TRACE;
    if (function->fact ||
        !(is_opencl || (function->category == CATEGORY_THREADS && !function->agent->opaque)) ||
        address != code_address(address) || !module_find(address - 1, &module))
        return false;
    if (span_matches_any(span_base_name(span_of(module.map->l_name)), CXX_LIBRARIES))
        return !strstr(function->prototype, "unlock(");
    const struct unwind_rule rule = unwinder_rule(address - 1, &module);
    return (rule.tiny || is_opencl) && may_be_unoptimised(&rule);
}

/* ---- Sites ---- */

/* The callers of a site, innermost first: each is a module's id over an address. */
struct callers {
    uint64_t frames[MAX_FRAMES];
    unsigned count;
    bool whole;
};

static uint64_t *probe_site(struct stack_table *table, uint64_t hash, uint16_t *id)
{
    for (uint64_t index = hash >> 32;; index++) {
        uint64_t *entry = &table->entries[index & table->mask];
        uint64_t held = __atomic_load_n(entry, __ATOMIC_ACQUIRE);
        *id = (uint16_t)held;
        if (!held || (held ^ hash) <= UINT16_MAX)
            return entry;
    }
}

static void add_site(struct stack_table *table, uint64_t entry)
{
    uint16_t id;
    table->count++;
    __atomic_store_n(probe_site(table, entry, &id), entry, __ATOMIC_RELEASE);
}

static bool has_room_for_stack(void)
{
    const struct stack_table *old = process.stacks;
    if (process.stack_count == MAX_STACKS) {
        NOTE_ONCE("its calls had over 32,768 different stacks; the later ones have none");
        return false;
    }
    if (!is_crowded(old->count, old->mask))
        return true;
    struct stack_table *grown = table_new(4 * (old->mask + 1), sizeof(uint64_t));
    for (uint32_t index = 0; grown && index <= old->mask; index++)
        if (old->entries[index])
            add_site(grown, old->entries[index]);
    if (grown)
        __atomic_store_n(&process.stacks, grown, __ATOMIC_RELEASE);
    return grown != NULL;
}

/* A stack is walked for its hash alone. A new one is walked again, where there is room to list it.
 */
struct new_stack {
    const struct site *site;
    struct walk *walk;
    uintptr_t ip, sp, fp; /* at the site; `ip` is 0 where the walk did not get there */
    uint16_t id;
    uint16_t managed; /* the id of its managed stack, or 0 */
    uint16_t plain;   /* of the site that it is a slow call's twin of, or 0 */
    bool is_near;
};

static uint16_t define_locked(const struct new_stack *stack, const struct callers *callers)
{
    struct entry entry;
    const struct site *site = stack->site;
    uint16_t function = process.site_functions[site->id];
    if (!definition_begin(&entry, DEFINE_SITE, (size_t)callers->count * 2 * VARINT_MAX))
        return 0;
    uint32_t id = process.site_count + ++process.stack_count;
    entry_number(&entry, id);
    entry_number(&entry, function);
    entry_number(&entry, site->module);
    entry_number(&entry, code_address(site->address));
    entry_number(&entry, stack->is_near ? STACK_NEAR : callers->whole ? STACK_WHOLE : STACK_CUT);
    entry_number(&entry, callers->count);
    for (unsigned i = 0; i < callers->count; i++) {
        uint64_t module = callers->frames[i] >> CODE_ADDRESS_BITS;
        entry_number(&entry, module);
        entry_number(&entry, code_address(callers->frames[i]) - process.modules[module].start);
    }
    entry_number(&entry, stack->managed);
    entry_number(&entry, stack->plain);
    definition_end(&entry);
    process.site_functions[id] = function;
    return (uint16_t)id;
}

/* Walks on from the site, and returns the stack's hash. `callers` may be NULL. */
ALWAYS_INLINE uint64_t walk_callers(const struct new_stack *stack, struct callers *callers)
{
    struct walk *walk = stack->walk;
    uint64_t hash =
        (stack->site->id | (uint64_t)stack->managed << 16 | (uint64_t)stack->plain << 32) * MIXER;
    for (unsigned count = 0; stack->ip && count < MAX_FRAMES && to_caller(walk);) {
        if (walk->code->owner == OWNER_CALLTAP)
            continue;
        uint64_t frame = (uint64_t)walk->code->module << CODE_ADDRESS_BITS | walk->ip;
        if (callers)
            callers->frames[callers->count++] = frame;
        count++;
        hash = (hash ^ frame) * MIXER;
        hash ^= hash >> 29;
        if (stack->is_near && (count == NEAR_FRAMES || !(walk->code->owner == OWNER_RUNTIME ||
                                                         may_be_unoptimised(&walk->code->rule))))
            break;
    }
    return hash;
}

static void define(void *context)
{
    struct new_stack *stack = context;
    struct walk *walk = stack->walk;
    struct callers callers;
    callers.count = 0;
    if (stack->ip) {
        walk->bases[BASE_SP] = stack->sp;
        walk->bases[BASE_FP] = stack->fp;
        arrive(walk, stack->ip);
    }
    const uint64_t hash = walk_callers(stack, &callers);
    callers.whole = walk->code->rule.outermost;
    if (callers.count == MAX_FRAMES && !callers.whole && runtime.settings.stacks)
        NOTE_ONCE("its stacks were over 128 frames deep; the outer frames are left out");
    calltap_lock(&process.definitions_lock);
    probe_site(process.stacks, hash, &stack->id);
    if (!stack->id && !has_room_for_stack())
        process.stacks_are_full = true;
    else if (!stack->id && (stack->id = define_locked(stack, &callers)))
        add_site(process.stacks, (hash & ~(uint64_t)UINT16_MAX) | stack->id);
    calltap_unlock(&process.definitions_lock);
}

ALWAYS_INLINE uint32_t find_stack_site(const struct site *site, struct origin origin,
                                       uint32_t plain, bool is_near)
{
    struct walk walk;
    struct new_stack stack = {site, &walk, .plain = (uint16_t)plain, .is_near = is_near};
    if (!site->id || site->address == NO_ADDRESS)
        return site->id;
    if (!LIKELY(!calltap_languages) && !is_near &&
        !(stack.managed = managed_stack_of(origin, REACH_ALL).id))
        stack.managed = (uint16_t)(origin.address >> CODE_ADDRESS_BITS);
    if (!walk_begin(&walk))
        return site->id;
    if (to_origin(&walk, origin)) {
        stack.ip = walk.ip;
        stack.sp = walk.bases[BASE_SP];
        stack.fp = walk.bases[BASE_FP];
    }
    const uint64_t hash = walk_callers(&stack, NULL);
    walk_end(&walk);
    probe_site(__atomic_load_n(&process.stacks, __ATOMIC_ACQUIRE), hash, &stack.id);
    if (!stack.id && !process.stacks_are_full && !process.at_max_size &&
        (stack.ip || runtime.settings.stacks))
        calltap_section(define, &stack);
    return stack.id ? stack.id : site->id;
}

uint32_t stack_site(const struct site *site, struct origin origin)
{
    return find_stack_site(site, origin, 0, false);
}

uint32_t near_stack_site(const struct site *site, struct origin origin)
{
    return find_stack_site(site, origin, 0, true);
}

static uint64_t slow_time(void)
{
    return calltap_recorder.uses_tsc ? SLOW_TICKS : SLOW_NS;
}

/*
 * Each stack moves the time up to which stacks are paid for. That is the process's, and not the
 * thread's, since a thread that holds a lock meanwhile keeps the others waiting.
 */
static uint32_t paid_stack_site(struct function *function, struct origin origin, uint32_t plain,
                                uint64_t began)
{
    const struct site *site = site_find(function, origin.address);
    uint32_t id = site ? find_stack_site(site, origin, plain, false) : 0;
    uint64_t cost = recorder_now() - began;
    uint64_t paid_until = __atomic_load_n(&process.stacks_paid_until, __ATOMIC_RELAXED);
    /* Any more was spent off the CPU, or on what is done only once. */
    cost = TIME_SHARE * (cost < slow_time() ? cost : slow_time());
    if (paid_until < began)
        __atomic_store_n(&process.stacks_paid_until, began + cost, __ATOMIC_RELAXED);
    else if (paid_until < began + 2 * slow_time() * CREDIT)
        __atomic_fetch_add(&process.stacks_paid_until, cost, __ATOMIC_RELAXED);
    return site && id != site->id ? id : 0;
}

uint32_t spare_stack_site(struct function *function, struct origin origin, uint32_t plain,
                          uint64_t now)
{
    uint64_t paid_until = __atomic_load_n(&process.stacks_paid_until, __ATOMIC_RELAXED);
    return paid_until < now + slow_time() * CREDIT ? paid_stack_site(function, origin, plain, now)
                                                   : 0;
}

uint32_t slow_stack_site(struct function *function, struct origin origin,
                         const struct record *record, uint32_t taken)
{
    if (record->end < record->start + slow_time() || record->flags & RECORD_POLLS)
        return 0;
    if (taken)
        return taken;
    return record->end >= record->start + slow_time() * VERY_SLOW || runtime.settings.stacks
               ? paid_stack_site(function, origin, record->site, record->end)
               : spare_stack_site(function, origin, record->site, record->end);
}
