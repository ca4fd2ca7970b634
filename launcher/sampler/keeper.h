/* Keeping, in the run, the sampled binaries that their paths will not lead to afterwards. */
#ifndef CALLTAP_SAMPLER_KEEPER_H
#define CALLTAP_SAMPLER_KEEPER_H

#include "launcher/sampler/writer.h"

#include <sys/stat.h>

/* One that is at its path, but may yet be deleted or rebuilt. */
struct kept_file {
    uint32_t module;
    const char *path;
    struct stat status;
    int fd;           /* or -1 */
    bool is_snapshot; /* `fd` is a copy in memory, and not the file */
};

/* Zeroed, it is empty. */
struct keeper {
    VECTOR(struct kept_file) files;
    uint64_t snapshot_bytes;
};

/* Takes `fd` over, which is the module's file however it was reached. `path` must last. */
void keeper_add(struct keeper *keeper, struct writer *writer, uint32_t module, const char *path,
                int fd);

/* Copies those that have left their paths, and frees all. */
void keeper_finish(struct keeper *keeper, struct writer *writer);

#endif
