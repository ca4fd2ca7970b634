/*
 * Addresses of code and what they are, alike for traced calls and for samples. All of it is made
 * once, and lasts as long as the `struct symbols`, so pointers can be compared. All text is valid
 * UTF-8, except for the paths of binaries.
 */
#ifndef CALLTAP_ANALYSIS_SYMBOLS_FRAMES_H
#define CALLTAP_ANALYSIS_SYMBOLS_FRAMES_H

#include "analysis/symbols/symbols.h"
#include "formats/trace/samples.h"

/* The outermost frame of a stack that could not be unwound to its end. */
#define TRUNCATED_FUNCTION "[truncated]"

/* Functions of one name in modules of one name are the same. */
struct code_function {
    uint32_t id;               /* from 1 */
    const char *name, *module; /* `module` is a base name, or NULL */
    struct frame *frame;       /* see function_frame */
};

/* A line of a function. */
struct source_location {
    struct code_function *function;
    const char *file; /* NULL, and `line` 0, where they are not known */
    int line;
    bool in_system_header; /* or in another source that comes with the compiler */
    bool is_in_library;    /* by --library */
};

typedef VECTOR(struct source_location) source_locations;

/* The same address of the same binary is the same frame, in any process. */
struct frame {
    uint32_t id;                /* from 1 */
    struct code_module *module; /* see modules.h; NULL only in a function_frame */
    const char *path;           /* of the binary that has the code, or NULL */
    uint64_t address;           /* in that file. In a caller, the byte before the return address */
    const char *symbol;         /* as the file spells it, or NULL */
    uint64_t start, size;       /* of the function; `size` is 0 when that is not known */
    struct code_function *function; /* by the symbol table: not those inlined into it */

    /* Debug information is slow to read, so the functions below fill these when first asked. */
    const char *file;
    int line;
    bool has_line, has_locations, knows_inlining;
    enum { NOT_JUDGED, LIBRARY_CODE, OTHER_CODE } origin;
    source_locations locations;
    char *label;
};

/* The frame of a traced call or of one of its callers. NULL for a site with no address. */
struct frame *frame_of_site(struct symbols *symbols, const struct site *site);

struct frame *frame_of_sample(struct symbols *symbols, const struct sampled_frame *sampled);

/* The frame of another address of the same binary. */
struct frame *frame_beside(const struct frame *frame, uint64_t address);

/* A frame that stands for the whole function, and has no address. */
struct frame *function_frame(struct symbols *symbols, struct code_function *function);

/* The function_frame for what is missing: the rest of a stack, or else code in no known module. */
struct frame *marker_frame(struct symbols *symbols, bool truncated);

/* A function_frame that stands for something which is in no module. */
struct frame *named_frame(struct symbols *symbols, const char *name);

/* Fills `file` and `line`, with those of the innermost location. */
void frame_find_line(struct frame *frame);

/* Innermost first: the inlined functions, then the one that holds them. None without debug data. */
const source_locations *frame_locations(struct frame *frame);

/* The innermost function inlined there with --inline, and else the frame's own. */
struct code_function *frame_shown_function(struct frame *frame);

/* Whether all of it is in system headers, in C++'s or Rust's library, or named by --library. */
bool frame_is_library(struct frame *frame);

/*
 * A caller's name: "function (file:line)" for its innermost location outside system headers, else
 * "symbol+offset (module)". A function_frame has the function's name.
 */
const char *frame_label(struct frame *frame);

/* Asks debuginfod for the frame's `file`, which must be known. A path to be freed, or NULL. */
char *frame_fetch_source(const struct frame *frame);

/* Whether it is in a binary that is the user's own, and not an installed one. */
bool frame_is_in_users_binary(const struct frame *frame);

/* Lets other threads, `threads` at most, unpack the debug information that the frame will need. */
void frame_read_ahead(const struct frame *frame, unsigned threads);

#endif
