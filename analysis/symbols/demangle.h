/* Symbols as the source spells them: C++, Rust and D through libiberty, and Fortran's modules. */
#ifndef CALLTAP_ANALYSIS_SYMBOLS_DEMANGLE_H
#define CALLTAP_ANALYSIS_SYMBOLS_DEMANGLE_H

#include "support/text.h"

/* libiberty leaves a longer C++ symbol mangled, as `nm -C` does. */
#define LONGEST_DEMANGLED_SYMBOL 1024

/* Whether it has a scope encoded in it. */
bool symbol_is_mangled(const char *symbol);

/* Whether it is a C++ symbol past that limit. */
bool symbol_is_too_long(const char *symbol);

/* Whether it has a number for a scope, as `inner.0` has for a nested function. */
bool symbol_is_numbered(const char *symbol);

/* Adds the symbol, demangled and as valid text, without its version. */
void text_add_demangled(struct text *text, const char *symbol);

/* The same, without what the compiler appends to a copy or a part, such as `.isra.0` or `.cold`. */
void text_add_source_name(struct text *text, const char *symbol);

#endif
