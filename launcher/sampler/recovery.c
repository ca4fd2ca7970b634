#include "launcher/sampler/recovery.h"

#include "analysis/symbols/elf_file.h"
#include "common/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

char *copy_by_build_id(const char *run, struct bytes build_id)
{
    char *id OWNED = build_id_text(build_id);
    return format("%s/" BINARIES_DIRECTORY "/%s", run, id);
}

/* Such a copy is named DEVICE-INODE-TIME. An overlay file system shows other devices. */
char *copy_by_inode(const char *run, uint64_t inode, uint64_t mapped_ns, uint64_t *modified_ns)
{
    char *directory OWNED = format("%s/" BINARIES_DIRECTORY, run), *path = NULL;
    DIR *listing = opendir(directory);
    for (struct dirent *file; listing && (file = readdir(listing));) {
        char *rest = strchr(file->d_name, '-');
        if (!rest || (uint32_t)strtoull(rest + 1, &rest, 16) != (uint32_t)inode || *rest != '-')
            continue;
        uint64_t time_ns = strtoull(rest + 1, &rest, 16);
        if (*rest || time_ns > mapped_ns || (path && time_ns < *modified_ns))
            continue;
        free(path);
        path = format("%s/%s", directory, file->d_name);
        *modified_ns = time_ns;
    }
    if (listing)
        closedir(listing);
    return path;
}

int open_through_descriptor(pid_t pid, const char *path)
{
    char *directory OWNED = format("/proc/%d/fd", pid);
    char *deleted OWNED = format("%s" DELETED_MARK, path), target[PATH_MAX];
    DIR *listing = opendir(directory);
    int fd = -1;
    for (struct dirent *file; fd < 0 && listing && (file = readdir(listing));) {
        ssize_t size = readlinkat(dirfd(listing), file->d_name, target, sizeof target);
        if (size > 0 && span_is((struct span){target, (size_t)size}, deleted))
            fd = openat(dirfd(listing), file->d_name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    }
    if (listing)
        closedir(listing);
    return fd;
}

/* The pages past the end of the file cannot be read. */
static void copy_region(int target, int memory, const struct region *region)
{
    char block[1 << 16];
    for (uint64_t at = region->start; at < region->end;) {
        size_t wanted = region->end - at < sizeof block ? region->end - at : sizeof block;
        ssize_t size = file_read_at(memory, block, wanted, at);
        off_t offset = (off_t)(region->offset + at - region->start);
        if (size <= 0 || pwrite(target, block, (size_t)size, offset) != size)
            return;
        at += (uint64_t)size;
    }
}

/* The regions of one load lie side by side, and the first has the file's header. */
static const struct region *first_region(const region_list *regions, uint64_t address)
{
    const struct region *first = NULL;
    EACH (region, *regions) {
        if (region->inode && region->offset == 0 && (!first || first->inode != region->inode))
            first = region;
        if (address >= region->start && address < region->end)
            return first && first->inode == region->inode ? first : NULL;
    }
    return NULL;
}

/* glibc has added the load's bias to the addresses in the dynamic section. */
static bool restore_dynamic(int fd, const Elf64_Phdr *dynamic, uint64_t bias)
{
    Elf64_Dyn entry;
    for (uint64_t at = dynamic->p_offset;
         file_read_at(fd, &entry, sizeof entry, at) == sizeof entry && entry.d_tag != DT_NULL;
         at += sizeof entry) {
        bool leads_to_symbols = entry.d_tag == DT_SYMTAB || entry.d_tag == DT_STRTAB ||
                                entry.d_tag == DT_HASH || entry.d_tag == DT_GNU_HASH;
        if (!leads_to_symbols || entry.d_un.d_ptr < bias)
            continue;
        entry.d_un.d_ptr -= bias;
        if (pwrite(fd, &entry, sizeof entry, (off_t)at) != sizeof entry)
            return false;
    }
    return true;
}

/* Makes the image a valid file again. It was loaded at `start`. */
static bool restore(int fd, Elf64_Ehdr header, uint64_t start)
{
    Elf64_Phdr segment;
    uint64_t bias = 0;
    for (size_t i = 0; i < header.e_phnum; i++) {
        if (file_read_at(fd, &segment, sizeof segment, header.e_phoff + i * sizeof segment) !=
            sizeof segment)
            return false;
        if (segment.p_type == PT_LOAD && segment.p_offset == 0)
            bias = start - segment.p_vaddr;
        if (segment.p_type == PT_DYNAMIC && !restore_dynamic(fd, &segment, bias))
            return false;
    }
    header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
    return pwrite(fd, &header, sizeof header, 0) == sizeof header;
}

int rebuild_from_memory(pid_t pid, uint64_t address, uint64_t inode)
{
    struct pool pool = {0};
    region_list regions = procfs_regions(pid, &pool);
    const struct region *first = first_region(&regions, address);
    char *path OWNED = format("/proc/%d/mem", pid);
    bool is_it = first && (!inode || (uint32_t)first->inode == (uint32_t)inode);
    int memory = is_it ? file_open(path, O_RDONLY) : -1, fd = -1;
    Elf64_Ehdr header = {0};
    if (memory >= 0 &&
        file_read_at(memory, &header, sizeof header, first->start) == sizeof header &&
        memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_ident[EI_CLASS] == ELFCLASS64)
        fd = memfd_create("calltap", MFD_CLOEXEC);
    for (const struct region *region = first; fd >= 0 && region < regions.items + regions.count &&
                                              (!region->inode || region->inode == first->inode);
         region++)
        if (region->inode && region->is_readable)
            copy_region(fd, memory, region);
    if (fd >= 0 && !restore(fd, header, first->start)) {
        close(fd);
        fd = -1;
    }
    file_close(memory);
    pool_free(&pool);
    return fd;
}
