/*
 * The names of open files. Descriptors are closed and replaced in ways that no wrapper sees, so a
 * remembered name counts only while the descriptor leads to the same inode.
 */
#include "agents/os/os.h"
#include "common/hash.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REMEMBERED 4096
#define LONGEST_PATH 1025 /* one more than is kept, so that a cut is noted */
#define ID_MASK ((uint64_t)UNKNOWN_BLOB)

/* By descriptor: the top of a hash of what it led to, over the id of its name. */
static uint64_t names[REMEMBERED];

/* 0 for a descriptor that is not open. fstat would have a network file system flush and ask. */
__attribute__((noinline)) static uint64_t identify(int fd)
{
    struct statx status;
    if (fd < 0 || syscall(SYS_statx, fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
                          STATX_INO | STATX_BTIME, &status) != 0)
        return 0;
    const uint64_t identity[] = {status.stx_ino,
                                 (uint64_t)status.stx_dev_major << 32 | status.stx_dev_minor,
                                 (uint64_t)status.stx_btime.tv_sec << 32 | status.stx_btime.tv_nsec,
                                 (uint64_t)calltap_recorder.epoch << 32 | (uint32_t)fd};
    return hash_bytes(identity, sizeof identity) | 1ULL << 63;
}

struct lookup {
    int fd;
    uint32_t name;
};

static void look_up_in_section(void *context)
{
    struct lookup *lookup = context;
    char link[48], path[LONGEST_PATH];
    proc_path(link, "thread-self/fd/", lookup->fd, "");
    long size = syscall(SYS_readlinkat, AT_FDCWD, link, path, sizeof path);
    lookup->name = size > 0 ? calltap_blob(path, (size_t)size) : UNKNOWN_BLOB;
}

static uint32_t look_up(int fd)
{
    struct lookup lookup = {.fd = fd};
    calltap_section(look_up_in_section, &lookup);
    return lookup.name;
}

uint32_t file_name(int fd)
{
    int saved_errno = errno;
    uint64_t key = identify(fd) & ~ID_MASK, *entry = &names[(unsigned)fd % REMEMBERED];
    uint64_t name = key ? __atomic_load_n(entry, __ATOMIC_RELAXED) : 0;
    if ((name & ~ID_MASK) != key)
        __atomic_store_n(entry, name = key | look_up(fd), __ATOMIC_RELAXED);
    errno = saved_errno;
    return name & ID_MASK;
}

void file_forget(int fd)
{
    __atomic_store_n(&names[(unsigned)fd % REMEMBERED], 0, __ATOMIC_RELAXED);
}
