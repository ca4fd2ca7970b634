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

/*
 * Items of one size that are added to a spool, and then taken in order. Several tapes can share a
 * spool if they are written one after another. Set `spool` alone.
 */
struct tape {
    struct spool *spool;
    struct text block;
    size_t taken;             /* of the block's bytes */
    size_t next, block_count; /* that are unread */
};

void tape_add(struct tape *tape, struct span item);
void tape_rewind(struct tape *tape); /* after the last is added */

/* Valid until the next call. NULL after the last, when the tape has been freed. */
const void *tape_take(struct tape *tape, size_t size);

#endif
