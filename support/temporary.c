#include "support/temporary.h"

#include "common/files.h"
#include "common/system.h"
#include "support/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#define TEMPORARY_NAMES "calltap-*-*.tmp"

/* It changes only while signals are held. */
static struct temporary *all;

/* A signal handler calls this, so it allocates nothing. It follows no link. */
static void remove_tree(int parent, const char *name)
{
    if (unlinkat(parent, name, 0) == 0)
        return;
    int directory = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    _Alignas(struct dirent64) char entries[2048];
    for (ssize_t size; (size = directory_read(directory, entries, sizeof entries)) > 0;) {
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
            if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
                remove_tree(directory, entry->d_name);
            at += entry->d_reclen;
        }
    }
    file_close(directory);
    unlinkat(parent, name, AT_REMOVEDIR);
}

/* A forked child inherits the list, but not the files. */
static void remove_all(void)
{
    for (const struct temporary *temporary = all; temporary; temporary = temporary->next)
        if (temporary->owner == getpid() && !temporary->kept)
            remove_tree(AT_FDCWD, temporary->path);
}

static void on_signal(int number)
{
    remove_all();
    raise(number);
    /* Process 1 is not ended by its own signals. */
    _exit(128 + number);
}

static void install_handlers(void)
{
    static const int endings[] = {SIGINT,  SIGTERM, SIGHUP,  SIGPIPE, SIGQUIT,
                                  SIGXCPU, SIGALRM, SIGUSR1, SIGUSR2};
    static bool installed;
    if (installed)
        return;
    installed = true;
    atexit(remove_all);
    for (size_t i = 0; i < LENGTH(endings); i++) {
        struct sigaction earlier, action = {.sa_handler = on_signal};
        action.sa_flags = (int)(SA_RESETHAND | SA_NODEFER);
        sigfillset(&action.sa_mask);
        sigdelset(&action.sa_mask, endings[i]);
        if (sigaction(endings[i], NULL, &earlier) == 0 && earlier.sa_handler == SIG_DFL)
            sigaction(endings[i], &action, NULL);
    }
}

sigset_t signals_hold(void)
{
    sigset_t every, earlier;
    sigfillset(&every);
    pthread_sigmask(SIG_BLOCK, &every, &earlier);
    return earlier;
}

void signals_release(const sigset_t *mask)
{
    pthread_sigmask(SIG_SETMASK, mask, NULL);
}

/* A lock may be local to a host, so each host has names of its own. */
static char *numbered_path(const char *directory, unsigned number)
{
    char host[HOST_NAME_SIZE];
    host_name(host);
    return format("%s/calltap-%s-%u.tmp", directory, host, number);
}

static bool is_at(int fd, const char *path)
{
    struct stat opened, named;
    return fstat(fd, &opened) == 0 && lstat(path, &named) == 0 && opened.st_dev == named.st_dev &&
           opened.st_ino == named.st_ino;
}

static void remove_if_stale(const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0 || status.st_uid != geteuid())
        return;
    /* NFS grants an exclusive lock only on a file that is open for writing. */
    int fd = file_open(path, O_NOFOLLOW | (S_ISDIR(status.st_mode) ? O_RDONLY : O_RDWR));
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0 && is_at(fd, path))
        remove_tree(AT_FDCWD, path);
    file_close(fd);
}

void temporaries_remove_stale(const char *directory)
{
    DIR *listing = opendir(directory);
    for (struct dirent *file; listing && (file = readdir(listing));) {
        if (!span_matches_any(span_of(file->d_name), TEMPORARY_NAMES))
            continue;
        unsigned number = (unsigned)strtoul(strrchr(file->d_name, '-') + 1, NULL, 10);
        char *path OWNED = numbered_path(directory, number);
        remove_if_stale(path);
    }
    if (listing)
        closedir(listing);
}

/* A locked descriptor, or a negative errno. */
static int create(const char *path, mode_t mode)
{
    if (S_ISDIR(mode) && mkdir(path, mode & 0777) != 0)
        return -errno;
    int flags = S_ISDIR(mode) ? O_RDONLY | O_DIRECTORY | O_NOFOLLOW : O_RDWR | O_CREAT | O_EXCL;
    int fd = open(path, flags | O_CLOEXEC, mode & 0777), error = errno;
    if (fd < 0 && S_ISDIR(mode))
        rmdir(path);
    if (fd < 0)
        return S_ISDIR(mode) && error == ENOENT ? -EEXIST : -error;
    /* Until it is locked, another process may take it for stale. */
    if ((flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) && is_at(fd, path))
        return fd;
    close(fd);
    return -EEXIST;
}

struct temporary *temporary_new(const char *directory, mode_t mode)
{
    struct temporary *temporary = allocate(sizeof *temporary);
    *temporary = (struct temporary){.fd = -EEXIST, .owner = getpid(), .next = all};
    temporaries_remove_stale(directory);
    sigset_t mask = signals_hold();
    install_handlers();
    for (unsigned number = 0; temporary->fd == -EEXIST; number++) {
        free(temporary->path);
        temporary->path = numbered_path(directory, number);
        temporary->fd = create(temporary->path, mode);
    }
    int error = temporary->fd < 0 ? -temporary->fd : 0;
    if (!error)
        all = temporary;
    signals_release(&mask);
    if (!error)
        return temporary;
    free(temporary->path);
    free(temporary);
    errno = error;
    return NULL;
}

struct temporary *temporary_adopt(const char *path)
{
    struct temporary *temporary = allocate(sizeof *temporary);
    *temporary =
        (struct temporary){.path = format("%s", path), .fd = -1, .owner = getpid(), .next = all};
    sigset_t mask = signals_hold();
    install_handlers();
    all = temporary;
    signals_release(&mask);
    return temporary;
}

struct temporary *temporary_beside(const char *path, mode_t mode)
{
    char *copy OWNED = format("%s", path);
    return temporary_new(dirname(copy), mode);
}

int check_writes(int fd)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return copy < 0 || close(copy) != 0 ? -errno : 0;
}

int sync_descriptor(int fd)
{
    return fsync(fd) == 0 || errno == EINVAL || errno == EROFS ? 0 : -errno;
}

int sync_path(const char *path)
{
    int fd = file_open(path, O_RDONLY);
    /* One may be allowed to write what one cannot read. */
    int error = fd >= 0 ? sync_descriptor(fd) : fd == -EACCES || fd == -ENXIO ? 0 : fd;
    file_close(fd);
    return error;
}

int temporary_rename(struct temporary *temporary, const char *path)
{
    struct stat replaced;
    int error = lstat(path, &replaced) == 0 && replaced.st_size > 0 ? sync_descriptor(temporary->fd)
                                                                    : check_writes(temporary->fd);
    /* Once it is renamed, its name may be another process's. */
    sigset_t mask = signals_hold();
    if (!error && rename(temporary->path, path) != 0)
        error = -errno;
    temporary->kept = !error;
    signals_release(&mask);
    return error;
}

void temporary_free(struct temporary *temporary)
{
    if (!temporary)
        return;
    sigset_t mask = signals_hold();
    struct temporary **link = &all;
    while (*link != temporary)
        link = &(*link)->next;
    *link = temporary->next;
    if (!temporary->kept)
        remove_tree(AT_FDCWD, temporary->path);
    signals_release(&mask);
    close(temporary->fd);
    free(temporary->path);
    free(temporary);
}
