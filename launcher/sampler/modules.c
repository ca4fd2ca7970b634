#include "launcher/sampler/modules.h"

#include "common/clock.h"
#include "common/files.h"
#include "launcher/sampler/managed.h"
#include "launcher/sampler/recovery.h"

#include <fcntl.h>
#include <sys/auxv.h>

#define VDSO "[vdso]"
#define MEMFD "/memfd:"
#define GENERATED_CODE "//anon*,/dev/zero*,/anon_hugepage*,/SYSV*,[heap],[stack*,[anon*"

/* An overlay file system may put a layer's number in the high half of an inode's. */
static bool has_inode(const struct stat *status, uint64_t inode)
{
    return (uint32_t)status->st_ino == (uint32_t)inode;
}

/*
 * When the file that was mapped had last been written, or 0. Builds share an inode when a file is
 * written over, and when a new file gets the number of one that was deleted.
 */
static uint64_t version_of(const struct modules *modules, const char *path,
                           const struct file_description *described)
{
    struct stat status;
    bool is_there =
        path[0] == '/' && stat(path, &status) == 0 && has_inode(&status, described->inode);
    uint64_t time_ns = is_there ? modification_ns(&status) : 0;
    /* A time in the future is another machine's clock, and says nothing. */
    if (is_there && (time_ns <= described->mapped_ns || time_ns > clock_ns(CLOCK_REALTIME)))
        return time_ns;
    char *copy OWNED = copy_by_inode(writer_run(modules->writer), described->inode,
                                     described->mapped_ns, &time_ns);
    return copy ? time_ns : is_there ? described->mapped_ns : 0;
}

struct mapped_file *modules_file(struct modules *modules, const struct file_description *described)
{
    struct span name = span_of(described->path);
    struct bytes build_id = described->build_id;
    if (name.size == 0 || span_matches_any(name, GENERATED_CODE))
        return NULL;
    if (span_matches_any(name, "*" DELETED_MARK))
        name.size -= strlen(DELETED_MARK);
    char *path OWNED = must(strndup(name.data, name.size)), *id OWNED = build_id_text(build_id);
    uint64_t modified_ns = described->inode ? version_of(modules, path, described) : 0;
    char *key OWNED = format("%s %llu %llu %s", id, (unsigned long long)described->inode,
                             (unsigned long long)modified_ns, path);
    struct mapped_file *file = dictionary_value(&modules->files, span_of(key), sizeof *file);
    if (file->path)
        return file;
    *file = (struct mapped_file){.path = format("%s", path),
                                 .build_id_size = build_id.size,
                                 .inode = described->inode,
                                 .modified_ns = modified_ns};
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

static struct bytes build_id_of_file(const struct mapped_file *file)
{
    return (struct bytes){file->build_id, file->build_id_size};
}

/* A copy has another inode, and is trusted where there is no build id to compare. */
enum provenance { ORIGINAL, COPY };

static bool is_mapped_file(const struct mapped_file *file, const struct elf_file *candidate,
                           enum provenance provenance)
{
    if (file->build_id_size > 0)
        return elf_file_has_build_id(candidate, build_id_of_file(file));
    return provenance == COPY ||
           (has_inode(&candidate->status, file->inode) &&
            (!file->modified_ns || modification_ns(&candidate->status) == file->modified_ns));
}

/* Takes `fd` over. */
static void consider(struct modules *modules, struct mapped_file *file, int fd,
                     enum provenance provenance)
{
    struct elf_file candidate;
    if (elf_file_adopt(&candidate, fd) == 0 && is_mapped_file(file, &candidate, provenance)) {
        file->id =
            writer_module(modules->writer, MODULE_FILE, elf_file_build_id(&candidate), file->path);
        file->segments = elf_file_segments(&candidate);
        managed_examine(file, &candidate);
        if (modules->for_unwinding)
            unwind_table_read(&file->table, &candidate);
        keeper_add(&modules->keeper, modules->writer, file->id, file->path,
                   elf_file_release(&candidate));
    }
    elf_file_close(&candidate);
}

/* Takes `path` over, which may be NULL. */
static void consider_path(struct modules *modules, struct mapped_file *file, char *path,
                          enum provenance provenance)
{
    if (!file->id && path)
        consider(modules, file, file_open(path, O_RDONLY), provenance);
    free(path);
}

static char *runtime_copy(const struct modules *modules, const struct mapped_file *file,
                          struct bytes build_id)
{
    const char *run = writer_run(modules->writer);
    uint64_t modified_ns = 0;
    if (build_id.size > 0)
        return copy_by_build_id(run, build_id);
    char *path = copy_by_inode(run, file->inode, file->modified_ns, &modified_ns);
    if (modified_ns == file->modified_ns)
        return path;
    free(path);
    return NULL;
}

/* A file that was deleted, or written over. */
static void search_gone(struct modules *modules, const struct mapping *mapping, pid_t pid)
{
    struct mapped_file *file = mapping->file;
    struct elf_file image;
    /* Only root may open the first. */
    consider_path(modules, file,
                  format("/proc/%d/map_files/%llx-%llx", pid, (unsigned long long)mapping->start,
                         (unsigned long long)mapping->end),
                  ORIGINAL);
    consider_path(modules, file, format("/proc/%d/exe", pid), ORIGINAL);
    consider_path(modules, file, runtime_copy(modules, file, build_id_of_file(file)), COPY);
    if (!file->id)
        consider(modules, file, open_through_descriptor(pid, file->path), ORIGINAL);
    if (file->id)
        return;
    /* Without a build id, nothing shows that a file which was written over still has that code. */
    struct stat status;
    if (file->inode && stat(file->path, &status) == 0 && has_inode(&status, file->inode))
        return;
    elf_file_adopt(&image, rebuild_from_memory(pid, mapping->start, file->inode));
    /* An older kernel does not tell the build id. */
    if (elf_file_build_id(&image).size > 0)
        consider_path(modules, file, runtime_copy(modules, file, elf_file_build_id(&image)), COPY);
    if (!file->id)
        consider(modules, file, elf_file_release(&image), COPY);
    elf_file_close(&image);
}

void modules_search(struct modules *modules, struct mapping *mapping, const id_list *family)
{
    struct mapped_file *file = mapping->file;
    mapping->searched = true;
    if (strcmp(file->path, VDSO) == 0 && mapping->start > UINT32_MAX)
        consider(modules, file, open_vdso(), COPY);
    if (file->path[0] != '/')
        return;
    consider_path(modules, file, format("%s", file->path), ORIGINAL);
    EACH (member, *family)
        consider_path(modules, file, format("/proc/%d/root%s", *member, file->path), ORIGINAL);
    if (!file->id)
        search_gone(modules, mapping, family->items[0]);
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
            writer_module(modules->writer, MODULE_UNREADABLE, build_id_of_file(file), file->path);
    return (struct raw_frame){file->id ? file->id : file->unreadable_id, offset};
}

static void file_free(void *memory)
{
    struct mapped_file *file = memory;
    unwind_table_free(&file->table);
    dictionary_clear(&file->runtime_symbols, NULL);
    free(file->segments.items);
    free(file->path);
    free(file);
}

void modules_finish(struct modules *modules)
{
    keeper_finish(&modules->keeper, modules->writer);
    dictionary_clear(&modules->files, file_free);
}
