/* Finding the file that a module was loaded from, and never another. */
#ifndef CALLTAP_SYMBOLS_BINARY_H
#define CALLTAP_SYMBOLS_BINARY_H

#include "formats/symbols/symbols.h"

/* Its path, which the caller frees. Else NULL, with why not in `problem`. */
char *binary_find(const struct module *module, const struct symbol_options *options,
                  const struct run *run, const char **problem);

/* Adds a C++ or Fortran symbol as its source has it, and any other as it is. */
void text_add_demangled(struct text *text, const char *symbol);

#endif
