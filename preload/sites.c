/*
 * Call sites. Each pair of a function and a return address is defined once, by its module and its
 * offset there, so a record needs one small number, and a library that later takes the same
 * addresses is never mistaken for this one.
 */
#include "formats/trace/prototype.h"
#include "preload/modules.h"

/* In a site's `function`, while its module is unloaded. No function's address is odd. */
#define SUSPENDED 1U

static bool is_of(const struct site *site, const struct function *function)
{
    return (site->function & ~IN_WRAPPER) == (uint32_t)(uintptr_t)function;
}

/* Its entry in the table, or the empty one where it would go. */
static struct site *probe(const struct function *function, uintptr_t address)
{
    for (uint32_t index = site_hash(function, address);; index = (index + 1) % SITE_TABLE_SIZE) {
        struct site *site = &calltap_recorder.sites[index];
        uintptr_t found = __atomic_load_n(&site->address, __ATOMIC_ACQUIRE);
        if (!found || (found == address && is_of(site, function)))
            return site;
    }
}

/* The site as it was before its module was unloaded and loaded again, or NULL. */
static struct site *resume(const struct function *function, uintptr_t address, uint16_t module)
{
    uint32_t key = (uint32_t)(uintptr_t)function;
    for (uint32_t index = site_hash(function, address); calltap_recorder.sites[index].address;
         index = (index + 1) % SITE_TABLE_SIZE) {
        struct site *site = &calltap_recorder.sites[index];
        if (site->address == address && (site->function & ~IN_WRAPPER) == (key | SUSPENDED) &&
            site->module == module) {
            __atomic_store_n(&site->function, site->function & ~SUSPENDED, __ATOMIC_RELEASE);
            return site;
        }
    }
    return NULL;
}

/* The entries stay taken, so that the sites which collided with them are still found. */
void sites_suspend(uint16_t module)
{
    for (uint32_t index = 0; index < SITE_TABLE_SIZE; index++)
        if (calltap_recorder.sites[index].module == module)
            calltap_recorder.sites[index].function |= SUSPENDED;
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
    if (id > LIVE_MAX_FUNCTIONS)
        NOTE_ONCE("it called over 1,280 different traced functions; calls of the "
                  "later ones were only counted");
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
    if (function->category & CATEGORY_THREADS)
        libraries_define_all();
    return id;
}

/* With `function_id` 0, the site is only remembered as excluded. */
static const struct site *define_site(struct site *site, const struct function *function,
                                      uint32_t function_id, uintptr_t address, uint16_t module)
{
    struct entry entry;
    uint32_t id = process.site_count + process.stack_count + 1;
    if (function_id) {
        if (!definition_begin(&entry, DEFINE_SITE, 0))
            return NULL;
        entry_number(&entry, id);
        entry_number(&entry, function_id);
        entry_number(&entry, module);
        entry_number(&entry, address == NO_ADDRESS ? 0 : code_address(address));
        if (address != code_address(address)) {
            entry_number(&entry, STACK_NONE);
            entry_number(&entry, 0);
            entry_number(&entry, address >> CODE_ADDRESS_BITS);
        }
        definition_end(&entry);
    }
    process.site_count++;
    process.site_functions[id] = (uint16_t)function_id;
    site->function = (uint32_t)(uintptr_t)function |
                     (module && is_in_wrapper(function, address) ? IN_WRAPPER : 0);
    site->id = function_id ? (uint16_t)id : 0;
    site->module = module;
    __atomic_store_n(&site->address, address, __ATOMIC_RELEASE);
    return site;
}

/* The last ids are kept for the functions' own sites. */
static bool has_room_for_sites(void)
{
    return process.site_count + LIVE_MAX_FUNCTIONS + 1 < MAX_SITES;
}

/* A function's own site has no address. It stands in for those that cannot be defined. */
static const struct site *find_own(struct function *function)
{
    struct site *site = probe(function, NO_ADDRESS);
    if (site->address)
        return site;
    bool excluded = is_excluded(function);
    uint32_t id = excluded ? 0 : define_function(function);
    return (excluded || id) && process.site_count + 1 < MAX_SITES
               ? define_site(site, function, id, NO_ADDRESS, 0)
               : NULL;
}

static const struct site *find_or_define(struct function *function, uintptr_t address)
{
    const struct site *own = find_own(function);
    struct site *entry = probe(function, address);
    if (!own || entry->address)
        return entry->address ? entry : NULL;
    struct module mapped;
    uint16_t module = module_id(code_address(address) - 1);
    /* With no id for its module, the address would pass for generated code. */
    if (!module && module_find(code_address(address) - 1, &mapped))
        return own;
    const struct site *site = resume(function, address, module);
    if (!site && has_room_for_sites())
        site = define_site(entry, function, process.site_functions[own->id], address, module);
    if (!has_room_for_sites())
        NOTE_ONCE("its calls came from over 23,000 different sites; the later ones have none");
    return site ? site : own;
}

struct search {
    struct function *function;
    uintptr_t address;
    const struct site *found;
};

static void search_in_section(void *context)
{
    struct search *search = context;
    calltap_lock(&process.definitions_lock);
    search->found = find_or_define(search->function, search->address);
    calltap_unlock(&process.definitions_lock);
}

const struct site *site_find(struct function *function, uintptr_t address)
{
    const struct site *site = probe(function, address);
    if (!site->address && !has_room_for_sites())
        site = probe(function, address = NO_ADDRESS);
    if (__atomic_load_n(&site->address, __ATOMIC_ACQUIRE) == address && is_of(site, function))
        return site;
    struct search search = {function, address, NULL};
    calltap_section(search_in_section, &search);
    return search.found;
}
