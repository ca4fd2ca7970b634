/* Ways to a mapped file that its path no longer leads to, which need no root. */
#ifndef CALLTAP_SAMPLER_RECOVERY_H
#define CALLTAP_SAMPLER_RECOVERY_H

#include "launcher/sampler/procfs.h"

/* Where the runtime has copied the library, if it has. The caller frees these paths. */
char *copy_by_build_id(const char *run, struct bytes build_id);

/* The last copy of an inode that was written by `mapped_ns`, and that time. NULL for none. */
char *copy_by_inode(const char *run, uint64_t inode, uint64_t mapped_ns, uint64_t *modified_ns);

/* A descriptor of the file, if the process still has it open, as a memfd's user may. Else -1. */
int open_through_descriptor(pid_t pid, const char *path);

/*
 * A descriptor of an ELF file made of what the process has loaded of the file at `address`, or -1.
 * It has the build id, the exported symbols and the unwind table, and no sections. Unless
 * `inode` is 0, the file must have that one.
 */
int rebuild_from_memory(pid_t pid, uint64_t address, uint64_t inode);

#endif
