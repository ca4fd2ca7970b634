/* Finding the file that a module was loaded from, and its debug files, and never another build's.
 */
#ifndef CALLTAP_ANALYSIS_SYMBOLS_SEARCH_H
#define CALLTAP_ANALYSIS_SYMBOLS_SEARCH_H

#include "analysis/symbols/modules.h"

#define SYSTEM_DEBUG_DIRECTORY "/usr/lib/debug"

/* ---- search.c ---- */

/* Its path, which the caller frees. Else NULL, with why not in `problem`. */
char *search_binary(struct symbols *symbols, const struct module *module, const char **problem);

/* Where a directory of debug files has the one with this build id. The caller frees it. */
char *build_id_path(struct span directory, struct bytes build_id);

/* ---- debug_files.c ---- */

/*
 * Finds the rest of `files`, whose `binary` was mapped from `mapped_path`. Debug information that
 * cannot be read leaves a note.
 */
void search_debug_files(struct symbols *symbols, struct binary_files *files,
                        const char *mapped_path);

#endif
