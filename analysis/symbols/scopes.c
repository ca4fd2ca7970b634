#include "analysis/symbols/scopes.h"

#include "analysis/symbols/demangle.h"

#include <dwarf.h>

/* Only damaged debug information has this many scopes around a function, or references to it. */
#define MAX_STEPS 256

const char *die_linkage_name(Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    const char *name =
        dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));
    return name ? name
                : dwarf_formstring(
                      dwarf_attr_integrate(function, DW_AT_MIPS_linkage_name, &attribute));
}

/* The DIE that stands in the function's scope, where an inlined copy or a definition may not. */
static Dwarf_Die declaration_of(Dwarf_Die die)
{
    Dwarf_Attribute attribute;
    Dwarf_Die next;
    for (int step = 0; step < MAX_STEPS; step++, die = next)
        if (!dwarf_formref_die(dwarf_attr(&die, DW_AT_abstract_origin, &attribute), &next) &&
            !dwarf_formref_die(dwarf_attr(&die, DW_AT_specification, &attribute), &next))
            break;
    return die;
}

static const die_list *children_of(struct scopes *scopes, Dwarf_Die *parent)
{
    die_list *children = map_get(&scopes->children, (uintptr_t)parent->addr);
    Dwarf_Die child;
    if (children)
        return children;
    map_set(&scopes->children, (uintptr_t)parent->addr, children = allocate(sizeof *children));
    for (int end = dwarf_child(parent, &child); !end; end = dwarf_siblingof(&child, &child))
        *PUSH(*children) = child;
    return children;
}

/* False at the top of a unit. libdw's dwarf_getscopes_die would read the whole unit each time. */
static bool find_parent(struct scopes *scopes, Dwarf_Die *die, Dwarf_Die *parent)
{
    if (!dwarf_diecu(die, parent, NULL, NULL))
        return false;
    for (bool nested = false;; nested = true) {
        const die_list *children = children_of(scopes, parent);
        size_t low = 0, high = children->count;
        while (low < high) {
            size_t middle = (low + high) / 2;
            if (children->items[middle].addr <= die->addr)
                low = middle + 1;
            else
                high = middle;
        }
        if (low == 0 || children->items[low - 1].addr == die->addr)
            return low > 0 && nested;
        *parent = children->items[low - 1];
    }
}

/* `member` is the name of what is inside it. */
static const char *name_of_unnamed(Dwarf_Die *scope, const char *member)
{
    if (dwarf_tag(scope) == DW_TAG_namespace)
        return "(anonymous namespace)";
    return member && strncmp(member, "operator()", strlen("operator()")) == 0 ? "{lambda}"
                                                                              : "{unnamed type}";
}

static void add_scoped(struct scopes *scopes, struct text *text, Dwarf_Die die, const char *member,
                       int step)
{
    const char *name = dwarf_diename(&die), *linkage = die_linkage_name(&die);
    Dwarf_Die parent, declaration = declaration_of(die);
    if (linkage && dwarf_tag(&die) == DW_TAG_subprogram && symbol_is_mangled(linkage)) {
        text_add_source_name(text, linkage);
        return;
    }
    if (step < MAX_STEPS && find_parent(scopes, &declaration, &parent))
        add_scoped(scopes, text, parent, name, step + 1);
    if (dwarf_tag(&die) == DW_TAG_lexical_block)
        return;
    text_separate(text, "::");
    text_add(text, name ? name : name_of_unnamed(&die, member));
}

static bool is_c(Dwarf_Die *die)
{
    Dwarf_Die unit;
    int language = dwarf_srclang(dwarf_diecu(die, &unit, NULL, NULL));
    return language == DW_LANG_C || language == DW_LANG_C89 || language == DW_LANG_C99 ||
           language == DW_LANG_C11;
}

const char *scoped_name(struct scopes *scopes, Dwarf_Die *function)
{
    const char *plain = dwarf_diename(function);
    Dwarf_Die declaration = declaration_of(*function);
    /* The name that the compiler gives an OpenMP region is whole already. */
    if (!plain || is_c(&declaration) || span_matches_any(span_of(plain), "*._omp_*,.omp_*"))
        return plain;
    char *name = map_get(&scopes->names, (uintptr_t)declaration.addr);
    if (!name) {
        struct text text = {0};
        add_scoped(scopes, &text, *function, NULL, 0);
        map_set(&scopes->names, (uintptr_t)declaration.addr, name = text_take(&text));
    }
    return name;
}

static void list_free(void *list)
{
    free(((die_list *)list)->items);
    free(list);
}

void scopes_free(struct scopes *scopes)
{
    map_clear(&scopes->names, free);
    map_clear(&scopes->children, list_free);
}
