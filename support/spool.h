/* Blocks of bytes, written once and read in any order. All but the first few go to a temporary
 * file. */
#ifndef CALLTAP_SUPPORT_SPOOL_H
#define CALLTAP_SUPPORT_SPOOL_H

#include "support/text.h"

/* Zeroed, it is empty. After an error, reading gives empty blocks. */
struct spool {
    VECTOR(uint64_t) ends; /* of the blocks */
    struct text memory;    /* the first blocks */
    struct text block;     /* the last that was read from the file */
    bool has_file;
    int fd, error; /* 0 or a negative errno */
};

void spool_add(struct spool *spool, struct span block);

/* Valid until the next call. */
struct span spool_block(struct spool *spool, size_t index);

void spool_free(struct spool *spool);

#endif
