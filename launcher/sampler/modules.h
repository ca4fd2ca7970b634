/* The files that sampled processes have mapped. Each is opened once, when a sample needs it. */
#ifndef CALLTAP_SAMPLER_MODULES_H
#define CALLTAP_SAMPLER_MODULES_H

#include "analysis/symbols/elf_file.h"
#include "analysis/symbols/unwind_table.h"
#include "launcher/sampler/keeper.h"
#include "launcher/sampler/procfs.h"
#include "support/dictionary.h"

#define MAX_BUILD_ID 20

struct mapped_file {
    char *path;
    uint8_t build_id[MAX_BUILD_ID];
    size_t build_id_size;
    uint64_t inode, modified_ns; /* identify it where the kernel gave no build id; or 0 */

    uint32_t id;            /* in the .samples file; 0 until it has been read */
    uint32_t unreadable_id; /* the same, for the samples from before that */
    elf_segments segments;
    struct unwind_table table;

    bool is_runtime; /* of `language`; see managed.h */
    enum language language;
    struct dictionary runtime_symbols; /* their addresses in the file */
};

struct mapping {
    uint64_t start, end, offset;
    struct mapped_file *file; /* NULL for generated code */
    bool searched;            /* its file has been looked for, as its process sees the files */
};

struct modules {
    struct writer *writer;
    bool for_unwinding;
    struct dictionary files; /* by build id, inode and path */
    struct keeper keeper;
};

/* What the kernel tells of a mapping's file: a build id or else an inode. */
struct file_description {
    const char *path;
    struct bytes build_id;
    uint64_t inode;
    uint64_t mapped_ns; /* on the wall clock */
};

/* NULL for memory that is no file's. */
struct mapped_file *modules_file(struct modules *modules, const struct file_description *described);

/*
 * Looks for the mapping's file. `family` is its process and then that one's ancestors, which may
 * still have the root of a container when it has ended itself.
 */
void modules_search(struct modules *modules, struct mapping *mapping, const id_list *family);

/* Whether the mapping, once searched for, has turned out to be code that no file holds. */
bool mapping_is_generated(const struct mapping *mapping);

/* Where an address of the process is in the mapping's file. */
struct raw_frame modules_locate(struct modules *modules, const struct mapping *mapping,
                                uint64_t address);

/* Copies into the run the files that their paths no longer lead to, and frees all. */
void modules_finish(struct modules *modules);

#endif
