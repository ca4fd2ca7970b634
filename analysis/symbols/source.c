#include "analysis/symbols/source.h"

#include <dwarf.h>

#define MAX_NESTING 64

typedef VECTOR(Dwarf_Die) die_list;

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
static void add_functions(struct source *source, struct symbol_table *table, Dwarf_Die *parent,
                          int depth)
{
    Dwarf_Die child;
    for (int end = depth > MAX_NESTING || dwarf_child(parent, &child); !end;
         end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_subprogram)
            add_ranges(source, table, &child);
        if ((tag == DW_TAG_subprogram && !dwarf_hasattr(&child, DW_AT_declaration)) ||
            tag == DW_TAG_lexical_block || tag == DW_TAG_namespace || tag == DW_TAG_module ||
            tag == DW_TAG_class_type || tag == DW_TAG_structure_type)
            add_functions(source, table, &child, depth + 1);
    }
}

static bool find_function(struct source *source, Dwarf_Die *unit, Dwarf_Addr address,
                          Dwarf_Die *function)
{
    struct symbol_table *table = map_get(&source->functions, dwarf_dieoffset(unit));
    if (!table) {
        map_set(&source->functions, dwarf_dieoffset(unit), table = allocate(sizeof *table));
        add_functions(source, table, unit, 0);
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
    bool found = find_function(source, unit, address, &scope);
    for (int depth = 0; found && depth < MAX_NESTING; depth++, found = descend(&scope, address))
        if (dwarf_tag(&scope) != DW_TAG_lexical_block)
            *PUSH(functions) = scope;
    return functions;
}

static const char *name_of(Dwarf_Die *function, const char *symbol)
{
    Dwarf_Attribute attribute;
    const char *name =
        dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));
    /* Only the symbol has the scope of a static C++ function, or a Fortran module. */
    if (!name && symbol && span_matches_any(span_of(symbol), "_Z*,__*_MOD_*"))
        name = symbol;
    if (!name)
        name = dwarf_diename(function);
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
        frame.function = name_of(&functions.items[i], i == 0 ? symbol : NULL);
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
}
