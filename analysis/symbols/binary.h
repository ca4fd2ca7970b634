/* One ELF file, with its separate debug file. Each of its tables is read when it is first needed.
 */
#ifndef CALLTAP_ANALYSIS_SYMBOLS_BINARY_H
#define CALLTAP_ANALYSIS_SYMBOLS_BINARY_H

#include "analysis/symbols/source.h"

struct binary;

/* For a `path` that is NULL or no ELF file, it is one that knows nothing. */
struct binary *binary_open(const Dwfl_Callbacks *callbacks, const char *path);
void binary_close(struct binary *binary);

/* NULL for one that knows nothing. */
const char *binary_path(const struct binary *binary);

const struct symbol_table *binary_symbols(struct binary *binary);
struct source *binary_source(struct binary *binary);

/*
 * Starts a thread that unpacks its debug information for binary_source, unless that many are at
 * work already.
 */
void binary_read_ahead(struct binary *binary, unsigned threads);

/* The symbol that holds `address`, or else the extent alone of a stripped function. */
bool binary_function(struct binary *binary, uint64_t address, struct symbol *function);

/* Where a byte of the file is loaded, or 0. */
uint64_t binary_address(struct binary *binary, uint64_t offset);

/* Whether `address` is in a stub that jumps to another library. */
bool binary_is_plt(struct binary *binary, uint64_t address);

/* Adds a C++ or Fortran symbol as its source has it, and any other as it is. */
void text_add_demangled(struct text *text, const char *symbol);

#endif
