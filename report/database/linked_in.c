#include "report/database/linked_in.h"

#include "analysis/symbols/elf_file.h"

#include <gelf.h>

/* Functions that only the library itself defines, and no stub or wrapper of it. */
static const struct library {
    const char *functions[2], *reason;
    uint32_t categories;
} libraries[] = {
    {{"PMPI_Init", "PMPI_Init_thread"},
     "its MPI calls are unseen: MPI is linked statically (link it as a shared library)",
     CATEGORY_MPI},
    {{"khrIcdInitialize", "_initClIcd"},
     "its OpenCL calls may be unseen: the loader is linked statically (link libOpenCL.so)",
     CATEGORY_GPU_TRACE},
    {{"gomp_team_start", "__kmp_fork_call"},
     "its OpenMP regions and locks are unseen: the runtime is linked statically",
     CATEGORY_THREADS},
    {{"ompt_start_tool", "ompt_start_tool"},
     "its OpenMP regions are unseen: it has an OMPT tool of its own (load that through "
     "OMP_TOOL_LIBRARIES)",
     CATEGORY_THREADS},
};

/* A bit for each of the libraries. */
static unsigned libraries_named(const char *name)
{
    unsigned found = 0;
    for (size_t i = 0; name && i < LENGTH(libraries); i++)
        if (strcmp(name, libraries[i].functions[0]) == 0 ||
            strcmp(name, libraries[i].functions[1]) == 0)
            found |= 1U << i;
    return found;
}

static unsigned libraries_in(const char *path)
{
    struct elf_file file;
    GElf_Shdr header;
    GElf_Sym symbol;
    unsigned found = 0;
    elf_file_open(&file, path);
    Elf_Scn *section = elf_file_section(&file, ".symtab");
    Elf_Data *data = section && gelf_getshdr(section, &header) ? elf_getdata(section, NULL) : NULL;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++)
        if (symbol.st_shndx != SHN_UNDEF && GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
            found |= libraries_named(elf_strptr(file.elf, header.sh_link, symbol.st_name));
    elf_file_close(&file);
    return found;
}

static const struct module *program_of(const struct process *process)
{
    EACH (module, process->modules)
        if (*module && !strstr(span_base_name(span_of((*module)->path)).data, ".so"))
            return *module;
    return NULL;
}

/* A tool may wrap the profiling names, and a layer may see a static loader's calls. */
static bool has_calls_of(const struct process *process, uint32_t categories)
{
    EACH (function, process->functions)
        if (*function && (*function)->category & categories & ~(uint32_t)CATEGORY_THREADS)
            return true;
    return false;
}

const char *linked_in_library(const struct process *process, uint32_t categories,
                              struct dictionary *examined)
{
    const struct module *program = program_of(process);
    if (!program)
        return NULL;
    const char *path = program->copy ? program->copy : program->path;
    bool is_new = !dictionary_get(examined, span_of(path));
    unsigned *found = dictionary_value(examined, span_of(path), sizeof *found);
    if (is_new)
        *found = libraries_in(path);
    for (size_t i = 0; i < LENGTH(libraries); i++)
        if (*found >> i & 1 && libraries[i].categories & categories &&
            !has_calls_of(process, libraries[i].categories))
            return libraries[i].reason;
    return NULL;
}
