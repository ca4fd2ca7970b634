/* A file that appears whole or not at all. Devices and pipes are written as they are. */
#ifndef CALLTAP_OUTPUT_FILE_H
#define CALLTAP_OUTPUT_FILE_H

#include "support/temporary.h"
#include "support/text.h"

struct output {
    const char *path;            /* or NULL for stdout */
    char *target;                /* the file that it will replace, which `path` may link to */
    struct temporary *temporary; /* where it is written until it is whole, or NULL */
    int fd;
    int error; /* the first in writing, as a negative errno, or ALREADY_SAID */
    struct text
        buffer; /* optional: what is added here is written by output_drain and output_close */
};

/* For a path that the user gave. NULL and "-" are stdout. 0, or -1 after a message. */
int output_open(struct output *output, const char *path);

/* For a file that calltap names. Whatever is at `path` will be replaced, and never written through.
 */
int output_create(struct output *output, const char *path, mode_t mode);

/* Writes the buffer once it is large. False when writing has failed. */
bool output_drain(struct output *output);

/* Writes the buffer now. */
void output_flush(struct output *output);

/*
 * Gives the file its name if it is `complete` and was written; else an earlier one stays.
 * 0, or -1 after a message on what could not be written.
 */
int output_close(struct output *output, bool complete);

#endif
