/*
 * An open file makes the program's umount fail, and on NFS its `rm -r`. So only files of the root
 * mount stay open. Others are copied at once: to the run, or to memory in case they go. So are
 * the user's own, since an open file is of no use once it has been written over.
 */
#include "launcher/sampler/keeper.h"

#include "analysis/symbols/elf_file.h"
#include "common/files.h"
#include "common/injection.h"

#include <fcntl.h>
#include <sys/mman.h>

#define LARGEST_SNAPSHOT (16 << 20)
#define ALL_SNAPSHOTS (64 << 20)

/* PoCL's cache, which is cleared at will, has each kernel as NAME/SHAPE/NAME.so. */
static bool is_pocl_kernel(const char *path)
{
    struct span name = span_base_name(span_of(path));
    char *pattern OWNED =
        format("*/%.*s/*-*-*/%s", (int)strcspn(name.data, "."), name.data, name.data);
    return span_matches_any(span_of(path), pattern);
}

static bool is_unchanged(const struct stat *now, const struct stat *then)
{
    return now->st_dev == then->st_dev && now->st_ino == then->st_ino &&
           modification_ns(now) == modification_ns(then);
}

static bool is_at_its_path(const struct kept_file *file)
{
    struct stat now;
    return stat(file->path, &now) == 0 && is_unchanged(&now, &file->status);
}

/* Before Linux 5.8, mounts are told apart by their devices alone. */
static uint64_t mount_of(int fd, const char *path)
{
#ifdef STATX_MNT_ID
    struct statx mount = {0};
    if (statx(fd, path, AT_EMPTY_PATH, STATX_MNT_ID, &mount) == 0 && mount.stx_mask & STATX_MNT_ID)
        return mount.stx_mnt_id;
#endif
    struct stat status = {0};
    fstatat(fd, path, &status, AT_EMPTY_PATH);
    return status.st_dev;
}

/* -1 for a file that is too large. */
static int snapshot(struct keeper *keeper, int source, uint64_t size)
{
    if (size > LARGEST_SNAPSHOT || keeper->snapshot_bytes + size > ALL_SNAPSHOTS)
        return -1;
    int fd = memfd_create("calltap", MFD_CLOEXEC);
    if (fd < 0 || copy_contents(fd, source)) {
        file_close(fd);
        return -1;
    }
    keeper->snapshot_bytes += size;
    return fd;
}

void keeper_add(struct keeper *keeper, struct writer *writer, uint32_t module, const char *path,
                int fd)
{
    struct kept_file file = {module, path, .fd = -1};
    if (file_status(fd, &file.status) || !is_at_its_path(&file) || is_pocl_kernel(path)) {
        writer_copy(writer, module, BINARY_COPY_SUFFIX, fd);
        file_close(fd);
        return;
    }
    bool may_stay_open = mount_of(fd, "") == mount_of(AT_FDCWD, "/");
    if (!may_stay_open ||
        !span_matches_any(span_of(path), SYSTEM_FILES ",*/" LIBRARY_PREFIX "*.so"))
        file.fd = snapshot(keeper, fd, (uint64_t)file.status.st_size);
    file.is_snapshot = file.fd >= 0;
    if (!file.is_snapshot && may_stay_open)
        file.fd = fd;
    else
        file_close(fd);
    *PUSH(keeper->files) = file;
}

static bool has_contents(const struct kept_file *file)
{
    struct stat now;
    return file->is_snapshot ||
           (file->fd >= 0 && file_status(file->fd, &now) == 0 && is_unchanged(&now, &file->status));
}

void keeper_finish(struct keeper *keeper, struct writer *writer)
{
    EACH (file, keeper->files) {
        if (!is_at_its_path(file)) {
            if (has_contents(file))
                writer_copy(writer, file->module, BINARY_COPY_SUFFIX, file->fd);
            else
                writer_no_copy(writer, file->module);
        }
        file_close(file->fd);
    }
    free(keeper->files.items);
}
