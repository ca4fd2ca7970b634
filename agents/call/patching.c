/*
 * Pointing the references that modules have to traced functions at closures, as each module is
 * loaded and before its constructors run. A slot that is bound lazily is still resolved by the
 * loader, so symbol versions and scopes stay as they were. A slot under full RELRO is made writable
 * for the one store.
 */
#include "agents/call/call.h"
#include "common/injection.h"
#include "common/pages.h"
#include "preload/relocations.h"
#include "preload/unseen.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>

struct relocations {
    ElfW(Rela) * first;
    size_t size;
};

struct image {
    const struct dl_phdr_info *info;
    const ElfW(Sym) * symbols;
    const char *names;
    struct relocations of_data, of_calls;
};

static bool store(const struct dl_phdr_info *info, uintptr_t *address, uintptr_t value)
{
    static uint32_t last_process;
    bool stored = module_store(info, address, value);
    if (!stored && calltap_is_first(&last_process))
        calltap_unseen(CATEGORY_USER,
                       "calls of --call, which was not allowed to change a library's tables");
    return stored;
}

static int holds_code(struct dl_phdr_info *info, size_t size, void *address)
{
    (void)size;
    return module_protection(info, (uintptr_t)address) & PROT_EXEC;
}

/*
 * A slot that is bound lazily leads to the module's own stub. The closure calls that, and the
 * relocation is changed so that the loader stores what it finds in the binding, and not over the
 * closure. So versions, scopes and indirect functions are all settled as without calltap.
 */
static void patch_lazy(const struct image *image, ElfW(Rela) * relocation, struct traced *traced,
                       void **slot)
{
    struct binding *binding = binding_get(traced, slot, *slot);
    if (binding && store(image->info, &relocation->r_offset,
                         (uintptr_t)&binding->real - image->info->dlpi_addr))
        store(image->info, (uintptr_t *)slot, (uintptr_t)binding->closure);
}

static void patch(const struct image *image, ElfW(Rela) * relocation, struct traced *traced)
{
    void **slot = (void **)(image->info->dlpi_addr + relocation->r_offset);
    bool is_call = ELF64_R_TYPE(relocation->r_info) == CALL_SLOT;
    /* A slot outside the module is a binding's, from an earlier visit. */
    if (!module_protection(image->info, (uintptr_t)slot) || (uintptr_t)slot % sizeof *slot ||
        !*slot)
        return;
    if (is_call && module_protection(image->info, (uintptr_t)*slot))
        return patch_lazy(image, relocation, traced, slot);
    /* An address may be of a variable, or of the executable's stub, whose own slot is patched. */
    if (!is_call && !(calltap_defines(*slot, traced->name) && dl_iterate_phdr(holds_code, *slot)))
        return;
    struct binding *binding = binding_get(traced, *slot, *slot);
    if (binding)
        store(image->info, (uintptr_t *)slot, (uintptr_t)binding->closure);
}

static void patch_all(const struct image *image, struct relocations list)
{
    for (size_t i = 0; list.first && i < list.size / sizeof *list.first; i++) {
        ElfW(Rela) *relocation = &list.first[i];
        unsigned type = ELF64_R_TYPE(relocation->r_info);
        if (type != CALL_SLOT && type != ADDRESS_SLOT && type != POINTER)
            continue;
        const ElfW(Sym) *symbol = &image->symbols[ELF64_R_SYM(relocation->r_info)];
        struct traced *traced = ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT
                                    ? NULL
                                    : traced_named(image->names + symbol->st_name);
        if (traced)
            patch(image, relocation, traced);
    }
}

static void patch_module(const struct dl_phdr_info *info, const struct link_map *map)
{
    struct image image = {.info = info};
    for (const ElfW(Dyn) *tag = map->l_ld; tag && tag->d_tag != DT_NULL; tag++) {
        if (tag->d_tag == DT_SYMTAB)
            image.symbols = dynamic_address(map, tag);
        else if (tag->d_tag == DT_STRTAB)
            image.names = dynamic_address(map, tag);
        else if (tag->d_tag == DT_RELA)
            image.of_data.first = dynamic_address(map, tag);
        else if (tag->d_tag == DT_RELASZ)
            image.of_data.size = tag->d_un.d_val;
        else if (tag->d_tag == DT_JMPREL)
            image.of_calls.first = dynamic_address(map, tag);
        else if (tag->d_tag == DT_PLTRELSZ)
            image.of_calls.size = tag->d_un.d_val;
    }
    if (image.symbols && image.names) {
        patch_all(&image, image.of_data);
        patch_all(&image, image.of_calls);
    }
}

/* ---- Finding the new modules, which are the last of the loader's list ---- */

struct visit {
    const void *spared;
    unsigned long long left, fresh; /* modules still to come, and how many at the end are new */
};

static unsigned long long loads_seen;

static int count_module(struct dl_phdr_info *info, size_t size, void *visit)
{
    (void)info, (void)size;
    ((struct visit *)visit)->left++;
    return 0;
}

static uintptr_t first_address(const struct dl_phdr_info *info)
{
    const ElfW(Phdr) *segment = info->dlpi_phdr;
    while (segment < info->dlpi_phdr + info->dlpi_phnum - 1 && segment->p_type != PT_LOAD)
        segment++;
    return info->dlpi_addr + segment->p_vaddr;
}

static int visit_module(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct visit *visit = context;
    struct loaded_object found;
    if (visit->left-- > visit->fresh)
        return 0;
    /* It is unknown while another thread relocates it. Its turn comes when it starts. */
    if (!calltap_find_object(first_address(info), &found)) {
        loads_seen -= visit->left + 1;
        return 1;
    }
    if (!injection_is_ours(span_of(info->dlpi_name)) &&
        !module_protection(info, (uintptr_t)visit->spared) &&
        !module_protection(info, getauxval(AT_BASE)))
        patch_module(info, found.map);
    return 0;
}

/* The outer iteration only holds the loader's lock, so that the inner two see the same list. */
static int visit_new(struct dl_phdr_info *info, size_t size, void *spared)
{
    (void)size;
    struct visit visit = {spared, 0, info->dlpi_adds - loads_seen};
    loads_seen = info->dlpi_adds;
    if (visit.fresh > 0) {
        dl_iterate_phdr(count_module, &visit);
        dl_iterate_phdr(visit_module, &visit);
    }
    return 1;
}

/* The loader's lock is held meanwhile. */
static void iterate_uncancelled(int (*visit)(struct dl_phdr_info *, size_t, void *), void *context)
{
    struct cancellation before = calltap_hold_cancellation();
    dl_iterate_phdr(visit, context);
    calltap_allow_cancellation(before);
}

void patch_new_modules(const void *spared)
{
    iterate_uncancelled(visit_new, (void *)spared);
}

struct lookup {
    struct traced *traced;
    void *address;
};

static int bind_if_code(struct dl_phdr_info *info, size_t size, void *context)
{
    struct lookup *lookup = context;
    if (!holds_code(info, size, lookup->address))
        return 0;
    /* The executable's stub of the function needs no second closure. */
    bool is_stub = !*info->dlpi_name && !calltap_defines(lookup->address, lookup->traced->name);
    struct binding *binding =
        is_stub ? NULL : binding_get(lookup->traced, lookup->address, lookup->address);
    if (binding)
        lookup->address = binding->closure;
    return 1;
}

void *patch_symbol(struct traced *traced, void *real)
{
    struct lookup lookup = {traced, real};
    iterate_uncancelled(bind_if_code, &lookup);
    return lookup.address;
}
