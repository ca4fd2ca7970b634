#include "analysis/symbols/binary.h"

#include "analysis/symbols/elf_file.h"
#include "analysis/symbols/unwind_table.h"
#include "common/files.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>

#define FAR_OFF 4096

struct binary {
    struct binary_files files;
    bool is_go;
    elf_segments segments;
    Dwfl *session;
    Dwfl_Module *module; /* NULL for a binary that knows nothing */
    bool has_symbols, has_extents;
    bool has_local_symbols; /* else it is stripped */
    struct symbol_table symbols;
    struct unwind_table extents;
    struct map callers; /* by a function's start: how many were found, plus 1 */

    /* While `is_reading`, these are the reader's: threads may not share a session of libdw. */
    struct source source;
    Dwfl *reader_session;
    pthread_t reader;
    bool is_reading, source_begun;
};

static unsigned busy_readers;

/*
 * Gives libdw the debug files that were found beforehand. Its own search would ask debuginfod from
 * any thread, and wait for a dead server again for each file.
 */
static int open_debug_file(Dwfl_Module *module, void **user_data, const char *name, Dwarf_Addr base,
                           const char *binary, const char *link, GElf_Word checksum, char **opened)
{
    (void)module, (void)name, (void)base, (void)binary, (void)checksum;
    const struct binary_files *files = *user_data;
    bool is_shared = link && files->shared_link && strcmp(link, files->shared_link) == 0;
    const char *path = is_shared ? files->shared : files->debug;
    int fd = path ? file_open(path, O_RDONLY) : -1;
    if (fd >= 0)
        *opened = format("%s", path);
    errno = 0;
    return fd >= 0 ? fd : -1;
}

/* Takes `fd` over. NULL where the file is no ELF file; the session is to be ended even so. */
static Dwfl_Module *open_module(struct binary_files *files, int fd, Dwfl **session)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = open_debug_file};
    void **user_data;
    *session = must(dwfl_begin(&callbacks));
    Dwfl_Module *module =
        fd < 0 ? NULL : dwfl_report_elf(*session, files->binary, files->binary, fd, 0, true);
    dwfl_report_end(*session, NULL, NULL);
    if (dwfl_module_info(module, &user_data, NULL, NULL, NULL, NULL, NULL, NULL))
        *user_data = files;
    else
        file_close(fd);
    return module;
}

struct binary *binary_open(struct binary_files files)
{
    struct binary *binary = allocate(sizeof *binary);
    struct elf_file file;
    binary->files = files;
    if (elf_file_open(&file, files.binary) == 0) {
        binary->is_go = elf_file_is_go(&file);
        binary->segments = elf_file_segments(&file);
        binary->source.module = binary->module =
            open_module(&binary->files, elf_file_release(&file), &binary->session);
    }
    elf_file_close(&file);
    return binary;
}

void binary_close(struct binary *binary)
{
    source_free(binary_source(binary));
    symbol_table_free(&binary->symbols);
    unwind_table_free(&binary->extents);
    map_clear(&binary->callers, NULL);
    dwfl_end(binary->reader_session);
    dwfl_end(binary->session);
    free(binary->segments.items);
    free(binary->files.binary);
    free(binary->files.debug);
    free(binary->files.shared);
    free(binary->files.shared_link);
    free(binary);
}

const char *binary_path(const struct binary *binary)
{
    return binary->module ? binary->files.binary : NULL;
}

struct bytes binary_build_id(const struct binary *binary)
{
    const unsigned char *id = NULL;
    int size = dwfl_module_build_id(binary->module, &id, &(GElf_Addr){0});
    return (struct bytes){id, size > 0 ? (size_t)size : 0};
}

bool binary_is_go(const struct binary *binary)
{
    return binary->is_go;
}

static void *read_source(void *source)
{
    source_index(source);
    __atomic_fetch_sub(&busy_readers, 1, __ATOMIC_RELAXED);
    return NULL;
}

void binary_read_ahead(struct binary *binary, unsigned threads)
{
    if (binary->source_begun || __atomic_load_n(&busy_readers, __ATOMIC_RELAXED) >= threads)
        return;
    binary->source_begun = true;
    Dwfl_Module *module = open_module(&binary->files, file_open(binary->files.binary, O_RDONLY),
                                      &binary->reader_session);
    if (!module)
        return;
    binary->source.module = module;
    __atomic_fetch_add(&busy_readers, 1, __ATOMIC_RELAXED);
    binary->is_reading = pthread_create(&binary->reader, NULL, read_source, &binary->source) == 0;
    if (!binary->is_reading)
        read_source(&binary->source);
}

struct source *binary_source(struct binary *binary)
{
    if (binary->is_reading)
        pthread_join(binary->reader, NULL);
    binary->is_reading = false;
    binary->source_begun = true;
    return &binary->source;
}

/* libdw's own lookup goes through every symbol, for each address. */
const struct symbol_table *binary_symbols(struct binary *binary)
{
    Dwfl_Module *module = binary->module;
    if (binary->has_symbols || !module)
        return &binary->symbols;
    binary->has_symbols = true;
    for (int i = 1, count = dwfl_module_getsymtab(module); i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr address;
        const char *name = dwfl_module_getsym_info(module, i, &symbol, &address, NULL, NULL, NULL);
        /* AArch64 marks code and data with $x and $d. */
        if (!name || !*name || (*name == '$' && !symbol.st_size) || symbol.st_shndx == SHN_UNDEF ||
            GELF_ST_TYPE(symbol.st_info) == STT_TLS)
            continue;
        binary->has_local_symbols |=
            GELF_ST_BIND(symbol.st_info) == STB_LOCAL && GELF_ST_TYPE(symbol.st_info) == STT_FUNC;
        *PUSH(binary->symbols.symbols) = (struct symbol){
            address, symbol.st_size, name,
            .rank = symbol_rank(name, symbol.st_size, GELF_ST_BIND(symbol.st_info) != STB_LOCAL)};
    }
    symbol_table_sort(&binary->symbols);
    return &binary->symbols;
}

/* libdw's own lookup would first unpack all the debug information. */
static Elf_Scn *section_at(const struct binary *binary, uint64_t address)
{
    Elf *elf = dwfl_module_getelf(binary->module, &(GElf_Addr){0});
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR &&
            address - header.sh_addr < header.sh_size)
            return section;
    return NULL;
}

/*
 * Assembly often gives a function no size. It then reaches to the next symbol, unless that is far
 * off in a stripped binary, where others are likely to lie between.
 */
static void find_sizeless(struct binary *binary, uint64_t address, struct symbol *function)
{
    const struct symbol_table *table = binary_symbols(binary);
    size_t after = symbol_table_after(table, address);
    const struct symbol *symbol = after ? &table->symbols.items[after - 1] : NULL;
    if (!symbol || symbol->size > 0)
        return;
    if (function->size > 0)
        function->name = symbol->start == function->start ? symbol->name : NULL;
    else if (after < table->symbols.count &&
             (binary->has_local_symbols || symbol[1].start - symbol->start <= FAR_OFF) &&
             section_at(binary, address) &&
             section_at(binary, symbol->start) == section_at(binary, address))
        *function =
            (struct symbol){symbol->start, symbol[1].start - symbol->start, .name = symbol->name};
}

bool binary_function(struct binary *binary, uint64_t address, struct symbol *function)
{
    const struct symbol *symbol = symbol_table_find(binary_symbols(binary), address);
    *function = symbol ? *symbol : (struct symbol){0};
    if (symbol || !binary->module)
        return symbol != NULL;
    if (!binary->has_extents)
        unwind_table_read(
            &binary->extents,
            &(struct elf_file){.fd = -1,
                               .elf = dwfl_module_getelf(binary->module, &(GElf_Addr){0})});
    binary->has_extents = true;
    function->size = unwind_table_function(&binary->extents, address, &function->start);
    find_sizeless(binary, address, function);
    return function->size > 0;
}

/* Up to 2. No instruction is decoded, as other bytes seldom make a call of just that address. */
static unsigned count_calls(struct bytes code, uint64_t code_address, unsigned machine,
                            uint64_t target)
{
    enum { X86_CALL = 0xE8, ARM_CALL = 0x94000000, ARM_OFFSET = 0x03FFFFFF };
    unsigned count = 0;
    for (size_t at = 0; at + 5 <= code.size && count < 2; at += machine == EM_AARCH64 ? 4 : 1) {
        const uint32_t distance = (uint32_t)(target - code_address - at);
        uint32_t word;
        if (machine != EM_AARCH64 && code.data[at] != X86_CALL)
            continue;
        memcpy(&word, code.data + at + (machine != EM_AARCH64), sizeof word);
        count +=
            word == (machine == EM_AARCH64 ? ARM_CALL | (distance / 4 & ARM_OFFSET) : distance - 5);
    }
    return count;
}

bool binary_has_callers(struct binary *binary, uint64_t start)
{
    uintptr_t known = (uintptr_t)map_get(&binary->callers, start);
    Elf_Scn *section = known ? NULL : section_at(binary, start);
    GElf_Shdr header;
    GElf_Ehdr file;
    if (section && gelf_getshdr(section, &header) &&
        gelf_getehdr(dwfl_module_getelf(binary->module, &(GElf_Addr){0}), &file)) {
        known =
            1 + count_calls(elf_section_contents(section), header.sh_addr, file.e_machine, start);
        map_set(&binary->callers, start, (void *)known);
    }
    return known > 2;
}

uint64_t binary_address(struct binary *binary, uint64_t offset)
{
    uint64_t address;
    return elf_segments_address(&binary->segments, offset, &address) ? address : 0;
}

bool binary_is_plt(struct binary *binary, uint64_t address)
{
    Dwarf_Addr bias;
    GElf_Shdr header;
    size_t names;
    Elf *elf = dwfl_module_getelf(binary->module, &bias);
    Elf_Scn *section = section_at(binary, address);
    return section && gelf_getshdr(section, &header) && elf_getshdrstrndx(elf, &names) == 0 &&
           span_matches_any(span_of(elf_strptr(elf, names, header.sh_name)), ".plt*");
}
