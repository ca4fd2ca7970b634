/* Where names come from: a binary, the kernel's symbols, or a map of generated code. */
#ifndef CALLTAP_ANALYSIS_SYMBOLS_MODULES_H
#define CALLTAP_ANALYSIS_SYMBOLS_MODULES_H

#include "analysis/symbols/binary.h"
#include "analysis/symbols/debuginfod.h"
#include "analysis/symbols/symbols.h"
#include "formats/trace/samples.h"
#include "support/dictionary.h"

enum module_owner {
    OWNER_USER,
    OWNER_PACKAGE, /* an installed program or library */
    OWNER_RUNTIME, /* of C, C++, Fortran or OpenMP, the vdso, and the sites of generated code */
    OWNER_KERNEL,
    OWNER_CALLTAP,
};

/* All processes that mapped one build from one path share it, and so do calls and samples. */
struct code_module {
    struct symbols *symbols;
    const char *path;      /* as it was mapped; NULL for the sites of generated code */
    const char *name;      /* its base name, as valid text */
    struct binary *binary; /* or NULL */
    uint64_t binary_shift; /* from the sampled addresses to the binary's, */
    struct symbol_table table;
    uint64_t table_shift; /* and to the table's */
    bool is_generated;
    bool is_managed; /* then its path is that of a source in `language` */
    enum language language;
    enum { NOT_SOUGHT, HAS_INTERPRETER, LACKS_INTERPRETER } interpreter; /* Python's */
    enum module_owner owner;
    bool told_of_split, told_of_long_symbol;

    struct map frames;           /* by address */
    struct map functions, files; /* by the pointers to the binary's own text */
};

/* Only this directory looks inside. */
struct symbols {
    struct run *run;
    struct symbol_options options;
    const char *kallsyms_path, *vmlinux_path;
    bool told_of_kernel;
    struct debuginfod *debuginfod; /* or NULL */

    VECTOR(struct code_module *) modules;
    struct map modules_by_record; /* by the pointer to the run's record of one */
    struct dictionary modules_by_file;
    struct dictionary texts, functions;
    VECTOR(struct frame *) frames;
    struct map stacks; /* by the ids of the caller and the frame */
    struct stack *stack_block;
    struct map judged_frames, own_code;  /* by id */
    struct dictionary matches;           /* a map for each pattern of stack_has_function */
    struct dictionary matched_libraries; /* the patterns of --library that have matched */
    struct map stacks_by_site;           /* of the sites with managed frames */
    struct pool pool;
};

/* As valid UTF-8. Equal texts get the same pointer. */
const char *symbols_intern(struct symbols *symbols, struct span bytes);

/* `record` is NULL for generated code. */
struct code_module *module_of_site(struct symbols *symbols, const struct module *record);
struct code_module *module_of_sample(struct symbols *symbols, const struct sampled_module *record);

/* `path` must last, and may be NULL. */
struct code_module *module_new(struct symbols *symbols, const char *path);
void module_free(struct code_module *module);

/* ---- frames.c ---- */

struct code_function *function_named(struct symbols *symbols, struct span name, const char *module);
struct frame *frame_new(struct symbols *symbols);

#endif
