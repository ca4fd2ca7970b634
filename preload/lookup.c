/*
 * Finding symbols in the loaded objects. dlsym would allocate, take the loader's lock, clear the
 * program's dlerror, and miss libraries that were loaded with RTLD_LOCAL.
 */
#include "preload/blocking.h"
#include "preload/modules.h"

#include <sys/auxv.h>

#define VERSION_HIDDEN 0x8000
#define MAX_OWN_LIBRARIES 16

struct symbol_table {
    const ElfW(Sym) * symbols;
    const char *names;
    const ElfW(Half) * versions;
    const ElfW(Verdef) * defined_versions;
    const uint32_t *gnu_hash, *sysv_hash;
};

struct wanted {
    const char *name;
    const char *version; /* or NULL, for the default or else an older one */
    bool previous_version;
};

/* Of the modules that the program started with, which are never unloaded. */
static size_t startup_count AT_START, own_count AT_START;
static const struct link_map *own_libraries[MAX_OWN_LIBRARIES] AT_START;

uintptr_t dynamic_number(const struct link_map *map, int tag)
{
    for (const ElfW(Dyn) *entry = map->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

const void *dynamic_pointer(const struct link_map *map, int tag)
{
    ElfW(Dyn) entry = {tag, {dynamic_number(map, tag)}};
    return entry.d_un.d_ptr ? dynamic_address(map, &entry) : NULL;
}

/* For an executable with gaps, the loader gives only the segment that holds an address. */
static void widen_to_program(struct module *module)
{
    const ElfW(Phdr) *segments = (const ElfW(Phdr) *)getauxval(AT_PHDR);
    for (size_t i = 0; i < getauxval(AT_PHNUM); i++) {
        uintptr_t start = module->map->l_addr + segments[i].p_vaddr;
        if (segments[i].p_type != PT_LOAD)
            continue;
        if (start < module->start)
            module->start = start;
        if (start + segments[i].p_memsz > module->end)
            module->end = start + segments[i].p_memsz;
    }
}

bool module_find(uintptr_t address, struct module *module)
{
    struct loaded_object found;
    if (!calltap_find_object(address, &found))
        return false;
    *module = (struct module){found.start, found.end, found.map};
    if (module->map == _r_debug.r_map)
        widen_to_program(module);
    return true;
}

static struct symbol_table read_table(const struct link_map *map)
{
    struct symbol_table table = {0};
    for (const ElfW(Dyn) *tag = map->l_ld; tag && tag->d_tag != DT_NULL; tag++) {
        const void *pointer = dynamic_address(map, tag);
        if (tag->d_tag == DT_SYMTAB)
            table.symbols = pointer;
        else if (tag->d_tag == DT_STRTAB)
            table.names = pointer;
        else if (tag->d_tag == DT_VERSYM)
            table.versions = pointer;
        else if (tag->d_tag == DT_VERDEF)
            table.defined_versions = pointer;
        else if (tag->d_tag == DT_GNU_HASH)
            table.gnu_hash = pointer;
        else if (tag->d_tag == DT_HASH)
            table.sysv_hash = pointer;
    }
    return table;
}

static const char *defined_version(const struct symbol_table *table, unsigned number)
{
    const char *at = (const char *)table->defined_versions;
    for (const ElfW(Verdef) * version; (version = (const ElfW(Verdef) *)at);
         at = version->vd_next ? at + version->vd_next : NULL)
        if (version->vd_ndx == number)
            return table->names + ((const ElfW(Verdaux) *)(at + version->vd_aux))->vda_name;
    return NULL;
}

const char *module_wanted_version(const struct link_map *map, size_t index)
{
    struct symbol_table table = read_table(map);
    unsigned number = table.versions ? table.versions[index] & ~VERSION_HIDDEN : VER_NDX_GLOBAL;
    const char *at = dynamic_pointer(map, DT_VERNEED);
    for (const ElfW(Verneed) * library; (library = (const ElfW(Verneed) *)at);
         at = library->vn_next ? at + library->vn_next : NULL) {
        const ElfW(Vernaux) *version = (const ElfW(Vernaux) *)(at + library->vn_aux);
        for (unsigned left = library->vn_cnt; left > 0; left--) {
            if ((version->vna_other & ~VERSION_HIDDEN) == number)
                return table.names + version->vna_name;
            version = (const ElfW(Vernaux) *)((const char *)version + version->vna_next);
        }
    }
    return number > VER_NDX_GLOBAL ? defined_version(&table, number) : NULL;
}

static bool defines(const struct symbol_table *table, uint32_t index, const struct wanted *wanted)
{
    const ElfW(Sym) *symbol = &table->symbols[index];
    unsigned version = table->versions ? table->versions[index] : VER_NDX_GLOBAL;
    if (symbol->st_shndx == SHN_UNDEF || ELF64_ST_TYPE(symbol->st_info) == STT_TLS ||
        !span_is(span_of(table->names + symbol->st_name), wanted->name))
        return false;
    if (version == VER_NDX_GLOBAL)
        return true;
    return wanted->version ? span_is(span_of(defined_version(table, version & ~VERSION_HIDDEN)),
                                     wanted->version)
                           : wanted->previous_version == ((version & VERSION_HIDDEN) != 0);
}

/* The symbol's index, or 0. */
static uint32_t search(const struct symbol_table *table, const struct wanted *wanted)
{
    if (!table->gnu_hash) {
        for (uint32_t index = 1; table->sysv_hash && index < table->sysv_hash[1]; index++)
            if (defines(table, index, wanted))
                return index;
        return 0;
    }
    uint32_t hash = 5381;
    for (const char *letter = wanted->name; *letter; letter++)
        hash = hash * 33 + (uint8_t)*letter;
    uint32_t bucket_count = table->gnu_hash[0], first = table->gnu_hash[1];
    const uint32_t *buckets = table->gnu_hash + 4 + table->gnu_hash[2] * (sizeof(uintptr_t) / 4);
    const uint32_t *chain = buckets + bucket_count;
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
        if ((chain[index - first] | 1) == (hash | 1) && defines(table, index, wanted))
            return index;
        if (chain[index - first] & 1)
            break;
    }
    return 0;
}

static void *find_symbol(const struct link_map *map, const struct wanted *wanted)
{
    struct symbol_table table = read_table(map);
    uint32_t index = table.symbols && table.names ? search(&table, wanted) : 0;
    if (!index)
        return NULL;
    void *address = (void *)(map->l_addr + table.symbols[index].st_value);
    return ELF64_ST_TYPE(table.symbols[index].st_info) == STT_GNU_IFUNC
               ? ((void *(*)(void))address)()
               : address;
}

void *module_symbol(const struct link_map *map, const char *name, bool previous_version)
{
    return find_symbol(map, &(struct wanted){name, NULL, previous_version});
}

void *module_versioned_symbol(const struct link_map *map, const char *name, const char *version)
{
    return find_symbol(map, &(struct wanted){name, version, false});
}

void lookup_start(void)
{
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next, startup_count++)
        if (injection_is_ours(span_of(map->l_name)) && own_count < MAX_OWN_LIBRARIES)
            own_libraries[own_count++] = map;
}

size_t lookup_startup_count(void)
{
    return startup_count;
}

void *wrapper_find(const char *name, bool previous_version, const struct link_map **owner)
{
    void *wrapper = NULL;
    for (size_t i = 0; i < own_count && !wrapper; i++)
        wrapper = module_symbol(*owner = own_libraries[i], name, previous_version);
    return wrapper;
}

/* Preloaded libraries come before libc. This works before the runtime has started. */
static void *agents_symbol(const char *library, const char *name)
{
    for (const struct link_map *map = _r_debug.r_map; map && !strstr(map->l_name, "/libc.so");
         map = map->l_next)
        if (strstr(map->l_name, library))
            return module_symbol(map, name, false);
    return NULL;
}

void *lookup_agents_start_hook(void)
{
    return agents_symbol(LIBRARY_PREFIX "-call.so", "__gmon_start__");
}

void *calltap_os_wrapper(const char *name)
{
    return agents_symbol(LIBRARY_PREFIX "-os.so", name);
}

bool calltap_defines(const void *address, const char *name)
{
    struct module module;
    return module_find((uintptr_t)address, &module) &&
           (module_symbol(module.map, name, false) == address ||
            module_symbol(module.map, name, true) == address);
}

struct query {
    const struct link_map *next;
    const char *name;
    bool previous_version;
    void *found;
};

static void advance(struct query *query)
{
    query->found = module_symbol(query->next, query->name, query->previous_version);
    /* An agent may be there twice, alone and in libcalltap.so. */
    if (query->found && injection_is_ours(span_of(query->next->l_name)))
        query->found = NULL;
    query->next = query->next->l_next;
}

static int search_rest(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)info, (void)size;
    struct query *query = context;
    while (query->next && !query->found)
        advance(query);
    return 1;
}

/* The loader's lock is held around the callback, and keeps the list as it is. */
static void search_in_section(void *query)
{
    dl_iterate_phdr(search_rest, query);
}

void *calltap_find_next(const void *inside, const char *name, bool previous_version)
{
    struct module ours;
    const struct link_map *libc = libc_map();
    struct query query = {_r_debug.r_map, name, previous_version, NULL};
    if (inside && module_find((uintptr_t)inside, &ours))
        query.next = ours.map->l_next;
    /* What was loaded up to libc is never unloaded, and needs no lock. */
    while (query.next && query.next != libc && !query.found)
        advance(&query);
    if (!query.found)
        query.found = libc_symbol(name, previous_version);
    if (!query.found)
        calltap_section(search_in_section, &query);
    return query.found;
}
