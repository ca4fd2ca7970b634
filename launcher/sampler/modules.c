#include "launcher/sampler/modules.h"

#include "common/files.h"

#include <fcntl.h>
#include <sys/auxv.h>

#define VDSO "[vdso]"
#define MEMFD "/memfd:"
#define DELETED " (deleted)"
#define GENERATED_CODE "//anon*,/dev/zero*,/anon_hugepage*,/SYSV*,[heap],[stack*,[anon*"

struct mapped_file *modules_file(struct modules *modules, const char *path, struct bytes build_id,
                                 uint64_t inode)
{
    size_t length = strlen(path);
    if (length == 0 || span_matches_any(span_of(path), GENERATED_CODE))
        return NULL;
    if (span_matches_any(span_of(path), "*" DELETED))
        length -= strlen(DELETED);
    char *id OWNED = build_id_text(build_id);
    char *key OWNED = format("%s %llu %.*s", id, (unsigned long long)inode, (int)length, path);
    struct mapped_file *file = dictionary_value(&modules->files, span_of(key), sizeof *file);
    if (file->path)
        return file;
    *file = (struct mapped_file){
        .path = must(strndup(path, length)), .build_id_size = build_id.size, .inode = inode};
    if (build_id.size > 0)
        memcpy(file->build_id, build_id.data, build_id.size);
    return file;
}

/* Every 64-bit process has the same one. */
static int open_vdso(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    return header ? memory_file(header, header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr))
                  : -1;
}

/* An overlay file system may put a layer's number in the high half of an inode's. */
static bool is_mapped_file(const struct mapped_file *file, const struct elf_file *candidate)
{
    struct bytes id = elf_file_build_id(candidate);
    if (file->build_id_size > 0)
        return id.size == file->build_id_size && memcmp(id.data, file->build_id, id.size) == 0;
    return !file->inode || (uint32_t)candidate->status.st_ino == (uint32_t)file->inode;
}

/* Takes `fd` over. */
static void consider(struct modules *modules, struct mapped_file *file, int fd)
{
    struct elf_file candidate;
    if (elf_file_adopt(&candidate, fd) == 0 && is_mapped_file(file, &candidate)) {
        file->id =
            writer_module(modules->writer, MODULE_FILE, elf_file_build_id(&candidate), file->path);
        file->segments = elf_file_segments(&candidate);
        if (modules->for_unwinding)
            unwind_table_read(&file->table, candidate.elf);
        keeper_add(&modules->keeper, modules->writer, file->id, file->path,
                   elf_file_release(&candidate));
    }
    elf_file_close(&candidate);
}

/* Takes `path` over. */
static void consider_path(struct modules *modules, struct mapped_file *file, char *path)
{
    if (!file->id && file->path[0] == '/')
        consider(modules, file, file_open(path, O_RDONLY));
    free(path);
}

void modules_search(struct modules *modules, struct mapping *mapping, const id_list *family)
{
    struct mapped_file *file = mapping->file;
    pid_t pid = family->items[0];
    mapping->searched = true;
    if (strcmp(file->path, VDSO) == 0 && mapping->start > UINT32_MAX)
        consider(modules, file, open_vdso());
    consider_path(modules, file, format("%s", file->path));
    EACH (member, *family)
        consider_path(modules, file, format("/proc/%d/root%s", *member, file->path));
    /* These lead to a file that was deleted. Only root may open the first. */
    consider_path(modules, file,
                  format("/proc/%d/map_files/%llx-%llx", pid, (unsigned long long)mapping->start,
                         (unsigned long long)mapping->end));
    consider_path(modules, file, format("/proc/%d/exe", pid));
}

/* A runtime that never writes to executable memory maps a memfd twice. */
bool mapping_is_generated(const struct mapping *mapping)
{
    const struct mapped_file *file = mapping->file;
    return !file ||
           (!file->id && !file->build_id_size && strncmp(file->path, MEMFD, strlen(MEMFD)) == 0);
}

struct raw_frame modules_locate(struct modules *modules, const struct mapping *mapping,
                                uint64_t address)
{
    struct mapped_file *file = mapping->file;
    uint64_t offset = address - mapping->start + mapping->offset;
    if (elf_segments_address(&file->segments, offset, &address))
        return (struct raw_frame){file->id, address};
    if (!file->id && !file->unreadable_id)
        file->unreadable_id =
            writer_module(modules->writer, MODULE_UNREADABLE,
                          (struct bytes){file->build_id, file->build_id_size}, file->path);
    return (struct raw_frame){file->id ? file->id : file->unreadable_id, offset};
}

static void file_free(void *memory)
{
    struct mapped_file *file = memory;
    unwind_table_free(&file->table);
    free(file->segments.items);
    free(file->path);
    free(file);
}

void modules_finish(struct modules *modules)
{
    keeper_finish(&modules->keeper, modules->writer);
    dictionary_clear(&modules->files, file_free);
}
