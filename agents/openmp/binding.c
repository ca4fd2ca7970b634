#include "agents/openmp/binding.h"

#include "preload/agent.h"

#include <link.h>

#define CACHE_BITS 12
#define CACHE_PROBES 4
#define MAX_COPIES 16

/* Threads share these with no lock: an entry that is half written fails its check. */
struct binding {
    uintptr_t definition, check;
};

static struct binding cache[1 << CACHE_BITS];

static bool holds(const struct loaded_object *object, uintptr_t address)
{
    return address >= object->start && address < object->end;
}

static const ElfW(Dyn) * find_tag(const struct link_map *map, int wanted)
{
    const ElfW(Dyn) *tag = map->l_ld;
    while (tag->d_tag != DT_NULL && tag->d_tag != wanted)
        tag++;
    return tag->d_tag == wanted ? tag : NULL;
}

static uintptr_t dynamic_value(const struct link_map *map, int wanted)
{
    return find_tag(map, wanted) ? find_tag(map, wanted)->d_un.d_val : 0;
}

static const void *dynamic_table(const struct link_map *map, int wanted)
{
    return find_tag(map, wanted) ? dynamic_address(map, find_tag(map, wanted)) : NULL;
}

/* Whether the loader has pointed any of a table's relocations at `library`. */
static bool relocates_to(const struct link_map *map, int table, int size,
                         const struct loaded_object *library)
{
    const ElfW(Rela) *relocations = dynamic_table(map, table);
    for (size_t i = 0; relocations && i < dynamic_value(map, size) / sizeof *relocations; i++) {
        const uintptr_t *slot = (const uintptr_t *)(map->l_addr + relocations[i].r_offset);
        if (ELF64_R_SYM(relocations[i].r_info) && (uintptr_t)slot % sizeof *slot == 0 &&
            holds(library, *slot))
            return true;
    }
    return false;
}

/* A tail call returns into the library itself. */
static bool calls(const struct link_map *user, const struct loaded_object *library)
{
    return user == library->map || relocates_to(user, DT_JMPREL, DT_PLTRELSZ, library) ||
           relocates_to(user, DT_RELA, DT_RELASZ, library);
}

static const char *dynamic_name(const struct link_map *map, uintptr_t offset)
{
    return (const char *)dynamic_table(map, DT_STRTAB) + offset;
}

/* With lazy binding, a library may not have called its runtime yet. */
static bool needs(const struct link_map *user, const struct loaded_object *library)
{
    const struct link_map *map = library->map;
    const char *name = dynamic_name(map, dynamic_value(map, DT_SONAME));
    for (const ElfW(Dyn) *tag = user->l_ld; tag->d_tag != DT_NULL; tag++)
        if (tag->d_tag == DT_NEEDED && strcmp(dynamic_name(user, tag->d_un.d_val), name) == 0)
            return true;
    return false;
}

static void *choose(uintptr_t caller, const char *name)
{
    struct loaded_object user, library;
    void *first = calltap_find_next(cache, name, false), *definition = first, *needed = NULL;
    if (!first || !calltap_find_next(first, name, false) || !calltap_find_object(caller, &user))
        return first;
    for (int copies = 0;
         copies < MAX_COPIES && calltap_find_object((uintptr_t)definition, &library); copies++) {
        if (calls(user.map, &library))
            return definition;
        if (!needed && needs(user.map, &library))
            needed = definition;
        definition = calltap_find_next(definition, name, false);
    }
    if (definition)
        NOTE_ONCE("it had over 16 OpenMP runtimes; calls meant for the later ones went to another");
    return needed ? needed : first;
}

void *binding_of(uintptr_t caller, const char *name, const void *any)
{
    uint64_t key = ((uintptr_t)name * 0xD6E8FEB86659FD93U + caller + ((uintptr_t)any << 16)) *
                   0x9E3779B97F4A7C15U;
    struct binding *entry = NULL;
    for (unsigned probe = 0; probe < CACHE_PROBES; probe++) {
        entry = &cache[(key >> (64 - CACHE_BITS)) ^ probe];
        uintptr_t definition = __atomic_load_n(&entry->definition, __ATOMIC_RELAXED);
        if (!definition)
            break;
        if (__atomic_load_n(&entry->check, __ATOMIC_RELAXED) == (key ^ definition))
            return (void *)definition;
    }
    uintptr_t definition = (uintptr_t)choose(caller, name);
    __atomic_store_n(&entry->check, key ^ definition, __ATOMIC_RELAXED);
    __atomic_store_n(&entry->definition, definition, __ATOMIC_RELAXED);
    return (void *)definition;
}
