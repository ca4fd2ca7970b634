#include "analysis/symbols/source.h"

#include "analysis/symbols/demangle.h"

#include <dwarf.h>

static void add_ranges(struct source *source, struct symbol_table *table, Dwarf_Die *die)
{
    Dwarf_Addr base, start, end;
    size_t before = table->symbols.count;
    /* The linker moves to 0 what it has left out. */
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
        if (start > 0 && end > start)
            *PUSH(table->symbols) = (struct symbol){start, end - start, .rank = source->dies.count};
    if (table->symbols.count > before)
        *PUSH(source->dies) = *die;
}

static bool find_die(const struct source *source, const struct symbol_table *table,
                     Dwarf_Addr address, Dwarf_Die *die)
{
    const struct symbol *range = symbol_table_find(table, address);
    if (range)
        *die = source->dies.items[range->rank];
    return range != NULL;
}

/* The binary's own index of units would not do: clang writes none. */
void source_index(struct source *source)
{
    if (source->has_units)
        return;
    for (Dwarf_Die *unit = NULL; (unit = dwfl_module_nextcu(source->module, unit, &source->bias));)
        add_ranges(source, &source->units, unit);
    symbol_table_sort(&source->units);
    source->has_units = true;
}

static bool find_unit(struct source *source, uint64_t address, Dwarf_Die *found)
{
    source_index(source);
    return find_die(source, &source->units, address - source->bias, found);
}

/* Lambdas and Fortran's contained procedures are described inside code that they are not in. */
static bool may_hold_functions(Dwarf_Die *die)
{
    switch (dwarf_tag(die)) {
    case DW_TAG_subprogram:
        return !dwarf_hasattr(die, DW_AT_declaration);
    case DW_TAG_lexical_block:
    case DW_TAG_namespace:
    case DW_TAG_module:
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
        return true;
    default:
        return false;
    }
}

static void add_functions(struct source *source, struct symbol_table *table, Dwarf_Die *unit)
{
    die_list pending = {0}; /* the next DIE to visit at each level */
    Dwarf_Die next;
    if (dwarf_child(unit, &next) == 0)
        *PUSH(pending) = next;
    while (pending.count > 0) {
        Dwarf_Die die = pending.items[--pending.count];
        if (dwarf_tag(&die) == DW_TAG_subprogram)
            add_ranges(source, table, &die);
        if (dwarf_siblingof(&die, &next) == 0)
            *PUSH(pending) = next;
        if (may_hold_functions(&die) && dwarf_child(&die, &next) == 0)
            *PUSH(pending) = next;
    }
    free(pending.items);
}

/*
 * With -gsplit-dwarf, the binary has the lines, and a .dwo or .dwp file has the functions. Where
 * that is missing, clang's -fsplit-dwarf-inlining has left them in the skeleton.
 */
static Dwarf_Die unit_with_functions(struct source *source, Dwarf_Die *unit)
{
    Dwarf_Attribute attribute;
    Dwarf_Die split;
    uint8_t type;
    if (dwarf_cu_info(unit->cu, NULL, &type, NULL, &split, NULL, NULL, NULL) ||
        type != DW_UT_skeleton)
        return *unit;
    if (split.addr)
        return split;
    if (!source->missing_split && !dwarf_haschildren(unit) &&
        (dwarf_attr(unit, DW_AT_dwo_name, &attribute) ||
         dwarf_attr(unit, DW_AT_GNU_dwo_name, &attribute)))
        source->missing_split = dwarf_formstring(&attribute);
    return *unit;
}

static bool find_function(struct source *source, Dwarf_Die *unit, Dwarf_Addr address,
                          Dwarf_Die *function)
{
    struct symbol_table *table = map_get(&source->functions, dwarf_dieoffset(unit));
    if (!table) {
        map_set(&source->functions, dwarf_dieoffset(unit), table = allocate(sizeof *table));
        Dwarf_Die top = unit_with_functions(source, unit);
        add_functions(source, table, &top);
        symbol_table_sort(table);
    }
    return find_die(source, table, address, function);
}

/* Moves `scope` to the block or the inlined function in it that holds `address`. */
static bool descend(Dwarf_Die *scope, Dwarf_Addr address)
{
    Dwarf_Die child;
    for (int end = dwarf_child(scope, &child); !end; end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
            dwarf_haspc(&child, address) > 0) {
            *scope = child;
            return true;
        }
    }
    return false;
}

/* Outermost first. */
static die_list find_functions(struct source *source, Dwarf_Die *unit, Dwarf_Addr address)
{
    die_list functions = {0};
    Dwarf_Die scope;
    for (bool found = find_function(source, unit, address, &scope); found;
         found = descend(&scope, address))
        if (dwarf_tag(&scope) != DW_TAG_lexical_block)
            *PUSH(functions) = scope;
    return functions;
}

static const char *name_of(struct source *source, Dwarf_Die *function, const char *symbol)
{
    const char *name = die_linkage_name(function);
    /* Only the symbol has the parameters of a static C++ function. */
    if (!name && symbol &&
        (symbol_is_mangled(symbol) || span_is(span_of(dwarf_diename(function)), symbol)))
        name = symbol;
    if (!name)
        name = scoped_name(&source->scopes, function);
    return name ? name : symbol;
}

static void move_to_call(Dwarf_Die *unit, Dwarf_Die *inlined, struct source_frame *frame)
{
    Dwarf_Attribute attribute;
    Dwarf_Files *files;
    Dwarf_Word file, line;
    bool known = !dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) &&
                 !dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) &&
                 !dwarf_getsrcfiles(unit, &files, NULL);
    frame->file = known ? dwarf_filesrc(files, file, NULL, NULL) : NULL;
    frame->line = known ? (int)line : 0;
}

static bool find_line(struct source *source, uint64_t address, Dwarf_Die *unit,
                      struct source_frame *frame)
{
    Dwarf_Attribute attribute;
    *frame = (struct source_frame){0};
    if (!source->module || !find_unit(source, address, unit))
        return false;
    Dwarf_Line *row = dwarf_getsrc_die(unit, address - source->bias);
    if (!row || dwarf_lineno(row, &frame->line))
        return false;
    frame->file = dwarf_linesrc(row, NULL, NULL);
    frame->directory = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    return true;
}

bool source_line(struct source *source, uint64_t address, struct source_frame *frame)
{
    return find_line(source, address, &(Dwarf_Die){0}, frame);
}

void source_find(struct source *source, uint64_t address, const char *symbol, source_frames *frames)
{
    Dwarf_Die unit;
    struct source_frame frame;
    if (!find_line(source, address, &unit, &frame))
        return;
    frame.function = symbol;
    die_list functions = find_functions(source, &unit, address - source->bias);
    /* Assembly has lines, and no functions. */
    if (functions.count == 0)
        *PUSH(*frames) = frame;
    for (size_t i = functions.count; i-- > 0;) {
        frame.is_described = true;
        frame.function = name_of(source, &functions.items[i], i == 0 ? symbol : NULL);
        *PUSH(*frames) = frame;
        move_to_call(&unit, &functions.items[i], &frame);
    }
    free(functions.items);
}

static void table_free(void *table)
{
    symbol_table_free(table);
    free(table);
}

void source_free(struct source *source)
{
    symbol_table_free(&source->units);
    map_clear(&source->functions, table_free);
    free(source->dies.items);
    scopes_free(&source->scopes);
}
