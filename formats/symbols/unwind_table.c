#include "formats/symbols/unwind_table.h"

#include <gelf.h>
#include <string.h>

/*
 * How a description starts, with the encoding that compilers use for all but the large code model.
 * The linker's own index is of no use here, since static programs have none.
 */
struct description {
    uint32_t length;
    uint32_t common; /* 0 in an entry that describes no function */
    int32_t start;   /* from this field */
    uint32_t size;
};

static Elf_Data *find_section(Elf *elf, uint64_t *address)
{
    size_t names;
    GElf_Shdr header;
    if (elf_getshdrstrndx(elf, &names))
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (name && strcmp(name, ".eh_frame") == 0) {
            *address = header.sh_addr;
            return elf_rawdata(section, NULL);
        }
    }
    return NULL;
}

static int compare_functions(const void *left, const void *right)
{
    return COMPARE(((const struct unwind_entry *)left)->function,
                   ((const struct unwind_entry *)right)->function);
}

void unwind_table_read(struct unwind_table *table, Elf *elf)
{
    const Elf_Data *data = find_section(elf, &table->address);
    struct description entry;
    if (!data || !data->d_buf || data->d_size > INT32_MAX)
        return;
    table->size = data->d_size;
    /* libunwind reads whole words. */
    table->contents = memcpy(allocate(table->size + sizeof(uint64_t)), data->d_buf, table->size);
    for (size_t at = 0; at + sizeof entry <= table->size;
         at += sizeof entry.length + entry.length) {
        memcpy(&entry, table->contents + at, sizeof entry);
        int64_t start = (int64_t)(at + offsetof(struct description, start)) + entry.start;
        if (entry.length > 0 && entry.common && entry.size > 0 && start <= INT32_MAX)
            *PUSH(table->entries) = (struct unwind_entry){(int32_t)start, (int32_t)at};
    }
    SORT(table->entries, compare_functions);
}

void unwind_table_free(struct unwind_table *table)
{
    free(table->contents);
    free(table->entries.items);
    *table = (struct unwind_table){0};
}

uint64_t unwind_table_function(const struct unwind_table *table, uint64_t address, uint64_t *start)
{
    size_t low = 0, high = table->entries.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (table->entries.items[middle].function <= (int64_t)(address - table->address))
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0)
        return 0;
    struct description entry;
    memcpy(&entry, table->contents + table->entries.items[low - 1].description, sizeof entry);
    *start = table->address + (uint64_t)table->entries.items[low - 1].function;
    return address - *start < entry.size ? entry.size : 0;
}
