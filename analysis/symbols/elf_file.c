#include "analysis/symbols/elf_file.h"

#include "common/files.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>

int elf_file_open(struct elf_file *file, const char *path)
{
    return elf_file_adopt(file, path ? file_open(path, O_RDONLY) : -ENOENT);
}

int elf_file_adopt(struct elf_file *file, int fd)
{
    *file = (struct elf_file){.fd = fd};
    int error = fd < 0 ? fd : file_status(fd, &file->status);
    if (error || !S_ISREG(file->status.st_mode))
        return error ? error : -EINVAL;
    elf_version(EV_CURRENT);
    file->elf = elf_begin(fd, ELF_C_READ, NULL);
    if (elf_kind(file->elf) == ELF_K_ELF)
        return 0;
    elf_end(file->elf);
    file->elf = NULL;
    return -ENOEXEC;
}

int elf_file_release(struct elf_file *file)
{
    int fd = file->fd;
    elf_end(file->elf);
    *file = (struct elf_file){.fd = -1};
    return fd;
}

void elf_file_close(struct elf_file *file)
{
    file_close(elf_file_release(file));
}

struct bytes elf_file_build_id(const struct elf_file *file)
{
    const void *id = NULL;
    ssize_t size = file->elf ? dwelf_elf_gnu_build_id(file->elf, &id) : 0;
    return (struct bytes){id, size > 0 ? (size_t)size : 0};
}

bool elf_file_has_build_id(const struct elf_file *file, struct bytes build_id)
{
    struct bytes own = elf_file_build_id(file);
    return own.size == build_id.size && (!own.size || !memcmp(own.data, build_id.data, own.size));
}

char *build_id_text(struct bytes build_id)
{
    struct text text = {0};
    for (size_t i = 0; i < build_id.size; i++)
        text_printf(&text, "%02x", build_id.data[i]);
    return text_take(&text);
}

unsigned elf_file_machine(const struct elf_file *file)
{
    GElf_Ehdr header;
    return gelf_getehdr(file->elf, &header) ? header.e_machine : EM_NONE;
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *patterns)
{
    GElf_Shdr header;
    size_t names;
    if (elf_getshdrstrndx(file->elf, &names))
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, &header) &&
            span_matches_any(span_of(elf_strptr(file->elf, names, header.sh_name)), patterns))
            return section;
    return NULL;
}

bool elf_file_is_go(const struct elf_file *file)
{
    return elf_file_section(file, ".go.buildinfo,.gopclntab");
}

struct bytes elf_section_contents(Elf_Scn *section)
{
    const Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;
    return data && data->d_buf ? (struct bytes){data->d_buf, data->d_size} : (struct bytes){0};
}

elf_segments elf_file_segments(const struct elf_file *file)
{
    elf_segments segments = {0};
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            *PUSH(segments) = segment;
    return segments;
}

bool elf_segments_address(const elf_segments *segments, uint64_t offset, uint64_t *address)
{
    EACH (segment, *segments) {
        if (offset - segment->p_offset < segment->p_filesz) {
            *address = offset - segment->p_offset + segment->p_vaddr;
            return true;
        }
    }
    return false;
}

static elf_functions symbols_of(const struct elf_file *file, unsigned table_type,
                                bool with_variables)
{
    elf_functions functions = {0};
    GElf_Shdr header;
    GElf_Sym symbol;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != table_type)
            continue;
        for (int i = 0; gelf_getsym(elf_getdata(section, NULL), i, &symbol); i++) {
            const char *name = elf_strptr(file->elf, header.sh_link, symbol.st_name);
            if (name && *name && symbol.st_shndx != SHN_UNDEF &&
                (GELF_ST_TYPE(symbol.st_info) == STT_FUNC ||
                 (with_variables && GELF_ST_TYPE(symbol.st_info) == STT_OBJECT)))
                *PUSH(functions) = (struct elf_function){name, symbol.st_value, symbol.st_size,
                                                         GELF_ST_BIND(symbol.st_info) == STB_LOCAL,
                                                         symbol.st_shndx};
        }
    }
    return functions;
}

elf_functions elf_file_functions(const struct elf_file *file, unsigned table_type)
{
    return symbols_of(file, table_type, false);
}

elf_functions elf_file_symbols(const struct elf_file *file, unsigned table_type)
{
    return symbols_of(file, table_type, true);
}

struct bytes elf_function_code(const struct elf_file *file, const struct elf_function *function)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_getscn(file->elf, function->section);
    struct bytes contents = elf_section_contents(section);
    if (!gelf_getshdr(section, &header) || function->start - header.sh_addr >= contents.size)
        return (struct bytes){0};
    uint64_t start = function->start - header.sh_addr, rest = contents.size - start;
    return (struct bytes){contents.data + start, function->size < rest ? function->size : rest};
}
