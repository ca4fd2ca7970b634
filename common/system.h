/*
 * What the oldest supported system lacks: glibc 2.28 and Linux 4.18. Code in the traced process
 * uses these whatever it is built on, since the program's C library may be older than the build's.
 */
#ifndef CALLTAP_COMMON_SYSTEM_H
#define CALLTAP_COMMON_SYSTEM_H

#include <sys/syscall.h>
#include <unistd.h>

#define OLDEST_GLIBC_MINOR 28

/* Since Linux 5.1, a new call has one number on all processors. */
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_clone3
#define SYS_clone3 435
#endif
#ifndef SYS_close_range
#define SYS_close_range 436
#endif

static inline int own_thread_id(void)
{
    return (int)syscall(SYS_gettid);
}

/* Reads `struct dirent64`s, and allocates nothing. */
static inline ssize_t directory_read(int fd, void *entries, size_t size)
{
    return syscall(SYS_getdents64, fd, entries, size);
}

/* Closes this descriptor and all above it. It makes raw system calls only. */
void close_from(int first);

/* Such as "ENOENT", or NULL. */
const char *errno_name(int number);

/* Such as "TERM", or NULL. */
const char *signal_name(int number);

#endif
