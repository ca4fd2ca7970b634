/* Whether BOLT can rewrite a program, and what it calls the program's functions. */
#include "common/files.h"
#include "common/hash.h"
#include "launcher/optimize/optimize.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <unistd.h>

static int compare_starts(const void *left, const void *right)
{
    return COMPARE(((const struct code_symbol *)left)->start,
                   ((const struct code_symbol *)right)->start);
}

/* BOLT tells local functions apart as NAME/1, NAME/2 and so on, in the order of their addresses. */
static void number_locals(struct program *program, struct pool *pool)
{
    struct map seen = {0};
    EACH (function, program->functions) {
        size_t size = strlen(function->name);
        if (function->name[size - 1] != '/')
            continue;
        uint64_t hash = hash_bytes(function->name, size);
        size_t *count = map_get(&seen, hash);
        if (!count)
            map_set(&seen, hash, count = allocate(sizeof *count));
        function->name = pool_adopt(pool, format("%s%zu", function->name, ++*count));
    }
    map_clear(&seen, free);
}

/* It looks for x86-64's `jmp *` at every byte, and so errs only towards yes. */
static bool may_use_table(Elf *elf, const GElf_Sym *symbol)
{
    GElf_Ehdr file;
    GElf_Shdr header;
    Elf_Scn *section = elf_getscn(elf, symbol->st_shndx);
    Elf_Data *data = gelf_getshdr(section, &header) ? elf_rawdata(section, NULL) : NULL;
    if (!data || !data->d_buf || !gelf_getehdr(elf, &file) || file.e_machine != EM_X86_64)
        return true;
    const uint8_t *code = data->d_buf;
    uint64_t start = symbol->st_value - header.sh_addr;
    for (uint64_t at = start; at < data->d_size - 1 && at - start + 1 < symbol->st_size; at++)
        if (code[at] == 0xFF && (code[at + 1] & 0x38) == 0x20)
            return true;
    return false;
}

/*
 * GCC moves a function's unlikely blocks to NAME.cold. BOLT can silently break such a function when
 * it has a jump table: Python's regular expressions then match wrongly.
 */
static void find_fragile(struct program *program, struct pool *pool)
{
    enum { SPLIT = 1, TABLE = 2 };
    struct map seen = {0};
    EACH (function, program->functions) {
        const char *name = function->name, *cold = strstr(name, ".cold");
        size_t size = cold ? (size_t)(cold - name) : strcspn(name, "/");
        uint64_t hash = hash_bytes(name, size);
        unsigned *traits = map_get(&seen, hash);
        if (!traits)
            map_set(&seen, hash, traits = allocate(sizeof *traits));
        unsigned before = *traits;
        *traits |= (cold ? SPLIT : 0) | (function->may_use_table ? TABLE : 0);
        if (*traits == (SPLIT | TABLE) && *traits != before)
            *PUSH(program->fragile) = pool_adopt(pool, strndup(name, size));
    }
    map_clear(&seen, free);
    if (program->fragile.items)
        pool_adopt(pool, program->fragile.items);
}

static void read_functions(struct program *program, Elf *elf, Elf_Scn *section, size_t names,
                           struct pool *pool)
{
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(elf_getdata(section, NULL), i, &symbol); i++) {
        const char *name = elf_strptr(elf, names, symbol.st_name);
        if (!name || !*name || strpbrk(name, " \n") || symbol.st_shndx == SHN_UNDEF ||
            GELF_ST_TYPE(symbol.st_info) != STT_FUNC)
            continue;
        name = pool_adopt(
            pool, format("%s%s", name, GELF_ST_BIND(symbol.st_info) == STB_LOCAL ? "/" : ""));
        *PUSH(program->functions) = (struct code_symbol){symbol.st_value, symbol.st_size, name,
                                                         may_use_table(elf, &symbol)};
    }
    SORT(program->functions, compare_starts);
    number_locals(program, pool);
}

/* Returns why the program cannot be rewritten, or NULL. */
static const char *read_sections(struct program *program, Elf *elf, struct pool *pool)
{
    GElf_Shdr header;
    size_t names = 0;
    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header))
            continue;
        struct span name = span_of(elf_strptr(elf, names, header.sh_name));
        if (span_matches_any(name, ".note.bolt_info,.bolt.org.text"))
            return "BOLT has rewritten it already (name the original)";
        if (span_is(name, ".go.buildinfo"))
            return "BOLT cannot move Go's code (use `go build -pgo`)";
        program->has_relocations |= span_is(name, ".rela.text");
        program->has_debug_information |= span_is(name, ".debug_info");
        if (header.sh_type == SHT_SYMTAB)
            read_functions(program, elf, section, header.sh_link, pool);
    }
    return program->functions.count > 0
               ? NULL
               : "it is stripped, and BOLT needs its symbols (link it again without -s or strip, "
                 "and best with -Wl,--emit-relocs)";
}

static const char *problem_of(struct program *program, enum target_kind kind, int fd,
                              struct pool *pool)
{
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    const char *problem =
        elf_kind(elf) != ELF_K_ELF
            ? "it is a script, and BOLT rewrites machine code (name the program that the script "
              "runs, with its arguments)"
        : program->mode & (S_ISUID | S_ISGID)
            ? "it is setuid or setgid, and a copy would not be (optimize a plain copy of it)"
        : kind == TARGET_32_BIT || kind == TARGET_FOREIGN
            ? "it is not a 64-bit program for this processor (build it as one)"
            : read_sections(program, elf, pool);
    elf_end(elf);
    return problem;
}

int program_read(struct program *program, const char *path, enum target_kind kind,
                 struct pool *pool)
{
    struct stat status;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) != 0)
        return fail("cannot read %s: %s (BOLT has to)", path, strerror(errno));
    *program = (struct program){.path = path, .mode = status.st_mode};
    elf_version(EV_CURRENT);
    const char *problem = problem_of(program, kind, fd, pool);
    close(fd);
    find_fragile(program, pool);
    if (program->functions.items)
        pool_adopt(pool, program->functions.items);
    return problem ? fail("cannot optimize %s: %s", path, problem) : 0;
}

static int compare_with_range(const void *address, const void *item)
{
    const struct code_symbol *function = item;
    uint64_t wanted = *(const uint64_t *)address;
    return wanted < function->start ? -1 : wanted - function->start >= function->size;
}

const struct code_symbol *program_function(const struct program *program, uint64_t address)
{
    return bsearch(&address, program->functions.items, program->functions.count,
                   sizeof *program->functions.items, compare_with_range);
}
