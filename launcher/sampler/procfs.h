/* What /proc tells of other processes. One that has gone has no threads, and empty files. */
#ifndef CALLTAP_SAMPLER_PROCFS_H
#define CALLTAP_SAMPLER_PROCFS_H

#include "launcher/sampler/writer.h"

#include <sys/types.h>

typedef VECTOR(pid_t) id_list;

/* /proc/PID/NAME, which the caller frees. */
struct text procfs_read(pid_t pid, const char *name);

/* What follows "KEY:" in a status file, or "". */
const char *procfs_field(struct text *status, const char *key);

/* A number of /proc/PID/stat, by its position in proc(5); 0 when there is none. */
uint64_t procfs_stat_field(struct text *stat, int position);

/* The caller frees the items of these. */
id_list procfs_threads(pid_t pid);
id_list procfs_tree(pid_t root); /* the root first, then all its descendants */

/* Those that one thread has started. */
void procfs_add_children(id_list *into, pid_t pid, pid_t tid);

/* What /proc adds to the path of a file that has been deleted. */
#define DELETED_MARK " (deleted)"

/* A line of /proc/PID/maps. */
struct region {
    uint64_t start, end, offset, inode;
    bool is_readable, is_executable;
    const char *path;
};

typedef VECTOR(struct region) region_list;

/* By address. `pool` keeps them. */
region_list procfs_regions(pid_t pid, struct pool *pool);
region_list procfs_parse_regions(struct text *maps, struct pool *pool);

/* Defines the process in the file, with what /proc adds to the description. Returns its id. */
uint32_t procfs_define(struct writer *writer, struct process_description description);

/* Its pid in its own namespace, or 0. */
pid_t procfs_inner_pid(pid_t pid);

/* False for a process of another user, unless this one may trace it. */
bool procfs_may_inspect(pid_t pid);

#endif
