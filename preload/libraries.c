/*
 * The libraries that dlopen loads. Its wrapper has to pass on by a tail call, so it only leaves
 * word of what was asked for. The outcome is looked at when the first new library's start-up code
 * calls __gmon_start__, or failing that at the thread's next call of the loader.
 */
#include "common/hash.h"
#include "preload/managed.h"
#include "preload/modules.h"

#include <dlfcn.h>

#define MAX_LIBRARIES 2048

/* The thread's last dlopen. */
static __thread struct {
    uint32_t name_hash;
    uint16_t loads_before; /* the low bits of the loader's count */
    bool pending : 1, deep : 1, by_path : 1;
} request;

/* Under definitions_lock. */
static struct library libraries[MAX_LIBRARIES];
static size_t library_count AT_START;
static unsigned unloading AT_START; /* threads that are in dlclose */
static bool defining_all AT_START, has_undefined AT_START;

void libraries_after_fork(void)
{
    request.pending = false;
    unloading = 0;
    defining_all = has_undefined = false;
}

struct library *library_of(const struct module *module)
{
    for (size_t i = 0; i < library_count; i++)
        if (libraries[i].start == module->start)
            return &libraries[i];
    return NULL;
}

/* ---- Defining every module, since a lock may be a variable of one that makes no call ---- */

/* A library's memory cannot be read while another thread may be unmapping it. */
static void define_libraries(void)
{
    struct module module;
    has_undefined = unloading > 0;
    for (size_t i = 0; i < library_count && !unloading; i++)
        if (module_find(libraries[i].start, &module))
            module_define(&module, 0);
}

void libraries_define_all(void)
{
    struct module module;
    if (defining_all)
        return;
    defining_all = true;
    const struct link_map *map = _r_debug.r_map;
    for (size_t left = lookup_startup_count(); map && left > 0; map = --left ? map->l_next : NULL) {
        /* The vDSO alone has a name with no directory. */
        bool is_file = !map->l_name[0] || strchr(map->l_name, '/');
        if (is_file && !injection_is_ours(span_of(map->l_name)) &&
            module_find((uintptr_t)map->l_ld, &module))
            module_define(&module, 0);
    }
    define_libraries();
}

/* ---- Loading ---- */

/* The loader names a module by the path that it was given, or else by the one that it found. */
static uint32_t name_hash(const char *path)
{
    return (uint32_t)hash_text(request.by_path ? path : span_base_name(span_of(path)).data);
}

static int count_loads(struct dl_phdr_info *info, size_t size, void *count)
{
    (void)size;
    *(uint16_t *)count = (uint16_t)info->dlpi_adds;
    return 1;
}

/* The runtime's own libraries are loaded inside its sections, and are of no interest. */
static bool is_watching(void)
{
    return calltap_thread.guard != GUARD_RUNTIME && process_start();
}

void libraries_expect(const char *file, int mode)
{
    if (!is_watching())
        return;
    libraries_take_new(AFTER_USE);
    dl_iterate_phdr(count_loads, &request.loads_before);
    request.by_path = strchr(file, '/') && !strchr(file, '$');
    request.name_hash = name_hash(file);
    request.deep = mode & RTLD_DEEPBIND;
    request.pending = true;
}

/* New modules are the last of the loader's list. NULL if the request has loaded none. */
static const struct link_map *find_requested(uint16_t loads_since)
{
    const struct link_map *map = _r_debug.r_map, *found = NULL;
    while (map->l_next)
        map = map->l_next;
    for (; map && loads_since > 0; map = map->l_prev, loads_since--)
        if (name_hash(map->l_name) == request.name_hash)
            found = map;
    return found;
}

static void add_library(const struct module *module, enum load_stage stage)
{
    bool just_loaded = stage == BEFORE_CONSTRUCTORS;
    struct library *library = library_of(module);
    if (library && !just_loaded)
        return;
    /* The dlclose that freed these addresses may not have returned yet. */
    if (just_loaded)
        modules_end_unloaded(module);
    if (!library && library_count < MAX_LIBRARIES)
        library = &libraries[library_count++];
    if (library)
        binary_loaded(module, library);
    else
        NOTE_ONCE("it had over 2,048 libraries open at once; the later ones may lack names");
    if (defining_all)
        module_define(module, just_loaded ? recorder_now() : 0);
}

static bool has_constructors(const struct link_map *map)
{
    while (map && !dynamic_number(map, DT_INIT) && !dynamic_number(map, DT_INIT_ARRAYSZ))
        map = map->l_next;
    return map != NULL;
}

/* Another thread may have loaded a library of the same name while this one waited for the loader.
 */
static uint16_t count_new(uint16_t loads, enum load_stage stage)
{
    static uint16_t loads_taken;
    uint16_t since_request = loads - request.loads_before, since_taken = loads - loads_taken;
    if (stage != BEFORE_CONSTRUCTORS)
        return since_request;
    loads_taken = loads;
    return since_taken < since_request ? since_taken : since_request;
}

/* dl_iterate_phdr holds the loader's lock around this, which keeps the list as it is. */
static int take_new_locked(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    enum load_stage stage = *(const enum load_stage *)context;
    const struct link_map *root = find_requested(count_new((uint16_t)info->dlpi_adds, stage));
    struct module module;
    if (!root)
        return 1;
    objects_changed(OBJECTS_LOADED);
    if (request.deep)
        rebind_deep_library(root, stage == AFTER_USE ||
                                      (stage == BEFORE_FIRST_USE && has_constructors(root)));
    calltap_lock(&process.definitions_lock);
    for (const struct link_map *map = root; map; map = map->l_next)
        if (!injection_is_ours(span_of(map->l_name)) && module_find((uintptr_t)map->l_ld, &module))
            add_library(&module, stage);
    calltap_unlock(&process.definitions_lock);
    for (const struct link_map *map = root; map; map = map->l_next)
        managed_module_loaded(map);
    return 1;
}

static void take_new_in_section(void *stage)
{
    dl_iterate_phdr(take_new_locked, stage);
}

void libraries_take_new(enum load_stage stage)
{
    if (LIKELY(!request.pending) || !is_watching())
        return;
    request.pending = false;
    calltap_section(take_new_in_section, &stage);
}

void libraries_at_end(void)
{
    if (request.deep)
        libraries_take_new(AFTER_USE);
}

/* ---- Unloading ---- */

static void count_unload(void *unused)
{
    (void)unused;
    calltap_lock(&process.definitions_lock);
    unloading++;
    managed_begin_unload();
    calltap_unlock(&process.definitions_lock);
}

void libraries_begin_unload(void)
{
    libraries_take_new(AFTER_USE);
    if (is_watching())
        calltap_section(count_unload, NULL);
}

static void forget_unloaded(void *unused)
{
    (void)unused;
    struct module module;
    calltap_lock(&process.definitions_lock);
    /* It is 0 in the child of a destructor that forks. */
    unloading -= unloading > 0;
    for (size_t i = library_count; i-- > 0;)
        if (!module_find(libraries[i].start, &module) || module.start != libraries[i].start)
            libraries[i] = libraries[--library_count];
    modules_end_unloaded(NULL);
    if (!unloading)
        managed_end_unload();
    if (has_undefined)
        define_libraries();
    calltap_unlock(&process.definitions_lock);
}

void libraries_end_unload(void)
{
    if (is_watching())
        calltap_section(forget_unloaded, NULL);
}
