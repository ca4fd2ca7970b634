/* The code that --library says is not the user's own. */
#ifndef CALLTAP_ANALYSIS_SYMBOLS_LIBRARIES_H
#define CALLTAP_ANALYSIS_SYMBOLS_LIBRARIES_H

#include "analysis/symbols/frames.h"

/* Whether a pattern matches the function, its module, or `file`, which may be NULL. */
bool is_named_library(const struct code_module *module, const struct code_function *function,
                      const char *file);

#endif
