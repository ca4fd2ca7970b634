#include "common/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

static long checked(long result)
{
    return result < 0 ? -errno : result;
}

static int passing_error;

static long checked_read(long result)
{
    if (result < 0 && (errno == EIO || errno == ESTALE || errno == ETIMEDOUT || errno == ENOTCONN ||
                       errno == EMFILE || errno == ENFILE || errno == ENOMEM))
        __atomic_store_n(&passing_error, errno, __ATOMIC_RELAXED);
    return checked(result);
}

int file_take_passing_error(void)
{
    return __atomic_exchange_n(&passing_error, 0, __ATOMIC_RELAXED);
}

int file_open(const char *path, int flags)
{
    return (int)checked_read(
        syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0600));
}

void file_close(int fd)
{
    if (fd >= 0)
        syscall(SYS_close, fd);
}

int file_status(int fd, struct stat *status)
{
    return (int)checked(syscall(SYS_fstat, fd, status));
}

ssize_t file_read_at(int fd, void *buffer, size_t size, uint64_t offset)
{
    return checked_read(syscall(SYS_pread64, fd, buffer, size, offset));
}

bool file_accessible(const char *path, int mode)
{
    return syscall(SYS_faccessat, AT_FDCWD, path, mode) == 0;
}

int file_open_private(const char *path, int flags)
{
    struct stat status;
    int fd = file_open(path, flags | O_NOFOLLOW);
    if (fd < 0 || (flags & O_EXCL))
        return fd;
    if (file_status(fd, &status) == 0 && S_ISREG(status.st_mode))
        return fd;
    file_close(fd);
    return -EINVAL;
}

int file_open_locked(const char *path, enum lock_state *state)
{
    int fd = file_open_private(path, O_RDONLY);
    int error = fd < 0 || flock(fd, LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
    /* NFS grants an exclusive lock only on a file that is open for writing. */
    int writable = error == EBADF ? file_open_private(path, O_RDWR) : -1;
    if (writable >= 0) {
        file_close(fd);
        fd = writable;
        error = flock(fd, LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
    }
    *state = !error ? FILE_UNLOCKED : error == EWOULDBLOCK ? FILE_LOCKED : FILE_LOCK_UNKNOWN;
    return fd;
}

enum lock_state file_lock_state(const char *path)
{
    enum lock_state state;
    file_close(file_open_locked(path, &state));
    return state;
}

void file_read_line(const char *path, char *line, size_t size)
{
    int fd = file_open(path, O_RDONLY);
    ssize_t length = fd < 0 ? 0 : file_read_at(fd, line, size - 1, 0);
    file_close(fd);
    line[length > 0 ? length : 0] = '\0';
    line[strcspn(line, "\n")] = '\0';
}

static bool within_size_limit(uint64_t size)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) != 0 || size <= limit.rlim_cur;
}

int file_append(int fd, uint64_t file_size, const void *data, size_t size)
{
    if (!within_size_limit(file_size + size))
        return -EFBIG;
    long written = checked(syscall(SYS_write, fd, data, size));
    if (written < 0)
        return (int)written;
    return (size_t)written == size ? 0 : -ENOSPC;
}

int file_reserve(int fd, uint64_t offset, uint64_t size)
{
    uint64_t page = (uint64_t)getpagesize();
    uint64_t end = (offset + size + page - 1) / page * page;
    if (!within_size_limit(end))
        return -EFBIG;
    return -posix_fallocate(fd, (off_t)offset, (off_t)(end - offset));
}

void *file_map(int fd, uint64_t offset, size_t size)
{
    int flags = fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
    void *memory = (void *)syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE, flags, fd, offset);
    if (memory == MAP_FAILED)
        return NULL;
    /* Reading ahead would make resident the parts that are never used. */
    if (fd >= 0)
        syscall(SYS_madvise, memory, size, MADV_RANDOM);
    return memory;
}

void file_unmap(void *memory, size_t size)
{
    syscall(SYS_munmap, memory, size);
}

static int make_directory(const char *path)
{
    struct stat status;
    if (syscall(SYS_newfstatat, AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return syscall(SYS_mkdirat, AT_FDCWD, path, 0700) == 0 || errno == EEXIST ? 0 : -errno;
    if (S_ISLNK(status.st_mode))
        return status.st_uid == 0 || status.st_uid == geteuid() ? 0 : -ELOOP;
    return S_ISDIR(status.st_mode) ? 0 : -ENOTDIR;
}

int directory_make_private(char *path)
{
    for (char *slash = strchr(path + (*path != '\0'), '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        int error = make_directory(path);
        *slash = '/';
        if (error)
            return error;
    }
    return make_directory(path);
}

bool path_absolute(const char *path, char *absolute, size_t size)
{
    size_t length = 0;
    if (path[0] != '/') {
        if (syscall(SYS_getcwd, absolute, size) < 0)
            return false;
        length = strlen(absolute);
        absolute[length++] = '/';
    }
    size_t path_size = strlen(path) + 1;
    if (length + path_size > size)
        return false;
    memcpy(absolute + length, path, path_size);
    return true;
}

void host_name(char name[HOST_NAME_SIZE])
{
    struct utsname system = {0};
    uname(&system);
    memcpy(name, system.nodename, HOST_NAME_SIZE);
    for (char *slash = strchr(name, '/'); slash; slash = strchr(slash, '/'))
        *slash = '_';
}

uint64_t namespace_id(const char *path)
{
    /* It reads `pid:[4026531836]`. To follow the link, the kernel would first make an inode. */
    char link[48] = "";
    uint64_t id = 0;
    syscall(SYS_readlinkat, AT_FDCWD, path, link, sizeof link - 1);
    for (const char *letter = link; *letter; letter++)
        if (*letter >= '0' && *letter <= '9')
            id = id * 10 + (uint64_t)(*letter - '0');
    return id;
}
