/* The files that sampled processes have mapped. Each is opened once, when a sample needs it. */
#ifndef CALLTAP_SAMPLER_MODULES_H
#define CALLTAP_SAMPLER_MODULES_H

#include "formats/symbols/unwind_table.h"
#include "launcher/sampler/writer.h"

#include <elf.h>
#include <sys/types.h>

#define MAX_BUILD_ID 20

struct mapped_file {
    char *path;
    uint8_t build_id[MAX_BUILD_ID];
    size_t build_id_size;
    uint64_t inode; /* identifies it where the kernel gave no build id */

    uint32_t id; /* in the .samples file; 0 until it has been looked for */
    int fd;      /* -1 where it could not be read */
    VECTOR(Elf64_Phdr) segments;
    struct unwind_table table;
};

struct mapping {
    uint64_t start, end, offset;
    struct mapped_file *file; /* NULL for generated code */
};

struct modules {
    struct writer *writer;
    bool for_unwinding;
    struct map files;
};

/* NULL for memory that is no file's. */
struct mapped_file *modules_file(struct modules *modules, const char *path, struct bytes build_id,
                                 uint64_t inode);

/* Where an address of the process is in the mapping's file. */
struct frame modules_locate(struct modules *modules, const struct mapping *mapping, pid_t pid,
                            uint64_t address);

/* Copies into the run the files that their paths no longer lead to, and frees all. */
void modules_finish(struct modules *modules);

#endif
