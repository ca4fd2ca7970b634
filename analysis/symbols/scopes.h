/* The scoped names of functions that the debug information gives no linkage name. */
#ifndef CALLTAP_ANALYSIS_SYMBOLS_SCOPES_H
#define CALLTAP_ANALYSIS_SYMBOLS_SCOPES_H

#include "support/memory.h"

#include <elfutils/libdw.h>

typedef VECTOR(Dwarf_Die) die_list;

/* Zeroed, it is ready. Both are by the address of a DIE. */
struct scopes {
    struct map names, children;
};

/* Its mangled name, or NULL. */
const char *die_linkage_name(Dwarf_Die *function);

/* Such as `module::host::inner`, or NULL for one with no name. It lasts as long as `scopes`. */
const char *scoped_name(struct scopes *scopes, Dwarf_Die *function);

void scopes_free(struct scopes *scopes);

#endif
