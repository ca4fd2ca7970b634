#include "common/target.h"

#include "common/files.h"
#include "common/span.h"
#include "common/system.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_INTERPRETERS 4
#define MAX_DYNAMIC_SIZE 1024
#define MAX_LOADER_PATH 512
#define MAX_LINKS 4

union file_start {
    char text[512];
    Elf64_Ehdr elf;
};

extern const Elf64_Ehdr own_header __asm__("__ehdr_start") __attribute__((visibility("hidden")));

static bool changes_identity(const struct stat *status)
{
    return ((status->st_mode & S_ISUID) && status->st_uid != getuid()) ||
           ((status->st_mode & S_ISGID) && status->st_gid != getgid());
}

/* `ld.so PROGRAM` has no interpreter either, but unlike a static program it has a soname. */
static bool is_loader(int fd, const Elf64_Phdr *dynamic)
{
    Elf64_Dyn tag;
    for (uint64_t at = 0; at < dynamic->p_filesz && at < MAX_DYNAMIC_SIZE; at += sizeof tag) {
        if (file_read_at(fd, &tag, sizeof tag, dynamic->p_offset + at) != sizeof tag ||
            tag.d_tag == DT_NULL)
            break;
        if (tag.d_tag == DT_SONAME)
            return true;
    }
    return false;
}

/*
 * A C library is known by the name of its loader. Before 2.34, glibc's is a link to a file such as
 * ld-2.17.so. This overwrites `path`.
 */
static enum target_kind kind_of_loader(char path[MAX_LOADER_PATH], enum target_kind otherwise)
{
    for (int links = 0; links <= MAX_LINKS; links++) {
        char link[MAX_LOADER_PATH];
        struct span name = span_base_name(span_of(path));
        if (span_matches_any(name, "ld-musl-*,ld*-uClibc*,linker64"))
            return TARGET_OTHER_LIBC;
        if (span_matches_any(name, "ld-2.*.so"))
            return strtol(name.data + strlen("ld-2."), NULL, 10) < OLDEST_GLIBC_MINOR
                       ? TARGET_OLD_LIBC
                       : TARGET_DYNAMIC;
        long size = syscall(SYS_readlinkat, AT_FDCWD, path, link, sizeof link);
        char *end = size > 0 && link[0] == '/' ? path : path + (name.data - path);
        if (size <= 0 || end + size >= path + MAX_LOADER_PATH)
            break;
        *(char *)mempcpy(end, link, (size_t)size) = '\0';
    }
    return otherwise;
}

static enum target_kind inspect_elf(int fd, const char *path, const union file_start *start)
{
    struct stat status;
    if (file_status(fd, &status) == 0 && changes_identity(&status))
        return TARGET_SETUID;
    if (start->elf.e_ident[EI_CLASS] != ELFCLASS64)
        return TARGET_32_BIT;
    if (start->elf.e_machine != own_header.e_machine)
        return TARGET_FOREIGN;
    Elf64_Phdr dynamic = {0};
    char loader[MAX_LOADER_PATH] = "";
    for (unsigned i = 0; i < start->elf.e_phnum; i++) {
        Elf64_Phdr segment;
        uint64_t offset = start->elf.e_phoff + i * sizeof segment;
        if (offset < sizeof *start - sizeof segment)
            memcpy(&segment, start->text + offset, sizeof segment);
        else if (file_read_at(fd, &segment, sizeof segment, offset) != sizeof segment)
            break;
        if (segment.p_type == PT_INTERP) {
            file_read_at(fd, loader, sizeof loader - 1, segment.p_offset);
            return kind_of_loader(loader, TARGET_DYNAMIC);
        }
        if (segment.p_type == PT_DYNAMIC)
            dynamic = segment;
    }
    memcpy(loader, path, strnlen(path, sizeof loader - 1));
    return kind_of_loader(loader, is_loader(fd, &dynamic) ? TARGET_DYNAMIC : TARGET_STATIC);
}

enum target_kind target_inspect(const char *path)
{
    union file_start starts[2]; /* a script's holds the path of the next file */
    for (int level = 0; level <= MAX_INTERPRETERS; level++) {
        union file_start *start = &starts[level % 2];
        int fd = file_open(path, O_RDONLY);
        if (fd < 0)
            return fd == -ENOENT || fd == -ENOTDIR ? TARGET_MISSING : TARGET_DYNAMIC;
        memset(start, 0, sizeof *start);
        file_read_at(fd, start, sizeof *start - 1, 0);
        enum target_kind kind = memcmp(start->text, ELFMAG, SELFMAG) == 0
                                    ? inspect_elf(fd, path, start)
                                    : TARGET_DYNAMIC;
        file_close(fd);
        if (memcmp(start->text, "#!", 2) != 0)
            return kind;
        char *interpreter = start->text + 2 + strspn(start->text + 2, " \t");
        interpreter[strcspn(interpreter, " \t\n")] = '\0';
        if (!*interpreter)
            break;
        path = interpreter;
    }
    return TARGET_DYNAMIC;
}

const char *target_note(enum target_kind kind)
{
    switch (kind) {
    case TARGET_STATIC:
        return "not traced: a static program takes no agent";
    case TARGET_SETUID:
        return "not traced: a setuid program takes no agent";
    case TARGET_32_BIT:
        return "not traced: a 32-bit program takes no agent";
    case TARGET_FOREIGN:
        return "not traced: a program for another processor takes no agent";
    case TARGET_OLD_LIBC:
        return "not traced: a program on a glibc older than 2.28 takes no agent";
    case TARGET_OTHER_LIBC:
        return "not traced: a program on another C library than glibc, such as musl, takes no "
               "agent";
    case TARGET_OUT_OF_REACH:
        return "not traced: it cannot read calltap's libraries, or write to the run";
    default:
        return NULL;
    }
}

bool target_search(const char *name, const char *search_path, char *path, size_t size)
{
    if (strchr(name, '/'))
        return (size_t)snprintf(path, size, "%s", name) < size;
    for (const char *at = search_path ? search_path : "/bin:/usr/bin";; at++) {
        struct stat status;
        int length = (int)strcspn(at, ":");
        if ((size_t)snprintf(path, size, "%.*s%s%s", length, at, length ? "/" : "", name) < size &&
            syscall(SYS_newfstatat, AT_FDCWD, path, &status, 0) == 0 && S_ISREG(status.st_mode) &&
            file_accessible(path, X_OK))
            return true;
        at += length;
        if (!*at)
            return false;
    }
}
