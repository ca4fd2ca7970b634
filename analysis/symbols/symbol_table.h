/* Named ranges of addresses, sorted: of a binary, of the kernel, or of generated code. */
#ifndef CALLTAP_ANALYSIS_SYMBOLS_SYMBOL_TABLE_H
#define CALLTAP_ANALYSIS_SYMBOLS_SYMBOL_TABLE_H

#include "support/text.h"

/* Its address tells how far a boot has moved the kernel. */
#define KERNEL_START_SYMBOL "_text"

struct symbol {
    uint64_t start, size;
    const char *name;
    uint64_t rank; /* of those that hold an address, the highest names it */
    size_t wider;  /* 1 + the index of the nearest one before it that ends after it, or 0 */
};

/* Zeroed, it is empty. */
struct symbol_table {
    VECTOR(struct symbol) symbols;
    struct text names;
};

/* Comes after symbols were added, and before any is looked for. */
void symbol_table_sort(struct symbol_table *table);

/* Each reads a file into an empty table. 0 or a negative errno. Other lines are passed over. */
int symbol_table_read_kallsyms(struct symbol_table *table, const char *path); /* START TYPE NAME */
int symbol_table_read_map(struct symbol_table *table, const char *path);      /* START SIZE NAME */

/* The index of the first symbol that starts after `address`. */
size_t symbol_table_after(const struct symbol_table *table, uint64_t address);

/* NULL when there is none. */
const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address);
const struct symbol *symbol_table_named(const struct symbol_table *table, const char *name);

/* Of aliases, the one that programs call: `malloc` before `__libc_malloc`. */
uint64_t symbol_rank(const char *name, uint64_t size, bool global);

void symbol_table_free(struct symbol_table *table);

#endif
