/*
 * The modules of the trace, and when each was mapped. One that is loaded again, unchanged and at
 * the same address, gets its id back, and with that its sites.
 */
#include "preload/modules.h"
#include "common/hash.h"

/* Beside process.modules, by id. */
static struct {
    uint64_t fingerprint;
    bool has_sites;
} details[MAX_MODULES];

static uint64_t fingerprint_of(const struct module *module, struct bytes build_id, const char *path)
{
    const struct library *library = library_of(module);
    const uint64_t parts[] = {module->start, module->end, hash_text(path),
                              build_id.size ? hash_bytes(build_id.data, build_id.size)
                              : library     ? hash_bytes(&library->file, sizeof library->file)
                                            : recorder_now()};
    return hash_bytes(parts, sizeof parts);
}

static bool define_change(uint32_t id, bool loaded, uint64_t time)
{
    struct entry entry;
    if (!definition_begin(&entry, DEFINE_MODULE_CHANGE, 0))
        return false;
    entry_number(&entry, id);
    entry_number(&entry, loaded);
    entry_number(&entry, time);
    definition_end(&entry);
    return true;
}

static void define_copy(uint32_t id, const char *name)
{
    struct entry entry;
    if (!name || !definition_begin(&entry, DEFINE_MODULE_COPY, strlen(name)))
        return;
    entry_number(&entry, id);
    entry_text(&entry, name);
    definition_end(&entry);
}

static uint16_t define_new(const struct module *module, struct bytes build_id, const char *path,
                           uint64_t loaded)
{
    struct entry entry;
    if (process.module_count + 1 == MAX_MODULES) {
        NOTE_ONCE(
            "it loaded over 4,000 different libraries; calls from the later ones have no site");
        return 0;
    }
    if (!definition_begin(&entry, DEFINE_MODULE, strlen(path) + build_id.size))
        return 0;
    uint32_t id = ++process.module_count;
    process.modules[id] = *module;
    details[id].has_sites = false;
    entry_number(&entry, id);
    entry_number(&entry, module->map->l_addr);
    entry_number(&entry, module->start);
    entry_number(&entry, module->end);
    entry_bytes(&entry, build_id.data, build_id.size);
    entry_text(&entry, path);
    entry_number(&entry, loaded);
    definition_end(&entry);
    const struct library *library = library_of(module);
    if (library && library->copied)
        define_copy(id, binary_copy_name(module, &library->file));
    return (uint16_t)id;
}

uint16_t module_define(const struct module *module, uint64_t loaded)
{
    for (uint32_t id = 1; id <= process.module_count; id++)
        if (process.modules[id].map == module->map && process.modules[id].start == module->start)
            return (uint16_t)id;
    const char *path = mapped_path(module);
    struct bytes build_id = mapped_build_id(module);
    uint64_t fingerprint = fingerprint_of(module, build_id, path);
    for (uint32_t id = 1; id <= process.module_count; id++) {
        if (!process.modules[id].map && details[id].fingerprint == fingerprint) {
            define_change(id, true, loaded ? loaded : recorder_now());
            process.modules[id].map = module->map;
            return (uint16_t)id;
        }
    }
    uint16_t id = define_new(module, build_id, path, loaded);
    details[id].fingerprint = fingerprint;
    return id;
}

uint16_t module_id(uintptr_t address)
{
    struct module module;
    uint16_t id = module_find(address, &module) ? module_define(&module, 0) : 0;
    if (id && !details[id].has_sites) {
        details[id].has_sites = true;
        define_copy(id, binary_used(&module, library_of(&module)));
    }
    return id;
}

static bool is_gone(const struct module *module, const struct module *successor)
{
    struct module now;
    return (successor && module->start < successor->end && successor->start < module->end) ||
           !module_find(module->start, &now) || now.map != module->map;
}

void modules_end_unloaded(const struct module *successor)
{
    for (uint32_t id = 1; id <= process.module_count; id++) {
        struct module *module = &process.modules[id];
        if (!module->map || !is_gone(module, successor))
            continue;
        module->map = NULL;
        define_change(id, false, recorder_now());
        if (details[id].has_sites) {
            stacks_after_unload((uint16_t)id);
            sites_suspend((uint16_t)id);
        }
    }
}
