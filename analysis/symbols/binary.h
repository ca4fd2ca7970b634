/* One ELF file, with its debug files. Each of its tables is read when it is first needed. */
#ifndef CALLTAP_ANALYSIS_SYMBOLS_BINARY_H
#define CALLTAP_ANALYSIS_SYMBOLS_BINARY_H

#include "analysis/symbols/source.h"
#include "formats/trace/entry.h"

struct binary;

/* Paths, any of which may be NULL. */
struct binary_files {
    char *binary;
    char *debug;
    char *shared, *shared_link; /* what dwz took out of its DWARF; and the name that it left */
};

/* Takes the paths over. Without a `binary` that is an ELF file, it is one that knows nothing. */
struct binary *binary_open(struct binary_files files);
void binary_close(struct binary *binary);

/* NULL for one that knows nothing. */
const char *binary_path(const struct binary *binary);

/* Empty where it has none. */
struct bytes binary_build_id(const struct binary *binary);

bool binary_is_go(const struct binary *binary);

const struct symbol_table *binary_symbols(struct binary *binary);
struct source *binary_source(struct binary *binary);

/*
 * Starts a thread that unpacks its debug information for binary_source, unless that many are at
 * work already.
 */
void binary_read_ahead(struct binary *binary, unsigned threads);

/* The symbol that holds `address`, or else the extent alone of a stripped function. */
bool binary_function(struct binary *binary, uint64_t address, struct symbol *function);

/* Whether several of its instructions call the function that starts there. */
bool binary_has_callers(struct binary *binary, uint64_t start);

/* Where a byte of the file is loaded, or 0. */
uint64_t binary_address(struct binary *binary, uint64_t offset);

/* Whether `address` is in a stub that jumps to another library. */
bool binary_is_plt(struct binary *binary, uint64_t address);

#endif
