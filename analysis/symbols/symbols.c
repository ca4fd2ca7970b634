#include "analysis/symbols/symbols.h"

#include "analysis/symbols/demangle.h"
#include "analysis/symbols/frames.h"
#include "analysis/symbols/modules.h"

struct symbols *symbols_new(struct run *run, const struct symbol_options *options)
{
    struct symbols *symbols = allocate(sizeof *symbols);
    *symbols =
        (struct symbols){.run = run, .options = *options, .debuginfod = debuginfod_open(run)};
    return symbols;
}

void symbols_use_kernel(struct symbols *symbols, const char *kallsyms_path,
                        const char *vmlinux_path)
{
    symbols->kallsyms_path = kallsyms_path;
    symbols->vmlinux_path = vmlinux_path;
}

static void free_map(void *map)
{
    map_clear(map, NULL);
    free(map);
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
    map_clear(&symbols->judged_frames, free);
    map_clear(&symbols->own_code, free);
    dictionary_clear(&symbols->matches, free_map);
    dictionary_clear(&symbols->matched_libraries, NULL);
    map_clear(&symbols->stacks_by_site, NULL);
    pool_free(&symbols->pool);
    debuginfod_close(symbols->debuginfod);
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

const char *symbols_variable(struct symbols *symbols, const struct module *module, uint64_t address)
{
    if (!module || address < module->start || address >= module->end)
        return NULL;
    address -= module->bias;
    const struct symbol *symbol =
        symbol_table_find(binary_symbols(module_of_site(symbols, module)->binary), address);
    if (!symbol)
        return NULL;
    struct text name = {0};
    text_add_source_name(&name, symbol->name);
    if (address > symbol->start)
        text_printf(&name, "+0x%llx", (unsigned long long)(address - symbol->start));
    const char *kept = symbols_intern(symbols, (struct span){name.data, name.size});
    text_free(&name);
    return kept;
}
