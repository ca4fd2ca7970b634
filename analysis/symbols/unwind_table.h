/* How to unwind each function of a binary, and so also where they are once it is stripped. */
#ifndef CALLTAP_ANALYSIS_SYMBOLS_UNWIND_TABLE_H
#define CALLTAP_ANALYSIS_SYMBOLS_UNWIND_TABLE_H

#include "analysis/symbols/elf_file.h"

/* As libunwind searches them: both count from the table's `address`. */
struct unwind_entry {
    int32_t function, description;
};

/* Zeroed, it is empty. */
struct unwind_table {
    uint64_t address; /* of the section, in the file's own addresses */
    uint8_t *contents;
    size_t size;
    VECTOR(struct unwind_entry) entries; /* by function */
};

/* A file that libelf has mapped needs no descriptor. */
void unwind_table_read(struct unwind_table *table, const struct elf_file *file);
void unwind_table_free(struct unwind_table *table);

/* The size and the start of the function that holds `address`. 0 where none is described. */
uint64_t unwind_table_function(const struct unwind_table *table, uint64_t address, uint64_t *start);

#endif
