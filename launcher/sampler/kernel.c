#include "launcher/sampler/kernel.h"

#include "analysis/symbols/symbol_table.h"
#include "common/files.h"

struct raw_frame kernel_frame(struct kernel *kernel, struct writer *writer, uint64_t address)
{
    if (!kernel->module)
        kernel->module = writer_module(writer, MODULE_KERNEL, (struct bytes){0}, "[kernel]");
    map_set(&kernel->addresses, address, kernel);
    return (struct raw_frame){kernel->module, address};
}

static void add_symbol(struct text *map, struct map *added, const struct symbol *symbol)
{
    if (!symbol || map_get(added, (uintptr_t)symbol))
        return;
    map_set(added, (uintptr_t)symbol, map);
    text_printf(map, "%llx %llx %s\n", (unsigned long long)symbol->start,
                (unsigned long long)symbol->size, symbol->name);
}

void kernel_finish(struct kernel *kernel, struct writer *writer)
{
    struct symbol_table table = {0};
    struct text map = {0};
    struct map added = {0};
    if (!kernel->module)
        return;
    symbol_table_read_kallsyms(&table, "/proc/kallsyms");
    add_symbol(&map, &added, symbol_table_named(&table, KERNEL_START_SYMBOL));
    EACH_SLOT (slot, kernel->addresses)
        add_symbol(&map, &added, symbol_table_find(&table, slot->key));
    int fd = map.size > 0 ? memory_file(map.data, map.size) : -1;
    if (fd >= 0)
        writer_copy(writer, kernel->module, ".kernel" SYMBOL_MAP_SUFFIX, fd);
    file_close(fd);
    text_free(&map);
    map_clear(&added, NULL);
    map_clear(&kernel->addresses, NULL);
    symbol_table_free(&table);
}
