/* Which languages' runtimes the process has loaded, and how their agents read them. */
#include "preload/managed.h"

#include "common/pages.h"
#include "preload/modules.h"

unsigned calltap_languages AT_START;
struct managed_language *registered_languages[LANGUAGE_COUNT] AT_START;

static uint64_t find_export(const struct exports *exports, const char *name)
{
    const struct link_map *map = ((const struct module_exports *)exports)->map;
    void *own = module_symbol(map, name, false);
    void *copy = own ? module_symbol(_r_debug.r_map, name, false) : NULL;
    return (uintptr_t)(copy ? copy : own);
}

struct module_exports exports_of(const struct link_map *map)
{
    return (struct module_exports){{find_export}, map};
}

static void offer(struct managed_language *language, const struct link_map *map,
                  bool may_be_unloaded)
{
    struct module_exports exports = exports_of(map);
    struct module module;
    if (!language || language->map || !language->adopt(map, &exports.exports) ||
        !module_find((uintptr_t)map->l_ld, &module))
        return;
    language->start = module.start;
    language->size = module.end - module.start;
    language->map = map;
    language->may_be_unloaded = may_be_unloaded && language->is_ever_unloaded;
    __atomic_fetch_or(&calltap_languages, 1U << language->id, __ATOMIC_RELEASE);
}

void managed_module_loaded(const struct link_map *map)
{
    for (enum language id = 0; id < LANGUAGE_COUNT; id++)
        offer(registered_languages[id], map, true);
}

RUNS_AT_START void managed_register(struct managed_language *language)
{
    if (!process_start() || runtime.settings.native_sites)
        return;
    registered_languages[language->id] = language;
    const struct link_map *map = _r_debug.r_map;
    for (size_t left = lookup_startup_count(); map && left > 0; map = --left ? map->l_next : NULL)
        offer(language, map, false);
}

/* Nothing tells which modules a dlclose will take, so no walk begins in any that it might. */
void managed_begin_unload(void)
{
    for (enum language id = 0; id < LANGUAGE_COUNT; id++)
        if (managed_language(id) && registered_languages[id]->may_be_unloaded)
            __atomic_fetch_and(&calltap_languages, ~(1U << id), __ATOMIC_SEQ_CST);
}

void managed_end_unload(void)
{
    struct module module;
    for (enum language id = 0; id < LANGUAGE_COUNT; id++) {
        struct managed_language *language = registered_languages[id];
        if (!language || !language->map)
            continue;
        if (module_find(language->start, &module) && module.map == language->map)
            __atomic_fetch_or(&calltap_languages, 1U << id, __ATOMIC_RELEASE);
        else
            language->map = NULL;
    }
}

static bool read_checked(struct memory *memory, uint64_t address, void *bytes, size_t size)
{
    struct checked_memory *checked = (struct checked_memory *)memory;
    const size_t slots = sizeof checked->readable / sizeof *checked->readable;
    if (address < SMALLEST_PAGE || address + size < address)
        return false;
    for (uintptr_t page = address & -SMALLEST_PAGE; page < address + size; page += SMALLEST_PAGE) {
        uintptr_t *known = &checked->readable[page / SMALLEST_PAGE % slots];
        if (*known != page && !page_is_readable(page))
            return false;
        *known = page;
    }
    memcpy(bytes, (const void *)address, size);
    return true;
}

struct checked_memory checked_memory(void)
{
    return (struct checked_memory){.memory = {read_checked}};
}
