/* The process's own memory: whether it can be read, and changing a module's guarded tables. */
#ifndef CALLTAP_COMMON_PAGES_H
#define CALLTAP_COMMON_PAGES_H

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

/* No machine's pages are smaller. */
#define SMALLEST_PAGE ((uintptr_t)4096)

/* It costs a system call, and keeps errno. */
bool page_is_readable(uintptr_t address);

/* The protection of the module's page at `address`, or PROT_NONE where it has none. */
int module_protection(const struct dl_phdr_info *module, uintptr_t address);

/* Stores a word, also where the loader has made it read-only. False where that is forbidden. */
bool module_store(const struct dl_phdr_info *module, uintptr_t *word, uintptr_t value);

#endif
