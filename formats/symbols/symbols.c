#include "formats/symbols/symbols.h"

#include "formats/symbols/binary.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>

#define SYSTEM_HEADERS \
    "/usr/include/*,/usr/local/include/*,/usr/lib/gcc/*,/usr/lib/llvm*,*/include/c++/*,/rustc/*," \
    "*/calltap.h"

struct binary {
    Dwfl *session;
    Dwfl_Module *module; /* NULL when the file was not found */
    struct map labels;   /* by address in the file */
};

struct symbols {
    struct run *run;
    struct symbol_options options;
    char *debug_path;
    Dwfl_Callbacks callbacks;
    struct map binaries;
};

struct symbols *symbols_new(struct run *run, const struct symbol_options *options)
{
    struct symbols *symbols = allocate(sizeof *symbols);
    struct text path = {0};
    struct span list = span_of(options->symbol_paths), directory;
    text_add(&path, ":.debug:/usr/lib/debug");
    while (span_next(&list, ",", &directory))
        text_printf(&path, ":%.*s", (int)directory.size, directory.data);
    *symbols = (struct symbols){
        .run = run,
        .options = *options,
        .debug_path = text_take(&path),
        .callbacks = {.find_elf = dwfl_build_id_find_elf,
                      .find_debuginfo = dwfl_standard_find_debuginfo,
                      .debuginfo_path = &symbols->debug_path},
    };
    /* libdw would ask these servers about every binary, and wait for them. */
    unsetenv("DEBUGINFOD_URLS");
    return symbols;
}

static void binary_free(void *memory)
{
    struct binary *binary = memory;
    dwfl_end(binary->session);
    map_clear(&binary->labels, free);
    free(binary);
}

void symbols_free(struct symbols *symbols)
{
    map_clear(&symbols->binaries, binary_free);
    free(symbols->debug_path);
    free(symbols);
}

static struct binary *binary_of(struct symbols *symbols, const struct module *module)
{
    uint64_t key = trace_hash(module->path, strlen(module->path)) +
                   trace_hash(module->build_id.data, module->build_id.size);
    struct binary *binary = map_get(&symbols->binaries, key);
    if (binary)
        return binary;
    map_set(&symbols->binaries, key, binary = allocate(sizeof *binary));
    struct run *run = symbols->run;
    const char *problem;
    char *path OWNED = binary_find(module, &symbols->options, run, &problem);
    if (!path) {
        run_add_note(run,
                     "%s %s, so its sites have no names (give the original's directory with "
                     "--bin-path)",
                     module->path, problem);
        return binary;
    }
    binary->session = must(dwfl_begin(&symbols->callbacks));
    binary->module = dwfl_report_elf(binary->session, path, path, -1, 0, true);
    dwfl_report_end(binary->session, NULL, NULL);
    return binary;
}

static Dwarf_Die *unit_at(Dwfl_Module *module, Dwarf_Addr address, Dwarf_Addr *bias)
{
    Dwarf_Die *unit = dwfl_module_addrdie(module, address, bias);
    if (unit && dwarf_haspc(unit, address - *bias) > 0)
        return unit;
    /* clang writes no index of addresses. */
    for (unit = NULL; (unit = dwfl_module_nextcu(module, unit, bias));)
        if (dwarf_haspc(unit, address - *bias) > 0)
            return unit;
    return NULL;
}

typedef VECTOR(Dwarf_Die) frame_list;

/* Collects the functions that hold `address`, outermost first. True once there are any. */
static bool find_frames(Dwarf_Die *parent, Dwarf_Addr address, frame_list *frames, int depth)
{
    Dwarf_Die child;
    for (int end = depth > 64 || dwarf_child(parent, &child); !end;
         end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        bool function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
        bool code = function || tag == DW_TAG_lexical_block;
        if (code && dwarf_haspc(&child, address) > 0) {
            if (function)
                *PUSH(*frames) = child;
            find_frames(&child, address, frames, depth + 1);
            return true;
        }
        /* Lambdas and Fortran's contained procedures are described inside code that they are not
         * in. */
        if (frames->count == 0 &&
            (code || tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_class_type ||
             tag == DW_TAG_structure_type) &&
            find_frames(&child, address, frames, depth + 1))
            return true;
    }
    return false;
}

static const char *symbol_at(Dwfl_Module *module, Dwarf_Addr address, GElf_Off *offset)
{
    GElf_Sym symbol;
    const char *name =
        module ? dwfl_module_addrinfo(module, address, offset, &symbol, NULL, NULL, NULL) : NULL;
    /* The nearest symbol before a stripped function is some other function's. */
    return name && *offset < symbol.st_size ? name : NULL;
}

static void add_frame(struct text *label, Dwarf_Die *function, const char *symbol, const char *file,
                      int line)
{
    Dwarf_Attribute attribute;
    const char *name =
        dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));
    /* Only the symbol has the scope of a static C++ function, or a Fortran module. */
    if (!name && symbol && span_matches_any(span_of(symbol), "_Z*,__*_MOD_*"))
        name = symbol;
    if (!name)
        name = dwarf_diename(function);
    text_separate(label, " inlined in ");
    text_add_demangled(label, name ? name : symbol ? symbol : "?");
    text_add(label, " (");
    text_add_valid(label, span_base_name(span_of(file)));
    text_printf(label, ":%d)", line);
}

static const char *call_place(Dwarf_Die *unit, Dwarf_Die *inlined, int *line)
{
    Dwarf_Attribute attribute;
    Dwarf_Files *files;
    Dwarf_Word file, number;
    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) ||
        dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &number) ||
        dwarf_getsrcfiles(unit, &files, NULL))
        return NULL;
    *line = (int)number;
    return dwarf_filesrc(files, file, NULL, NULL);
}

static void add_source(struct text *label, Dwfl_Module *module, Dwarf_Addr address,
                       const char *symbol, bool show_inlining)
{
    Dwarf_Addr bias;
    Dwarf_Die *unit = module ? unit_at(module, address, &bias) : NULL;
    Dwarf_Line *row = unit ? dwarf_getsrc_die(unit, address - bias) : NULL;
    frame_list frames = {0};
    int line = 0;
    if (!row || dwarf_lineno(row, &line))
        return;
    const char *file = dwarf_linesrc(row, NULL, NULL);
    find_frames(unit, address - bias, &frames, 0);
    for (size_t i = frames.count; i-- > 0 && (label->size == 0 || show_inlining);) {
        if (file && line > 0 && !span_matches_any(span_of(file), SYSTEM_HEADERS))
            add_frame(label, &frames.items[i], i == 0 ? symbol : NULL, file, line);
        file = call_place(unit, &frames.items[i], &line);
    }
    free(frames.items);
}

static char *describe(const struct symbols *symbols, const struct binary *binary,
                      const struct module *module, uint64_t return_address)
{
    struct text label = {0};
    GElf_Off offset;
    /* The call is the instruction before, which may belong to another line or function. */
    const char *symbol = symbol_at(binary->module, return_address - 1, &offset);
    add_source(&label, binary->module, return_address - 1, symbol, symbols->options.show_inlining);
    if (label.size > 0)
        return text_take(&label);
    if (symbol) {
        text_add_demangled(&label, symbol);
        text_add(&label, "+");
    }
    text_printf(&label, "0x%llx (", (unsigned long long)(symbol ? offset + 1 : return_address));
    text_add_valid(&label, span_base_name(span_of(module->path)));
    text_add(&label, ")");
    return text_take(&label);
}

const char *symbols_site(struct symbols *symbols, const struct site *site)
{
    if (!site->address)
        return NULL;
    if (!site->module)
        return pool_adopt(&symbols->run->pool,
                          format("0x%llx (generated code)", (unsigned long long)site->address));
    struct binary *binary = binary_of(symbols, site->module);
    uint64_t address = site->address - site->module->bias;
    if (!map_get(&binary->labels, address))
        map_set(&binary->labels, address, describe(symbols, binary, site->module, address));
    return map_get(&binary->labels, address);
}

const char *symbols_variable(struct symbols *symbols, const struct process *process,
                             uint64_t address)
{
    EACH (entry, process->modules) {
        const struct module *module = *entry;
        GElf_Off offset;
        const char *symbol =
            module && address >= module->start && address < module->end
                ? symbol_at(binary_of(symbols, module)->module, address - module->bias, &offset)
                : NULL;
        if (!symbol)
            continue;
        struct text name = {0};
        text_add_demangled(&name, symbol);
        if (offset)
            text_printf(&name, "+0x%llx", (unsigned long long)offset);
        return pool_adopt(&symbols->run->pool, text_take(&name));
    }
    return NULL;
}
