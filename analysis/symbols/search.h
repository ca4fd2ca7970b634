/* Finding the file that a module was loaded from, and never another. */
#ifndef CALLTAP_ANALYSIS_SYMBOLS_SEARCH_H
#define CALLTAP_ANALYSIS_SYMBOLS_SEARCH_H

#include "analysis/symbols/symbols.h"

/* Its path, which the caller frees. Else NULL, with why not in `problem`. */
char *binary_find(const struct module *module, const struct symbol_options *options,
                  const struct run *run, const char **problem);

#endif
