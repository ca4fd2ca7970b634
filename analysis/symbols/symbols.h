/*
 * Addresses to functions, files and lines, through libdw. frames.h and stacks.h have the model
 * behind these names. A `struct symbols` serves one thread at a time.
 */
#ifndef CALLTAP_ANALYSIS_SYMBOLS_SYMBOLS_H
#define CALLTAP_ANALYSIS_SYMBOLS_SYMBOLS_H

#include "formats/trace/run.h"

struct symbol_options {
    const char *binary_paths, *symbol_paths; /* comma-separated directories, or NULL */
    const char *libraries;                   /* as --library gives them, or NULL */
    bool show_inlining, native_sites;
};

struct symbols;

/* Remarks on binaries that are missing or were rebuilt go to the run's notes. */
struct symbols *symbols_new(struct run *run, const struct symbol_options *options);
void symbols_free(struct symbols *symbols);

/* Names the kernel's samples from these files, either of which may be NULL. */
void symbols_use_kernel(struct symbols *symbols, const char *kallsyms_path,
                        const char *vmlinux_path);

/* "function (file:line)", else "symbol+offset (module)". NULL for a site with no address. */
const char *symbols_site(struct symbols *symbols, const struct site *site);

/* The base name of the module or the script that that name is in, or NULL. */
const char *symbols_site_module(struct symbols *symbols, const struct site *site);

/*
 * The same for a call that waited. Where its stack is known and it is in a thin wrapper that has
 * several callers, " from " and the caller follow.
 */
const char *symbols_wait_site(struct symbols *symbols, const struct site *site);

/* Whether a function of its stack, as far as that is known, matches one of the patterns. */
bool symbols_site_has_function(struct symbols *symbols, const struct site *site, const char *globs);

/* Adds a note for each pattern of --library that has matched nothing so far. */
void symbols_note_unmatched(struct symbols *symbols);

/* The name of the variable at an address of a module (see process_module_at), or NULL. */
const char *symbols_variable(struct symbols *symbols, const struct module *module,
                             uint64_t address);

#endif
