/*
 * Call sites. Each pair of a function and a return address is defined once, by its module and its
 * offset there, so a record needs one small number, and a library that later takes the same
 * addresses is never mistaken for this one.
 */
#include "formats/trace/prototype.h"
#include "preload/runtime.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Its place in the table, or the empty one where it would go. */
static struct site *probe(const struct function *function, uintptr_t address)
{
    for (uint32_t index = site_hash(function, address);; index = (index + 1) % SITE_TABLE_SIZE) {
        struct site *site = &calltap_recorder.sites[index];
        uintptr_t found = __atomic_load_n(&site->address, __ATOMIC_ACQUIRE);
        if (!found || (found == address && site->function == (uint32_t)(uintptr_t)function))
            return site;
    }
}

static struct bytes find_build_id(const struct module *module)
{
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)module->start;
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        header->e_phoff + header->e_phnum * sizeof(ElfW(Phdr)) > (size_t)getpagesize())
        return (struct bytes){0};
    const ElfW(Phdr) *segments = (const ElfW(Phdr) *)(module->start + header->e_phoff);
    for (const ElfW(Phdr) *segment = segments; segment < segments + header->e_phnum; segment++) {
        uintptr_t at = module->map->l_addr + segment->p_vaddr, end = at + segment->p_memsz;
        while (segment->p_type == PT_NOTE && segment->p_align <= 4 &&
               at + sizeof(ElfW(Nhdr)) <= end) {
            const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)at;
            uintptr_t contents = at + sizeof *note + ((note->n_namesz + 3ULL) & ~3ULL);
            at = contents + ((note->n_descsz + 3ULL) & ~3ULL);
            if (at <= end && note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof "GNU" &&
                memcmp(note + 1, "GNU", sizeof "GNU") == 0)
                return (struct bytes){(const uint8_t *)contents, note->n_descsz};
        }
    }
    return (struct bytes){0};
}

static const char *module_path(const struct module *module)
{
    static char path[PATH_MAX];
    if (module->map->l_name[0])
        return path_absolute(module->map->l_name, path, sizeof path) ? path : module->map->l_name;
    long size = syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", path, sizeof path - 1);
    path[size > 0 ? size : 0] = '\0';
    return path;
}

uint16_t module_id(uintptr_t address)
{
    struct module module;
    struct entry entry;
    if (!module_find(address, &module))
        return 0;
    for (uint32_t id = 1; id <= process.module_count; id++)
        if (process.modules[id].map == module.map && process.modules[id].start == module.start)
            return (uint16_t)id;
    const char *path = module_path(&module);
    struct bytes build_id = find_build_id(&module);
    if (process.module_count + 1 == MAX_MODULES ||
        !definition_begin(&entry, DEFINE_MODULE, strlen(path) + build_id.size))
        return 0;
    process.modules[++process.module_count] = module;
    entry_number(&entry, process.module_count);
    entry_number(&entry, module.map->l_addr);
    entry_number(&entry, module.start);
    entry_number(&entry, module.end);
    entry_bytes(&entry, build_id.data, build_id.size);
    entry_text(&entry, path);
    definition_end(&entry);
    return (uint16_t)process.module_count;
}

static bool is_excluded(const struct function *function)
{
    static struct prototype prototype;
    const struct settings *settings = &runtime.settings;
    prototype_parse(span_of(function->prototype), &prototype);
    return !function->fact &&
           ((settings->include && !span_matches_any(prototype.result.name, settings->include)) ||
            span_matches_any(prototype.result.name, settings->exclude));
}

/* Every function has a tally that all threads share. */
static bool reserve_tally(uint32_t id)
{
    uint64_t end = LIVE_TALLIES_OFFSET + (id + 1) * sizeof(struct tally);
    if ((end - 1) / 4096 == (end - 1 - sizeof(struct tally)) / 4096)
        return true;
    struct open_file file = descriptor_open(FILE_LIVE);
    bool reserved = file.fd >= 0 && file_reserve(file.fd, 0, end) == 0;
    descriptor_close(file);
    return reserved;
}

/* Returns its id, or 0. */
static uint32_t define_function(const struct function *function)
{
    struct entry entry;
    uint32_t id = process.live->functions + 1;
    if (id > LIVE_MAX_FUNCTIONS || !reserve_tally(id) ||
        !definition_begin(&entry, DEFINE_FUNCTION, strlen(function->prototype)))
        return 0;
    entry_number(&entry, id);
    entry_number(&entry, function->fact);
    entry_number(&entry, function->category);
    entry_text(&entry, function->agent->name);
    entry_text(&entry, function->prototype);
    definition_end(&entry);
    process.functions[id] = function;
    process.live->functions = id;
    return id;
}

/* With `function_id` 0, the site is only remembered as excluded. */
static const struct site *define_site(struct site *site, const struct function *function,
                                      uint32_t function_id, uintptr_t address)
{
    struct entry entry;
    uint16_t module = address == NO_ADDRESS ? 0 : module_id(address - 1);
    uint32_t id = process.site_count + process.stack_count + 1;
    if (function_id) {
        if (!definition_begin(&entry, DEFINE_SITE, 0))
            return NULL;
        entry_number(&entry, id);
        entry_number(&entry, function_id);
        entry_number(&entry, module);
        entry_number(&entry, address == NO_ADDRESS ? 0 : address);
        definition_end(&entry);
    }
    process.site_count++;
    process.site_functions[id] = (uint16_t)function_id;
    site->function = (uint32_t)(uintptr_t)function;
    site->id = function_id ? (uint16_t)id : 0;
    site->module = module;
    __atomic_store_n(&site->address, address, __ATOMIC_RELEASE);
    return site;
}

/* The last places are kept for the functions' own sites. */
static bool has_room_for_sites(void)
{
    return process.site_count + LIVE_MAX_FUNCTIONS + 1 < MAX_SITES;
}

/* A function's own site has no address. It stands in for those that cannot be defined. */
static const struct site *find_locked(struct function *function, uintptr_t address)
{
    struct site *place = probe(function, NO_ADDRESS);
    const struct site *own = place;
    if (!place->address) {
        bool excluded = is_excluded(function);
        uint32_t id = excluded ? 0 : define_function(function);
        own = (excluded || id) && process.site_count + 1 < MAX_SITES
                  ? define_site(place, function, id, NO_ADDRESS)
                  : NULL;
    }
    place = probe(function, address);
    if (!own || place->address || !has_room_for_sites())
        return place->address ? place : own;
    const struct site *site =
        define_site(place, function, process.site_functions[own->id], address);
    return site ? site : own;
}

const struct site *site_find(struct function *function, uintptr_t address)
{
    const struct site *site = probe(function, address);
    if (!site->address && !has_room_for_sites())
        site = probe(function, address = NO_ADDRESS);
    if (__atomic_load_n(&site->address, __ATOMIC_ACQUIRE) == address &&
        site->function == (uint32_t)(uintptr_t)function)
        return site;
    struct section section;
    section_begin(&section);
    calltap_lock(&process.definitions_lock);
    site = find_locked(function, address);
    calltap_unlock(&process.definitions_lock);
    section_end(&section);
    return site;
}

void sites_after_unload(void)
{
    struct section section;
    section_begin(&section);
    calltap_lock(&process.definitions_lock);
    for (uint32_t id = 1; id <= process.module_count; id++) {
        struct module *module = &process.modules[id], now;
        if (!module->map || (module_find(module->start, &now) && now.map == module->map))
            continue;
        *module = (struct module){0};
        stacks_after_unload((uint16_t)id);
        /* The place stays taken, so that the sites which collided with it are still found. */
        for (uint32_t index = 0; index < SITE_TABLE_SIZE; index++)
            if (calltap_recorder.sites[index].module == id)
                calltap_recorder.sites[index].function = 0;
    }
    calltap_unlock(&process.definitions_lock);
    section_end(&section);
}
