/* Whether BOLT can rewrite a program, and what it calls the program's functions. */
#include "analysis/symbols/elf_file.h"
#include "launcher/optimize/optimize.h"
#include "support/dictionary.h"

#include <errno.h>

static int compare_starts(const void *left, const void *right)
{
    return COMPARE(((const struct code_symbol *)left)->start,
                   ((const struct code_symbol *)right)->start);
}

/* BOLT tells local functions apart as NAME/1, NAME/2 and so on, in the order of their addresses. */
static void number_locals(struct program *program, struct pool *pool)
{
    struct dictionary seen = {0};
    EACH (function, program->functions) {
        size_t size = strlen(function->name);
        if (function->name[size - 1] != '/')
            continue;
        size_t *count = dictionary_value(&seen, span_of(function->name), sizeof *count);
        function->name = pool_adopt(pool, format("%s%zu", function->name, ++*count));
    }
    dictionary_clear(&seen, free);
}

/* It looks for x86-64's `jmp *` at every byte, and so errs only towards yes. */
static bool may_use_table(const struct elf_file *file, const struct elf_function *function)
{
    struct bytes code = elf_function_code(file, function);
    if (!code.data || elf_file_machine(file) != EM_X86_64)
        return true;
    for (size_t at = 0; at + 1 < code.size; at++)
        if (code.data[at] == 0xFF && (code.data[at + 1] & 0x38) == 0x20)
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
    struct dictionary seen = {0};
    EACH (function, program->functions) {
        const char *name = function->name, *cold = strstr(name, ".cold");
        size_t size = cold ? (size_t)(cold - name) : strcspn(name, "/");
        unsigned *traits = dictionary_value(&seen, (struct span){name, size}, sizeof *traits);
        unsigned before = *traits;
        *traits |= (cold ? SPLIT : 0) | (function->may_use_table ? TABLE : 0);
        if (*traits == (SPLIT | TABLE) && *traits != before)
            *PUSH(program->fragile) = pool_adopt(pool, strndup(name, size));
    }
    dictionary_clear(&seen, free);
    if (program->fragile.items)
        pool_adopt(pool, program->fragile.items);
}

static void read_functions(struct program *program, const struct elf_file *file, struct pool *pool)
{
    elf_functions functions = elf_file_functions(file, SHT_SYMTAB);
    EACH (function, functions) {
        if (strpbrk(function->name, " \n"))
            continue;
        char *name =
            pool_adopt(pool, format("%s%s", function->name, function->is_local ? "/" : ""));
        *PUSH(program->functions) = (struct code_symbol){function->start, function->size, name,
                                                         may_use_table(file, function)};
    }
    free(functions.items);
    SORT(program->functions, compare_starts);
    number_locals(program, pool);
}

/* Returns why the program cannot be rewritten, or NULL. */
static const char *read_sections(struct program *program, const struct elf_file *file,
                                 struct pool *pool)
{
    if (elf_file_section(file, ".note.bolt_info,.bolt.org.text"))
        return "BOLT has rewritten it already (name the original)";
    if (elf_file_is_go(file))
        return "BOLT cannot move Go's code (use `go build -pgo`)";
    program->has_relocations = elf_file_section(file, ".rela.text");
    program->has_debug_information = elf_file_section(file, ".debug_info");
    read_functions(program, file, pool);
    return program->functions.count > 0
               ? NULL
               : "it is stripped, and BOLT needs its symbols (link it again without -s or strip, "
                 "and best with -Wl,--emit-relocs)";
}

static const char *problem_of(struct program *program, enum target_kind kind,
                              const struct elf_file *file, struct pool *pool)
{
    if (!file->elf)
        return "it is a script, and BOLT rewrites machine code (name the program that the script "
               "runs, with its arguments)";
    if (program->mode & (S_ISUID | S_ISGID))
        return "it is setuid or setgid, and a copy would not be (optimize a plain copy of it)";
    if (kind == TARGET_32_BIT || kind == TARGET_FOREIGN)
        return "it is not a 64-bit program for this processor (build it as one)";
    return read_sections(program, file, pool);
}

int program_read(struct program *program, const char *path, enum target_kind kind,
                 struct pool *pool)
{
    struct elf_file file;
    int error = elf_file_open(&file, path);
    *program = (struct program){.path = path, .mode = file.status.st_mode};
    const char *problem = problem_of(program, kind, &file, pool);
    elf_file_close(&file);
    if (error && error != -ENOEXEC)
        return fail("cannot read %s: %s (BOLT has to)", path, strerror(-error));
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
