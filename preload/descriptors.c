/*
 * The descriptors of the run's files.
 *
 * While the process has one thread, nothing can come between our open and our close, so a file is
 * opened for each use and the program never sees a descriptor of ours. With more threads, that
 * would race with the program's own close and open. Then, and before privileges are dropped, each
 * file is opened once, moved out of the way, and checked before each use.
 */
#include "preload/runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Above what shells and most programs use, and below 64, where the kernel's table has to grow. */
#define FIRST_KEPT_DESCRIPTOR 44
#define MAX_NAME_ATTEMPTS 100000

struct descriptor {
    int fd; /* 0 when none is kept */
    dev_t device;
    ino_t inode;
};

static struct descriptor descriptors[FILE_COUNT] AT_START;
static bool keeping AT_START;
static char paths[FILE_COUNT][PATH_MAX];

int calltap_keep_descriptor(int fd)
{
    int saved_errno = errno;
    int moved = (int)syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, FIRST_KEPT_DESCRIPTOR);
    if (moved >= 0)
        file_close(fd);
    errno = saved_errno;
    return moved >= 0 ? moved : fd;
}

static bool is_file(const struct descriptor *descriptor, int fd, struct stat *status)
{
    return file_status(fd, status) == 0 && status->st_dev == descriptor->device &&
           status->st_ino == descriptor->inode;
}

static int identify(struct descriptor *descriptor, int fd, struct stat *status)
{
    int error = file_status(fd, status);
    if (!error) {
        descriptor->device = status->st_dev;
        descriptor->inode = status->st_ino;
    }
    return error;
}

static int reopen(enum run_file file, struct stat *status)
{
    static const int flags[FILE_COUNT] = {O_WRONLY | O_APPEND | O_CREAT, O_WRONLY | O_APPEND,
                                          O_RDWR};
    if (!descriptor_path(file))
        return -ENAMETOOLONG;
    int fd = file_open(descriptor_path(file), flags[file] | O_NOFOLLOW);
    if (fd < 0)
        return fd;
    if (file == FILE_JOURNAL ? identify(&descriptors[file], fd, status) == 0 &&
                                   S_ISREG(status->st_mode) && status->st_nlink == 1
                             : is_file(&descriptors[file], fd, status))
        return fd;
    file_close(fd);
    return -ENOENT;
}

struct open_file descriptor_open(enum run_file file)
{
    struct descriptor *descriptor = &descriptors[file];
    struct stat status = {0};
    int kept = __atomic_load_n(&descriptor->fd, __ATOMIC_ACQUIRE);
    if (kept && is_file(descriptor, kept, &status))
        return (struct open_file){status.st_nlink ? kept : -ENOENT, true, (uint64_t)status.st_size};

    struct open_file result = {.fd = reopen(file, &status)};
    result.size = (uint64_t)status.st_size;
    if (result.fd >= 0 && (keeping || !is_single_threaded()) &&
        process.birth.pid == (uint64_t)getpid()) {
        result.fd = calltap_keep_descriptor(result.fd);
        result.kept = result.fd >= FIRST_KEPT_DESCRIPTOR &&
                      __atomic_compare_exchange_n(&descriptor->fd, &kept, result.fd, false,
                                                  __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
    }
    return result;
}

void descriptor_close(struct open_file file)
{
    if (!file.kept)
        file_close(file.fd);
}

const char *descriptor_path(enum run_file file)
{
    return file == FILE_JOURNAL ? runtime.journal_path : paths[file];
}

static int create(enum run_file file, const char *directory, unsigned attempt, const char *suffix)
{
    struct stat status;
    if (snprintf(paths[file], PATH_MAX, "%s/%s-%llu-%u%s", directory, runtime.host,
                 (unsigned long long)process.birth.pid, attempt, suffix) >= PATH_MAX)
        return -ENAMETOOLONG;
    int fd = file_open_private(paths[file], O_RDWR | O_CREAT | O_EXCL);
    int error = fd < 0 ? fd : identify(&descriptors[file], fd, &status);
    file_close(fd);
    return error;
}

int descriptors_create(void)
{
    const char *run = runtime.settings.output, *buffers = runtime.settings.buffer_directory;
    int error = run ? -EEXIST : -ENAMETOOLONG;
    /* The settings' texts are the runtime's own copies. */
    if (buffers)
        directory_make_private((char *)buffers);
    for (unsigned attempt = 0; error == -EEXIST && attempt < MAX_NAME_ATTEMPTS; attempt++) {
        error = create(FILE_TRACE, run, attempt, TRACE_SUFFIX);
        if (error)
            continue;
        error = create(FILE_LIVE, buffers ? buffers : run, attempt, LIVE_SUFFIX);
        if (error)
            syscall(SYS_unlinkat, AT_FDCWD, paths[FILE_TRACE], 0);
    }
    return error;
}

void descriptors_keep(void)
{
    keeping = true;
    for (int file = 0; file < (process.live ? FILE_COUNT : FILE_TRACE); file++)
        descriptor_close(descriptor_open((enum run_file)file));
}

void descriptors_after_fork(void)
{
    struct stat status;
    for (int file = FILE_TRACE; file < FILE_COUNT; file++) {
        if (descriptors[file].fd && is_file(&descriptors[file], descriptors[file].fd, &status))
            file_close(descriptors[file].fd);
        descriptors[file] = (struct descriptor){0};
    }
}
