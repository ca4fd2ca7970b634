/*
 * Files of a run, as both the launcher and the traced process handle them. These are raw system
 * calls: no cancellation points, no allocation, and no other preloaded library sees them.
 * Those that return int give a descriptor or 0, or else a negative errno.
 */
#ifndef CALLTAP_COMMON_FILES_H
#define CALLTAP_COMMON_FILES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

#define HOST_NAME_SIZE 65

int file_open(const char *path, int flags);
void file_close(int fd);
int file_status(int fd, struct stat *status);
ssize_t file_read_at(int fd, void *buffer, size_t size, uint64_t offset);
bool file_accessible(const char *path, int mode);

/*
 * The errno of the last open or read, since this was last asked, that failed for a reason that may
 * pass, such as a failing disk or server; or else 0. Readers skip what they cannot read as damaged.
 */
int file_take_passing_error(void);

/* Opens a regular file, for its owner only. Refuses a link or anything else planted there. */
int file_open_private(const char *path, int flags);

/* Whether any process holds a lock on it. A network file system may have no locks to tell by. */
enum lock_state { FILE_UNLOCKED, FILE_LOCKED, FILE_LOCK_UNKNOWN };
enum lock_state file_lock_state(const char *path);

/* Opens a regular file for reading. If `state` comes back FILE_UNLOCKED, the lock is the caller's.
 */
int file_open_locked(const char *path, enum lock_state *state);

/* The first line of a small file, or "". */
void file_read_line(const char *path, char *line, size_t size);

/* Writes all of it to an O_APPEND file of `file_size` bytes, and never raises SIGXFSZ. */
int file_append(int fd, uint64_t file_size, const void *data, size_t size);

/* Allocates disk space, so that a store into a mapping of it cannot raise SIGBUS. */
int file_reserve(int fd, uint64_t offset, uint64_t size);

/* mmap of a shared file, or of private memory for fd -1. NULL on failure. */
void *file_map(int fd, uint64_t offset, size_t size);
void file_unmap(void *memory, size_t size);

/* mkdir -p, for the owner only. -ELOOP where the path has a link that another user planted. */
int directory_make_private(char *path);

/* `path`, from the root. False when it does not fit. */
bool path_absolute(const char *path, char *absolute, size_t size);

/* This host's name, as it stands in file names. */
void host_name(char name[HOST_NAME_SIZE]);

/* The number of one of this process's namespaces, such as "/proc/self/ns/pid", or 0. */
uint64_t namespace_id(const char *path);

#endif
