/*
 * The files behind modules: which one was mapped, and a copy in the run of any that may be gone by
 * the time that the run is read.
 */
#include "preload/modules.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#define DELETED_MARK " (deleted)"
#define MAX_BUILD_ID 64
#define COPY_BUDGET (512ULL << 20) /* for all the copies that one program makes */
#define SMALL_FILE (16ULL << 20)
#define SECOND_NS 1000000000ULL
#define DAY_NS (86400 * SECOND_NS)

/* The program headers, or NULL where they are not mapped in the usual way. */
static const ElfW(Phdr) * segments_of(const struct module *module, size_t *count)
{
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)module->start;
    bool mapped = memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
                  header->e_phoff + header->e_phnum * sizeof(ElfW(Phdr)) <= (size_t)getpagesize();
    *count = mapped ? header->e_phnum : 0;
    return mapped ? (const ElfW(Phdr) *)(module->start + header->e_phoff) : NULL;
}

struct bytes mapped_build_id(const struct module *module)
{
    size_t count;
    const ElfW(Phdr) *segment = segments_of(module, &count);
    for (; count > 0; count--, segment++) {
        uintptr_t at = module->map->l_addr + segment->p_vaddr, end = at + segment->p_memsz;
        while (segment->p_type == PT_NOTE && segment->p_align <= 4 &&
               at + sizeof(ElfW(Nhdr)) <= end) {
            const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)at;
            uintptr_t contents = at + sizeof *note + ((note->n_namesz + 3ULL) & ~3ULL);
            at = contents + ((note->n_descsz + 3ULL) & ~3ULL);
            if (at <= end && note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof "GNU" &&
                memcmp(note + 1, "GNU", sizeof "GNU") == 0)
                return (struct bytes){(const uint8_t *)contents, note->n_descsz};
        }
    }
    return (struct bytes){0};
}

/* ---- Paths ---- */

/* With at least `digits` digits. snprintf would take too much of a small stack. */
static char *put_hexadecimal(char *at, uint64_t value, int digits)
{
    while (digits < 16 && value >> 4 * digits)
        digits++;
    while (digits-- > 0)
        *at++ = "0123456789abcdef"[value >> 4 * digits & 15];
    *at = '\0';
    return at;
}

static bool read_link(const char *link, char path[PATH_MAX])
{
    long size = syscall(SYS_readlinkat, AT_FDCWD, link, path, PATH_MAX - 1);
    path[size > 0 ? size : 0] = '\0';
    if (span_matches_any(span_of(path), "*" DELETED_MARK))
        path[(size_t)size - strlen(DELETED_MARK)] = '\0';
    return size > 0;
}

/* Anybody may read these links, though only root may follow them. Each is named by its range. */
static bool read_mapped_path(const struct module *module, char path[PATH_MAX])
{
    char link[sizeof "/proc/self/map_files/" + 2 * 16 + 1];
    uintptr_t page = (uintptr_t)getpagesize();
    size_t count;
    char *end = stpcpy(link, "/proc/self/map_files/");
    end = stpcpy(put_hexadecimal(end, module->start & -page, 1), "-");
    for (const ElfW(Phdr) *segment = segments_of(module, &count); count > 0; count--, segment++) {
        uintptr_t past = module->map->l_addr + segment->p_vaddr + segment->p_filesz;
        put_hexadecimal(end, (past + page - 1) & -page, 1);
        if (segment->p_type == PT_LOAD && read_link(link, path))
            return true;
    }
    return false;
}

/* The kernel gives an interpreter's address only when it has loaded one for the program. */
static bool is_started_by_loader(void)
{
    return getauxval(AT_BASE) == 0;
}

const char *mapped_path(const struct module *module)
{
    static char path[PATH_MAX];
    const char *name = module->map->l_name;
    /* A relative name depends on the directory of that moment, and a descriptor gets closed. */
    if (name[0] == '/' && !span_matches_any(span_of(name), "/proc/*,/dev/fd/*"))
        return name;
    if ((name[0] || is_started_by_loader()) && read_mapped_path(module, path))
        return path;
    if (name[0])
        return strchr(name, '/') && path_absolute(name, path, sizeof path) ? path : name;
    read_link("/proc/self/exe", path);
    return path;
}

const char *mapped_program_name(void)
{
    struct module program;
    return is_started_by_loader() && module_find((uintptr_t)_r_debug.r_map->l_ld, &program)
               ? mapped_path(&program)
               : (const char *)getauxval(AT_EXECFN);
}

/* ---- Copies ---- */

static uint64_t nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * SECOND_NS + (uint64_t)time.tv_nsec;
}

static struct file_identity identity_of(const struct stat *status)
{
    return (struct file_identity){status->st_dev, status->st_ino, nanoseconds(status->st_mtim)};
}

static bool is_file(const struct stat *status, const struct file_identity *file)
{
    struct file_identity found = identity_of(status);
    return memcmp(&found, file, sizeof found) == 0;
}

static bool path_status(const char *path, struct stat *status)
{
    return syscall(SYS_newfstatat, AT_FDCWD, path, status, 0) == 0;
}

const char *binary_copy_name(const struct module *module, const struct file_identity *file)
{
    static char name[2 * MAX_BUILD_ID + 1];
    struct bytes build_id = mapped_build_id(module);
    char *at = name;
    for (size_t i = 0; i < build_id.size && i < MAX_BUILD_ID; i++)
        at = put_hexadecimal(at, build_id.data[i], 2);
    if (build_id.size == 0) {
        at = stpcpy(put_hexadecimal(at, file->device, 1), "-");
        at = stpcpy(put_hexadecimal(at, file->inode, 1), "-");
        put_hexadecimal(at, file->modified_ns, 16);
    }
    return name;
}

/* Away from the low numbers, which another thread of the program may be about to reuse. */
static int out_of_the_way(int fd)
{
    return fd < 0 ? fd : calltap_keep_descriptor(fd);
}

static bool copy_contents_to(int source, const char *path, uint64_t size)
{
    int target = out_of_the_way(file_open_private(path, O_WRONLY | O_CREAT | O_EXCL));
    /* Reserving fails with no signal where writing would raise SIGXFSZ. */
    bool room = target >= 0 && file_reserve(target, 0, size) == 0;
    off_t done = 0;
    while (room && (uint64_t)done < size &&
           syscall(SYS_sendfile, target, source, &done, size - (uint64_t)done) > 0)
        continue;
    bool whole = room && (uint64_t)done == size && syscall(SYS_ftruncate, target, size) == 0;
    file_close(target);
    return whole;
}

static bool take_from_budget(uint64_t size)
{
    static uint64_t spent;
    uint64_t limit = runtime.settings.max_size;
    if (spent + size <= (limit < COPY_BUDGET ? limit : COPY_BUDGET)) {
        spent += size;
        return true;
    }
    NOTE_ONCE("some newly written libraries were too large to copy into the run; their "
              "calls have names only while those files last");
    return false;
}

/* A copy gets its name only once it is whole. Processes that make the same one do no harm. */
static bool copy_into_run(const char *source_path, const struct file_identity *file,
                          const char *name)
{
    static char path[PATH_MAX], partial[PATH_MAX];
    struct stat status;
    const char *run = runtime.settings.output;
    if (!run || strlen(run) + strlen(name) + 64 > PATH_MAX)
        return false;
    char *end = stpcpy(stpcpy(path, run), "/" BINARIES_DIRECTORY);
    syscall(SYS_mkdirat, AT_FDCWD, path, 0700);
    if (syscall(SYS_newfstatat, AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
        !S_ISDIR(status.st_mode))
        return false;
    stpcpy(stpcpy(end, "/"), name);
    if (file_accessible(path, F_OK))
        return true;
    stpcpy(put_hexadecimal(stpcpy(stpcpy(partial, path), "."), process.birth.pid, 1), ".part");
    int source = out_of_the_way(file_open(source_path, O_RDONLY));
    bool copied = source >= 0 && file_status(source, &status) == 0 && is_file(&status, file) &&
                  take_from_budget((uint64_t)status.st_size) &&
                  copy_contents_to(source, partial, (uint64_t)status.st_size) &&
                  syscall(SYS_renameat, AT_FDCWD, partial, AT_FDCWD, path) == 0;
    file_close(source);
    if (!copied)
        syscall(SYS_unlinkat, AT_FDCWD, partial, 0);
    return copied;
}

/*
 * A library that was written during the run has been unpacked or compiled for it, and is often
 * deleted as soon as dlopen returns. A file's times lag behind the clock, hence the second.
 */
void binary_loaded(const struct module *module, struct library *library)
{
    struct stat status;
    const char *path = module->map->l_name;
    uint64_t run_began_ns = runtime.control->created_ns;
    *library = (struct library){.start = module->start};
    if (!path_status(path, &status))
        return;
    library->file = identity_of(&status);
    if (status.st_nlink == 0 ||
        (run_began_ns && nanoseconds(status.st_ctim) + SECOND_NS >= run_began_ns))
        library->copied =
            copy_into_run(path, &library->file, binary_copy_name(module, &library->file));
}

/* /proc still leads to a program that has been deleted, or that never had a name. */
static const char *copy_deleted_program(const struct module *module)
{
    struct stat status;
    if (is_started_by_loader() || !path_status("/proc/self/exe", &status) || status.st_nlink > 0)
        return NULL;
    struct file_identity file = identity_of(&status);
    const char *name = binary_copy_name(module, &file);
    return copy_into_run("/proc/self/exe", &file, name) ? name : NULL;
}

/* A small library of the last day is being worked on, and may be rebuilt while the program runs. */
const char *binary_used(const struct module *module, struct library *library)
{
    struct stat status;
    if (module->map == _r_debug.r_map)
        return copy_deleted_program(module);
    if (!library || library->copied ||
        library->file.modified_ns + DAY_NS < process.birth.when.realtime_ns)
        return NULL;
    const char *path = mapped_path(module), *name = binary_copy_name(module, &library->file);
    library->copied = path_status(path, &status) && (uint64_t)status.st_size <= SMALL_FILE &&
                      copy_into_run(path, &library->file, name);
    return library->copied ? name : NULL;
}
