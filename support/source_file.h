/* A source file, found where it was compiled or has moved to, and split into lines. */
#ifndef CALLTAP_SUPPORT_SOURCE_FILE_H
#define CALLTAP_SUPPORT_SOURCE_FILE_H

#include "support/text.h"

#include <sys/stat.h>

/* Zeroed, it has no lines. */
struct source_file {
    struct text contents;
    VECTOR(struct span) lines;
};

/* `directories` are separated by commas, or NULL. A path to be freed, or NULL. */
char *source_file_find(const char *file, const char *directories, struct stat *status);

/* 0, or a negative errno. */
int source_file_read(struct source_file *source, const char *path);

/* Frees one that was allocated, as a dictionary's values are. */
void source_file_free(void *memory);

#endif
