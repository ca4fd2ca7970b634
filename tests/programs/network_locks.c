/*
 * Preloaded into calltap, it gives flock the ways of a network file system, as LOCKS names them:
 *   nfs    A file must be open in the way that it is locked, and a directory's lock excludes
 * nobody. none   There are no locks, as on Lustre that is mounted without `flock`. local  No lock
 * excludes anybody, as between hosts with `nolock` or `localflock`.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int fail_with(int error)
{
    errno = error;
    return -1;
}

int flock(int fd, int operation)
{
    struct stat status;
    const char *locks = getenv("LOCKS");
    int mode = fcntl(fd, F_GETFL) & O_ACCMODE;
    if (!locks || fstat(fd, &status) != 0)
        return fail_with(EBADF);
    if (strcmp(locks, "none") == 0)
        return fail_with(ENOSYS);
    if (strcmp(locks, "local") == 0 || S_ISDIR(status.st_mode))
        return 0;
    if ((operation & LOCK_EX && mode == O_RDONLY) || (operation & LOCK_SH && mode == O_WRONLY))
        return fail_with(EBADF);
    return (int)syscall(SYS_flock, fd, operation);
}
