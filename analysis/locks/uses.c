/* Which use a call counts for: that of its thread and site, and of its lock if that has a name. */
#include "analysis/locks/pass.h"

#define MAX_VARIABLE_USES 100000

/* Narrows the cached time to what lies between two changes of the module, around `now`. */
static void narrow_time(struct lock_site *cached, const struct module *module, uint64_t now)
{
    const uint64_t *changes = module->changes.items;
    size_t low = 0, high = module->changes.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (changes[middle] <= now)
            low = middle + 1;
        else
            high = middle;
    }
    if (low > 0 && changes[low - 1] - cached->since < cached->duration) {
        cached->duration -= changes[low - 1] - cached->since;
        cached->since = changes[low - 1];
    }
    if (low < module->changes.count && changes[low] - cached->since < cached->duration)
        cached->duration = changes[low] - cached->since;
}

/* Sets the addresses and the time that share a use: one in a module, or all between two modules. */
static void find_extent(const struct pass *pass, struct lock_site *cached, uint64_t address,
                        uint64_t now)
{
    uint64_t from = UNNAMED_CRITICAL_SECTION + 1, until = UINT64_MAX;
    bool alone = address == UNNAMED_CRITICAL_SECTION;
    cached->since = pass->from;
    cached->duration = pass->width;
    EACH (entry, pass->process->modules) {
        const struct module *module = *entry;
        if (!module)
            continue;
        if (module->end <= address) {
            from = module->end > from ? module->end : from;
        } else if (module->start > address) {
            until = module->start < until ? module->start : until;
        } else {
            alone = true;
            narrow_time(cached, module, now);
        }
    }
    cached->from = alone ? address : from;
    cached->width = alone ? 1 : until - from;
}

struct lock_use *use_like(struct pass *pass, struct lock_thread *thread,
                          const struct lock_use *wanted)
{
    struct lock_use use = {thread->number, wanted->site, wanted->variable,
                           .module = wanted->module};
    if (use.variable && pass->analysis->uses.count >= MAX_VARIABLE_USES) {
        const uint64_t known[] = {use.site, use.variable, (uintptr_t)use.module};
        if (!dictionary_get(&thread->uses, KEY_OF(known))) {
            use = (struct lock_use){thread->number, .site = wanted->site};
            pass->analysis->too_many_variables = true;
        }
    }
    const uint64_t key[] = {use.site, use.variable, (uintptr_t)use.module};
    struct dictionary_entry *entry = dictionary_add(&thread->uses, KEY_OF(key));
    if (!entry->value)
        entry->value = *PUSH(pass->analysis->uses) = memcpy(allocate(sizeof use), &use, sizeof use);
    return entry->value;
}

struct lock_use *find_use(struct pass *pass, struct lock_thread *thread, uint32_t site,
                          uint64_t address, uint64_t now)
{
    struct lock_site *cached = &pass->sites[site];
    struct lock_use wanted = {.site = site};
    if (now - pass->from >= pass->width)
        return NULL;
    if (is_cached(cached, address, now)) {
        wanted.variable = cached->use->variable;
        wanted.module = cached->use->module;
    } else {
        find_extent(pass, cached, address, now);
        wanted.module = cached->width == 1 ? process_module_at(pass->process, address, now) : NULL;
        wanted.variable = wanted.module || address == UNNAMED_CRITICAL_SECTION ? address : 0;
    }
    cached->thread = thread;
    return cached->use = use_like(pass, thread, &wanted);
}
