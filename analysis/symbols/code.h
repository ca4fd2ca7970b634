/* Naming sampled addresses: in binaries, in the kernel, and in generated code. */
#ifndef CALLTAP_ANALYSIS_SYMBOLS_CODE_H
#define CALLTAP_ANALYSIS_SYMBOLS_CODE_H

#include "analysis/symbols/symbols.h"
#include "formats/trace/samples.h"

/* All text here is valid UTF-8, except for `path`, and lasts as long as the `struct code`. */
struct code_function {
    uint32_t id; /* from 1 */
    const char *name, *module;
};

struct code_place {
    uint32_t id;          /* from 1 */
    const char *path;     /* of the file that has the code, or NULL */
    uint64_t address;     /* in that file */
    const char *symbol;   /* as the file spells it, or NULL */
    uint64_t start, size; /* of the function; `size` is 0 when that is not known */
    const char *file;     /* these two after code_find_line, where they are known */
    int line;

    /* Outermost first: the function, and with --inline those that were inlined into it there. */
    VECTOR(const struct code_function *) functions;

    struct binary *binary; /* that `path` names, or NULL */
    bool has_line;         /* it has been looked for */
};

/* The outermost frame of a stack that could not be unwound to its end. */
#define TRUNCATED_FUNCTION "[truncated]"

struct code;

struct code_options {
    bool show_inlining;
    const char *kallsyms_path, *vmlinux_path;
};

/* Remarks on what has no names go to the run's notes. */
struct code *code_new(struct run *run, struct symbols *symbols, const struct code_options *options);
void code_free(struct code *code);

/* The same address of the same binary is the same place, in any process. */
struct code_place *code_place(struct code *code, const struct sampled_frame *frame);

/* Reads debug information, which most callers' places can do without. */
void code_find_line(struct code *code, struct code_place *place);

#endif
