#include "analysis/symbols/unwind_table.h"

#include "common/files.h"
#include "support/text.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>

#define LARGEST_SECTION (512 << 20)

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

/* Uncompressed, or NULL. It takes NULL. */
static Elf_Data *contents_of(Elf_Scn *section)
{
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header) ||
        (header.sh_flags & SHF_COMPRESSED && elf_compress(section, 0, 0) < 0))
        return NULL;
    Elf_Data *data = elf_getdata(section, NULL);
    return data && data->d_buf && data->d_size <= LARGEST_SECTION ? data : NULL;
}

/*
 * The sampler does this while the program runs, and a compiler's library has megabytes of it.
 * Through libelf they would be copied twice.
 */
static void add_eh_frame(struct text *frames, uint64_t *address, const struct elf_file *file)
{
    Elf_Scn *section = elf_file_section(file, ".eh_frame");
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS ||
        header.sh_size > LARGEST_SECTION)
        return;
    *address = header.sh_addr;
    const Elf_Data *data = file->fd < 0 ? contents_of(section) : NULL;
    if (data)
        text_add_span(frames, (struct span){data->d_buf, data->d_size});
    else if (file_read_at(file->fd, text_room(frames, header.sh_size + sizeof(uint64_t)),
                          header.sh_size, header.sh_offset) == (ssize_t)header.sh_size)
        frames->size = header.sh_size;
}

/*
 * A file with no sections still has the linker's index, which starts with the way to .eh_frame.
 * That ends with an empty entry, or else with its segment.
 */
static Elf_Data *find_by_segments(Elf *elf, uint64_t *address)
{
    static const uint8_t usual[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4};
    GElf_Phdr segment;
    int32_t distance;
    *address = 0;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        const Elf_Data *index =
            segment.p_type == PT_GNU_EH_FRAME
                ? elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, 8, ELF_T_BYTE)
                : NULL;
        if (!index || memcmp(index->d_buf, usual, sizeof usual) != 0)
            continue;
        memcpy(&distance, (const uint8_t *)index->d_buf + 4, sizeof distance);
        *address = segment.p_vaddr + 4 + (uint64_t)distance;
    }
    for (int i = 0; *address && gelf_getphdr(elf, i, &segment); i++) {
        uint64_t skipped = *address - segment.p_vaddr;
        if (segment.p_type == PT_LOAD && skipped < segment.p_filesz &&
            segment.p_filesz - skipped <= LARGEST_SECTION)
            return elf_getdata_rawchunk(elf, (int64_t)(segment.p_offset + skipped),
                                        segment.p_filesz - skipped, ELF_T_BYTE);
    }
    return NULL;
}

/* How much of `data` comes before the empty entry. */
static size_t size_to_terminator(const Elf_Data *data)
{
    size_t size = 0;
    for (uint32_t length; size + sizeof length <= data->d_size; size += sizeof length + length) {
        memcpy(&length, (const uint8_t *)data->d_buf + size, sizeof length);
        if (length == 0 || length > data->d_size - size - sizeof length)
            break;
    }
    return size;
}

/* Adds instructions to the entry that starts at `start`, and gives it its length. */
static void end_entry(struct text *frames, size_t start, const uint8_t *instructions,
                      const uint8_t *end)
{
    text_add_span(frames, (struct span){(const char *)instructions, (size_t)(end - instructions)});
    uint32_t length = (uint32_t)(frames->size - start - sizeof length);
    memcpy(frames->data + start, &length, sizeof length);
}

/* Compilers' factors and register numbers are small, and so take a byte each. */
static void add_common(struct text *frames, const Dwarf_CIE *common)
{
    const char head[] = {[8] = 1,
                         'z',
                         'R',
                         '\0',
                         (char)(common->code_alignment_factor & 0x7F),
                         (char)(common->data_alignment_factor & 0x7F),
                         (char)common->return_address_register,
                         1,
                         DW_EH_PE_pcrel | DW_EH_PE_sdata4};
    text_add_span(frames, (struct span){head, sizeof head});
    end_entry(frames, frames->size - sizeof head, common->initial_instructions,
              common->initial_instructions_end);
}

static void add_description(struct text *frames, uint64_t address, size_t common,
                            const Dwarf_FDE *function)
{
    uint64_t extent[2];
    size_t at = frames->size;
    if (function->end - function->start < (ptrdiff_t)sizeof extent)
        return;
    memcpy(extent, function->start, sizeof extent);
    struct description head = {
        .common = (uint32_t)(at + offsetof(struct description, common) - common),
        .start = (int32_t)(extent[0] - address - at - offsetof(struct description, start)),
        /* The linker moves to 0 what it has left out. */
        .size = extent[0] ? (uint32_t)extent[1] : 0};
    text_add_span(frames, (struct span){(const char *)&head, sizeof head});
    text_add_char(frames, '\0');
    end_entry(frames, at, function->start + sizeof extent, function->end);
}

/* Go describes its frames only in .debug_frame. They are added in the form of .eh_frame. */
static void add_debug_frames(struct text *frames, uint64_t address, const struct elf_file *file)
{
    Elf_Data *data = contents_of(elf_file_section(file, ".debug_frame"));
    const unsigned char *identity = (const unsigned char *)elf_getident(file->elf, NULL);
    struct map commons = {0}; /* the new offset of each, plus 1 */
    Dwarf_CFI_Entry entry;
    if (!data || identity[EI_CLASS] != ELFCLASS64)
        return;
    for (Dwarf_Off at = 0, next; dwarf_next_cfi(identity, data, false, at, &next, &entry) == 0;
         at = next) {
        if (!dwarf_cfi_cie_p(&entry)) {
            uintptr_t common = (uintptr_t)map_get(&commons, entry.fde.CIE_pointer);
            if (common)
                add_description(frames, address, common - 1, &entry.fde);
        } else if (!*entry.cie.augmentation) {
            map_set(&commons, at, (void *)(frames->size + 1));
            add_common(frames, &entry.cie);
        }
    }
    map_clear(&commons, NULL);
}

static unsigned digit_of(const struct unwind_entry *entry, unsigned shift)
{
    return (((uint32_t)entry->function ^ 1U << 31) >> shift) & 0xFF;
}

/* By radix, in a fifth of qsort's time. After four passes they are back in their own memory. */
static void sort_by_function(struct unwind_entry *entries, size_t count)
{
    struct unwind_entry *spare OWNED = allocate((count + 1) * sizeof *spare);
    for (unsigned shift = 0; shift < 32; shift += 8) {
        struct unwind_entry *from = shift % 16 ? spare : entries,
                            *to = shift % 16 ? entries : spare;
        size_t starts[256 + 1] = {0};
        for (size_t i = 0; i < count; i++)
            starts[digit_of(&from[i], shift) + 1]++;
        for (size_t digit = 1; digit < LENGTH(starts); digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[starts[digit_of(&from[i], shift)]++] = from[i];
    }
}

void unwind_table_read(struct unwind_table *table, const struct elf_file *file)
{
    const Elf_Data *data =
        elf_nextscn(file->elf, NULL) ? NULL : find_by_segments(file->elf, &table->address);
    struct text frames = {0};
    struct description entry;
    if (data)
        text_add_span(&frames, (struct span){data->d_buf, size_to_terminator(data)});
    else
        add_eh_frame(&frames, &table->address, file);
    add_debug_frames(&frames, table->address, file);
    /* libunwind reads whole words. */
    memset(text_room(&frames, sizeof(uint64_t)), 0, sizeof(uint64_t));
    table->size = frames.size;
    table->contents = (uint8_t *)frames.data;
    for (size_t at = 0; at + sizeof entry <= table->size;
         at += sizeof entry.length + entry.length) {
        memcpy(&entry, table->contents + at, sizeof entry);
        int64_t start = (int64_t)(at + offsetof(struct description, start)) + entry.start;
        if (entry.length > 0 && entry.common && entry.size > 0 && start <= INT32_MAX)
            *PUSH(table->entries) = (struct unwind_entry){(int32_t)start, (int32_t)at};
    }
    sort_by_function(table->entries.items, table->entries.count);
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
