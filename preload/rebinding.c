/*
 * Libraries that are loaded with RTLD_DEEPBIND look among their own dependencies first, and so bind
 * past the wrappers. A reference is pointed at its wrapper only where that calls the very function
 * which the loader chose. Any other stays as it is, and is reported.
 */
#include "common/pages.h"
#include "preload/modules.h"
#include "preload/relocations.h"
#include "preload/unseen.h"

#include <dlfcn.h>

#define MAX_SCOPE 512
#define MAX_NAME 100 /* of a library or a function, in a report */

/* The library and all that it needs, in the order in which the loader searches them. */
struct scope {
    const struct link_map *maps[MAX_SCOPE];
    size_t count;
    bool whole; /* else these are only its first members */
};

/* One module that is being rebound. */
struct rebinding {
    const struct scope *scope;
    const struct link_map *map;
    const struct dl_phdr_info *info;
    bool changed;
    uint32_t reported; /* categories */
};

/* ---- Reports ---- */

static uint32_t categories_of(const char *function)
{
    const struct link_map *owner = NULL;
    struct span name = span_of(function);
    if (function && wrapper_find(function, false, &owner) &&
        span_matches_any(span_of(owner->l_name), "*-os.so"))
        return CATEGORY_OS;
    uint32_t categories =
        span_matches_any(name, "MPI_*,PMPI_*,mpi*,pmpi*") ? CATEGORY_MPI
        : span_matches_any(name, "pthread_*,sem_*,mtx_*,cnd_*,thrd_*,call_once,GOMP_*,omp_*,__kmp*")
            ? CATEGORY_THREADS
        : span_matches_any(name, "cl*") && name.data[2] < 'a'
            ? CATEGORY_GPU_TRACE | CATEGORY_GPU_PROFILE
            : CATEGORY_ALL;
    return categories & settings_categories(&runtime.settings) ? categories : 0;
}

static char *put_name(char *at, const char *name)
{
    return mempcpy(at, name, strnlen(name, MAX_NAME));
}

void report_unseen_library(const char *path, const char *function, const char *reason)
{
    char text[3 * MAX_NAME + 64];
    uint32_t categories = categories_of(function);
    char *at = put_name(stpcpy(text, "calls from "), span_base_name(span_of(path)).data);
    if (function)
        at = stpcpy(put_name(stpcpy(at, ", such as "), function), ",");
    *put_name(stpcpy(at, " may be unseen: "), reason) = '\0';
    if (categories)
        calltap_unseen(categories, text);
}

static void report(struct rebinding *rebinding, const char *function, const char *reason)
{
    if (categories_of(function) & ~rebinding->reported)
        report_unseen_library(rebinding->map->l_name, function, reason);
    rebinding->reported |= categories_of(function);
}

/* ---- What the loader would choose ---- */

static const char *name_at(const struct link_map *map, uintptr_t offset)
{
    return (const char *)dynamic_pointer(map, DT_STRTAB) + offset;
}

static const struct link_map *find_needed(const char *name)
{
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
        uintptr_t soname = dynamic_number(map, DT_SONAME);
        if (strcmp(map->l_name, name) == 0 || (soname && strcmp(name_at(map, soname), name) == 0))
            return map;
    }
    /* A library with no name of its own was found by a search, unless two such have one name. */
    const struct link_map *found = NULL;
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
        if (!span_equal(span_base_name(span_of(map->l_name)), span_base_name(span_of(name))))
            continue;
        if (found)
            return NULL;
        found = map;
    }
    return found;
}

static bool scope_has(const struct scope *scope, const struct link_map *map)
{
    for (size_t i = 0; i < scope->count; i++)
        if (scope->maps[i] == map)
            return true;
    return false;
}

/* Breadth first. False, with the members so far, at a dependency that cannot be told. */
static bool find_scope(struct scope *scope, const struct link_map *root)
{
    scope->maps[0] = root;
    scope->count = 1;
    for (size_t i = 0; i < scope->count; i++) {
        for (const ElfW(Dyn) *tag = scope->maps[i]->l_ld; tag->d_tag != DT_NULL; tag++) {
            if (tag->d_tag != DT_NEEDED)
                continue;
            const struct link_map *needed = find_needed(name_at(scope->maps[i], tag->d_un.d_val));
            if (!needed || scope->count == MAX_SCOPE)
                return false;
            if (!scope_has(scope, needed))
                scope->maps[scope->count++] = needed;
        }
    }
    return true;
}

/* What a lazy call will be bound to: NULL for the global definition. False if that is not known. */
static bool predict(const struct rebinding *rebinding, size_t symbol, const char *name,
                    void **target)
{
    const char *version = module_wanted_version(rebinding->map, symbol);
    for (size_t i = 0; i < rebinding->scope->count; i++) {
        const struct link_map *map = rebinding->scope->maps[i];
        *target =
            version ? module_versioned_symbol(map, name, version) : module_symbol(map, name, false);
        void *older = version ? NULL : module_symbol(map, name, true);
        if (*target)
            return !older || older == *target;
    }
    return rebinding->scope->whole;
}

/* ---- Rebinding ---- */

/* OpenMP's wrappers have no default version. */
static void *current_wrapper(const char *name, const struct link_map **owner)
{
    void *wrapper = wrapper_find(name, false, owner);
    return wrapper ? wrapper : wrapper_find(name, true, owner);
}

/* The wrapper that calls `target`, or NULL. */
static void *wrapper_around(const char *name, const void *target)
{
    const struct link_map *owner;
    void *current = current_wrapper(name, &owner);
    if (target == calltap_find_next(current, name, false))
        return strcmp(name, "dlsym") == 0 ? (void *)dlsym_from_deep_library : current;
    void *previous = wrapper_find(name, true, &owner);
    return previous && previous != current && target == calltap_find_next(previous, name, true)
               ? previous
               : NULL;
}

/* Whether the reference leads where it would without RTLD_DEEPBIND. */
static bool is_global(const void *target)
{
    struct module module;
    return !target ||
           (module_find((uintptr_t)target, &module) &&
            (module.map == _r_debug.r_map || injection_is_ours(span_of(module.map->l_name))));
}

static void rebind(struct rebinding *rebinding, const ElfW(Rela) * relocation)
{
    const struct link_map *map = rebinding->map, *owner;
    size_t index = ELF64_R_SYM(relocation->r_info);
    const ElfW(Sym) *symbol = (const ElfW(Sym) *)dynamic_pointer(map, DT_SYMTAB) + index;
    const char *name = name_at(map, symbol->st_name);
    uintptr_t *slot = (uintptr_t *)(map->l_addr + relocation->r_offset);
    if (ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT || relocation->r_addend ||
        (uintptr_t)slot % sizeof *slot || !current_wrapper(name, &owner))
        return;
    void *target = (void *)*slot;
    bool lazy = ELF64_R_TYPE(relocation->r_info) == CALL_SLOT &&
                module_protection(rebinding->info, *slot) &&
                *slot != map->l_addr + symbol->st_value;
    if (lazy && !predict(rebinding, index, name, &target))
        return report(rebinding, name, "it was loaded with RTLD_DEEPBIND");
    if (is_global(target))
        return;
    void *wrapper = wrapper_around(name, target);
    if (!wrapper)
        report(rebinding, name, "with RTLD_DEEPBIND, it uses another copy than the program's");
    else if (module_protection(rebinding->info, (uintptr_t)slot) &&
             module_store(rebinding->info, slot, (uintptr_t)wrapper))
        rebinding->changed = true;
    else
        report(rebinding, name, "it was loaded with RTLD_DEEPBIND, and cannot be changed");
}

static void rebind_table(struct rebinding *rebinding, int table_tag, int size_tag)
{
    const ElfW(Rela) *table = dynamic_pointer(rebinding->map, table_tag);
    size_t count = table ? dynamic_number(rebinding->map, size_tag) / sizeof *table : 0;
    for (size_t i = 0; i < count; i++) {
        unsigned type = ELF64_R_TYPE(table[i].r_info);
        if (type == CALL_SLOT || type == ADDRESS_SLOT || type == POINTER)
            rebind(rebinding, &table[i]);
    }
}

static int rebind_if_wanted(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct rebinding *rebinding = context;
    if (info->dlpi_name != rebinding->map->l_name)
        return 0;
    rebinding->info = info;
    rebind_table(rebinding, DT_RELA, DT_RELASZ);
    rebind_table(rebinding, DT_JMPREL, DT_PLTRELSZ);
    return 1;
}

void rebind_deep_library(const struct link_map *root, bool late)
{
    static struct scope scope;
    scope.whole = find_scope(&scope, root);
    for (const struct link_map *map = root; map; map = map->l_next) {
        struct rebinding rebinding = {.scope = &scope, .map = map};
        if (scope_has(&scope, map))
            dl_iterate_phdr(rebind_if_wanted, &rebinding);
        else if (!scope.whole)
            report(&rebinding, NULL, "it came with a library that was loaded with RTLD_DEEPBIND");
        if (late && rebinding.changed)
            report(&rebinding, NULL,
                   "it was loaded with RTLD_DEEPBIND, and ran before calltap knew");
    }
}

/* ---- Weak references ---- */

/* Programs test such a reference, to pthread_cancel for one, and then call its whole library. */
void unbind_absent_functions(const struct link_map *map, const struct dl_phdr_info *info)
{
    const ElfW(Rela) *table = dynamic_pointer(map, DT_RELA);
    const ElfW(Sym) *symbols = dynamic_pointer(map, DT_SYMTAB);
    size_t count = table && symbols ? dynamic_number(map, DT_RELASZ) / sizeof *table : 0;
    for (size_t i = dynamic_number(map, DT_RELACOUNT); i < count; i++) {
        unsigned type = ELF64_R_TYPE(table[i].r_info);
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(table[i].r_info)];
        uintptr_t *slot = (uintptr_t *)(map->l_addr + table[i].r_offset);
        struct module owner;
        if ((type != ADDRESS_SLOT && type != POINTER) || symbol->st_shndx != SHN_UNDEF ||
            ELF64_ST_BIND(symbol->st_info) != STB_WEAK || (uintptr_t)slot % sizeof *slot ||
            !module_find(*slot, &owner) || !injection_is_ours(span_of(owner.map->l_name)))
            continue;
        const char *name = name_at(map, symbol->st_name);
        if (is_wrapper_name(name) && !calltap_find_next((const void *)*slot, name, false))
            module_store(info, slot, 0);
    }
}
