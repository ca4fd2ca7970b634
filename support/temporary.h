/*
 * Files and directories that hold output until it is whole. They are removed when a signal ends
 * calltap. One that a SIGKILL left is removed when the next is made in that directory.
 */
#ifndef CALLTAP_SUPPORT_TEMPORARY_H
#define CALLTAP_SUPPORT_TEMPORARY_H

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

struct temporary {
    char *path;
    int fd; /* holds the lock that shows it to be in use */

    bool kept;
    pid_t owner;
    struct temporary *next;
};

/*
 * Makes one in `directory`: a directory if `mode` has S_IFDIR, and else a file that is open for
 * reading and writing. NULL, with errno set, on failure. Only one thread may call these.
 */
struct temporary *temporary_new(const char *directory, mode_t mode);

/* The same, in the directory that `path` is in. */
struct temporary *temporary_beside(const char *path, mode_t mode);

/* Takes over a file or link that this process has made. It has no `fd`. */
struct temporary *temporary_adopt(const char *path);

/*
 * Renames a file to `path`, unless the file system reports that a write to it failed. If that
 * replaces a file, the new one is on disk first. 0 or a negative errno.
 */
int temporary_rename(struct temporary *temporary, const char *path);

/* Removes it, with all that is in it, unless it was renamed or is `kept`. Takes NULL. */
void temporary_free(struct temporary *temporary);

/* Removes those in a directory that no process is using. */
void temporaries_remove_stale(const char *directory);

/* For steps that must not be left half done. Returns the mask that signals_release restores. */
sigset_t signals_hold(void);
void signals_release(const sigset_t *mask);

/* NFS reports a failed write only at a close. This asks, and leaves `fd` open. 0 or a negative
 * errno. */
int check_writes(int fd);

/* Puts a file, or a directory's entries, on disk, if it is of a kind that has one. The same. */
int sync_descriptor(int fd);
int sync_path(const char *path);

#endif
