#include "analysis/symbols/symbols.h"

#include "analysis/symbols/frames.h"
#include "analysis/symbols/modules.h"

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

void symbols_use_kernel(struct symbols *symbols, const char *kallsyms_path,
                        const char *vmlinux_path)
{
    symbols->kallsyms_path = kallsyms_path;
    symbols->vmlinux_path = vmlinux_path;
}

void symbols_free(struct symbols *symbols)
{
    EACH (module, symbols->modules)
        module_free(*module);
    EACH (frame, symbols->frames) {
        free((*frame)->locations.items);
        free((*frame)->label);
        free(*frame);
    }
    free(symbols->modules.items);
    free(symbols->frames.items);
    map_clear(&symbols->modules_by_record, NULL);
    map_clear(&symbols->stacks, NULL);
    dictionary_clear(&symbols->modules_by_file, NULL);
    dictionary_clear(&symbols->functions, free);
    dictionary_clear(&symbols->texts, NULL);
    pool_free(&symbols->pool);
    free(symbols->debug_path);
    free(symbols);
}

const char *symbols_intern(struct symbols *symbols, struct span bytes)
{
    struct text valid = {0};
    text_add_valid(&valid, bytes);
    const char *kept =
        dictionary_add(&symbols->texts, (struct span){valid.data, valid.size})->key.data;
    text_free(&valid);
    return kept;
}

const char *symbols_site(struct symbols *symbols, const struct site *site)
{
    struct frame *frame = frame_of_site(symbols, site);
    return frame ? frame_label(frame) : NULL;
}

const char *symbols_variable(struct symbols *symbols, const struct process *process,
                             uint64_t address)
{
    EACH (entry, process->modules) {
        const struct module *module = *entry;
        if (!module || address < module->start || address >= module->end)
            continue;
        const struct symbol *symbol = symbol_table_find(
            binary_symbols(module_of_site(symbols, module)->binary), address - module->bias);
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
