#include "analysis/symbols/symbols.h"

#include "analysis/symbols/binary.h"
#include "analysis/symbols/search.h"
#include "common/hash.h"

#define SYSTEM_HEADERS \
    "/usr/include/*,/usr/local/include/*,/usr/lib/gcc/*,/usr/lib/llvm*,*/include/c++/*,/rustc/*," \
    "*/calltap.h"

struct symbols {
    struct run *run;
    struct symbol_options options;
    char *debug_path;
    Dwfl_Callbacks callbacks;
    struct map binaries, labels;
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

void symbols_free(struct symbols *symbols)
{
    map_clear(&symbols->binaries, binary_close);
    map_clear(&symbols->labels, free);
    free(symbols->debug_path);
    free(symbols);
}

struct binary *symbols_open(struct symbols *symbols, const struct module *module)
{
    uint64_t key =
        hash_text(module->path) + hash_bytes(module->build_id.data, module->build_id.size);
    const char *problem;
    if (map_get(&symbols->binaries, key))
        return map_get(&symbols->binaries, key);
    char *path OWNED = binary_find(module, &symbols->options, symbols->run, &problem);
    if (!path)
        run_add_note(symbols->run,
                     "%s %s, so its sites have no names (give the original's directory with "
                     "--bin-path)",
                     module->path, problem);
    map_set(&symbols->binaries, key, binary_open(&symbols->callbacks, path));
    return map_get(&symbols->binaries, key);
}

struct binary *symbols_open_file(struct symbols *symbols, const char *path)
{
    uint64_t key = hash_text(path);
    if (!map_get(&symbols->binaries, key))
        map_set(&symbols->binaries, key, binary_open(&symbols->callbacks, path));
    return map_get(&symbols->binaries, key);
}

static void add_source(struct text *label, struct binary *binary, uint64_t address,
                       const char *symbol, bool show_inlining)
{
    source_frames frames = {0};
    source_find(binary_source(binary), address, symbol, &frames);
    EACH (frame, frames) {
        if (!frame->file || frame->line <= 0 ||
            span_matches_any(span_of(frame->file), SYSTEM_HEADERS) ||
            (label->size > 0 && !show_inlining))
            continue;
        text_separate(label, " inlined in ");
        text_add_demangled(label, frame->function ? frame->function : "?");
        text_add(label, " (");
        text_add_valid(label, span_base_name(span_of(frame->file)));
        text_printf(label, ":%d)", frame->line);
    }
    free(frames.items);
}

static char *describe(const struct symbols *symbols, struct binary *binary,
                      const struct module *module, uint64_t return_address)
{
    struct text label = {0};
    /* The call is the instruction before, which may belong to another line or function. */
    const struct symbol *symbol = symbol_table_find(binary_symbols(binary), return_address - 1);
    add_source(&label, binary, return_address - 1, symbol ? symbol->name : NULL,
               symbols->options.show_inlining);
    if (label.size > 0)
        return text_take(&label);
    if (symbol) {
        text_add_demangled(&label, symbol->name);
        text_add(&label, "+");
    }
    text_printf(&label, "0x%llx (",
                (unsigned long long)(return_address - (symbol ? symbol->start : 0)));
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
    struct binary *binary = symbols_open(symbols, site->module);
    uint64_t address = site->address - site->module->bias;
    uint64_t identity[] = {(uintptr_t)binary, address}, key = hash_bytes(identity, sizeof identity);
    if (!map_get(&symbols->labels, key))
        map_set(&symbols->labels, key, describe(symbols, binary, site->module, address));
    return map_get(&symbols->labels, key);
}

const char *symbols_variable(struct symbols *symbols, const struct process *process,
                             uint64_t address)
{
    EACH (entry, process->modules) {
        const struct module *module = *entry;
        if (!module || address < module->start || address >= module->end)
            continue;
        const struct symbol *symbol = symbol_table_find(
            binary_symbols(symbols_open(symbols, module)), address - module->bias);
        if (!symbol)
            continue;
        struct text name = {0};
        uint64_t offset = address - module->bias - symbol->start;
        text_add_demangled(&name, symbol->name);
        if (offset)
            text_printf(&name, "+0x%llx", (unsigned long long)offset);
        return pool_adopt(&symbols->run->pool, text_take(&name));
    }
    return NULL;
}
