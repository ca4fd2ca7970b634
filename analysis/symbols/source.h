/* What a binary's debug information says of an address. */
#ifndef CALLTAP_ANALYSIS_SYMBOLS_SOURCE_H
#define CALLTAP_ANALYSIS_SYMBOLS_SOURCE_H

#include "analysis/symbols/scopes.h"
#include "analysis/symbols/symbol_table.h"

#include <elfutils/libdwfl.h>

/* Its text lasts as long as the binary is open. */
struct source_frame {
    const char *function;  /* mangled where the language does that; or NULL */
    const char *file;      /* or NULL */
    const char *directory; /* where it was compiled, which a relative `file` counts from */
    int line;              /* or 0 */
    bool is_described;     /* else `function` is the symbol, and the line may be of inlined code */
};

typedef VECTOR(struct source_frame) source_frames;

/* Zeroed but for `module`, it is ready. Its indexes are made as they are needed. */
struct source {
    Dwfl_Module *module;
    bool has_units;
    struct symbol_table units; /* by address; each symbol's rank is an index in `dies` */
    struct map functions;      /* a table like that for each unit */
    die_list dies;
    Dwarf_Addr bias;
    struct scopes scopes;
    const char *missing_split; /* the name of a .dwo file that source_find could not read */
};

/* Does now the slow part of the first source_find. */
void source_index(struct source *source);

/* Finds the file and the line alone, which takes much less time than source_find. */
bool source_line(struct source *source, uint64_t address, struct source_frame *frame);

/*
 * Adds to `frames` the function that holds `address`, and those inlined there, innermost first.
 * `symbol` is its name in the symbol table, or NULL.
 */
void source_find(struct source *source, uint64_t address, const char *symbol,
                 source_frames *frames);

void source_free(struct source *source);

#endif
