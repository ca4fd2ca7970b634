/*
 * Opening an ELF file, and reading its headers. The file is read and never mapped, since one that
 * shrank would raise SIGBUS. What these return lasts until the file is closed.
 */
#ifndef CALLTAP_ANALYSIS_SYMBOLS_ELF_FILE_H
#define CALLTAP_ANALYSIS_SYMBOLS_ELF_FILE_H

#include "formats/trace/entry.h"
#include "support/text.h"

#include <gelf.h>
#include <sys/stat.h>

/* The paths of binaries that come with the system, as patterns. */
#define SYSTEM_FILES "/usr/*,/lib/*,/lib64/*,/bin/*,/sbin/*"

/* One that could not be opened has no sections, segments or symbols. */
struct elf_file {
    int fd;
    struct stat status;
    Elf *elf;
};

/* 0; -ENOEXEC for a regular file that is not ELF; or another negative errno. Close it anyway. */
int elf_file_open(struct elf_file *file, const char *path);

/* The same for a descriptor, which it takes over, or for the negative errno of opening one. */
int elf_file_adopt(struct elf_file *file, int fd);

void elf_file_close(struct elf_file *file);

/* Closes all but the descriptor, which is then the caller's. */
int elf_file_release(struct elf_file *file);

/* When a file was last written, on the wall clock. */
static inline uint64_t modification_ns(const struct stat *status)
{
    return (uint64_t)status->st_mtim.tv_sec * 1000000000 + (uint64_t)status->st_mtim.tv_nsec;
}

/* Empty where it has none. */
struct bytes elf_file_build_id(const struct elf_file *file);

bool elf_file_has_build_id(const struct elf_file *file, struct bytes build_id);

/* In hexadecimal. The caller frees it. */
char *build_id_text(struct bytes build_id);

/* EM_X86_64 and so on. */
unsigned elf_file_machine(const struct elf_file *file);

/* The first section whose name matches one of the comma-separated patterns, or NULL. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *patterns);

/* Whether Go's linker made it. */
bool elf_file_is_go(const struct elf_file *file);

/* As the file stores them. Empty for NULL. */
struct bytes elf_section_contents(Elf_Scn *section);

typedef VECTOR(GElf_Phdr) elf_segments;

/* Those that are loaded. The caller frees the items. */
elf_segments elf_file_segments(const struct elf_file *file);

/* Finds where a byte of the file is loaded. */
bool elf_segments_address(const elf_segments *segments, uint64_t offset, uint64_t *address);

struct elf_function {
    const char *name;
    uint64_t start, size;
    bool is_local;
    size_t section;
};

typedef VECTOR(struct elf_function) elf_functions;

/* Those that it defines in its SHT_SYMTAB or SHT_DYNSYM. The caller frees the items. */
elf_functions elf_file_functions(const struct elf_file *file, unsigned table_type);

/* The same, with its variables too. */
elf_functions elf_file_symbols(const struct elf_file *file, unsigned table_type);

/* Its instructions. `data` is NULL where the file does not have them. */
struct bytes elf_function_code(const struct elf_file *file, const struct elf_function *function);

#endif
