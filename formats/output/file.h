/* A file that appears whole or not at all. Devices and pipes are written as they are. */
#ifndef CALLTAP_OUTPUT_FILE_H
#define CALLTAP_OUTPUT_FILE_H

#include "support/text.h"

struct output {
    const char *path; /* or NULL for stdout */
    char *temporary;  /* where the file is written until it is whole, or NULL */
    int fd;
    int error;          /* the first in writing, as a negative errno */
    struct text buffer; /* for those who want one: what is added here is written by the next two */
};

/* NULL and "-" are stdout. 0, or -1 after a message. */
int output_open(struct output *output, const char *path);

/* Writes the buffer once it is large. False when writing has failed. */
bool output_drain(struct output *output);

/*
 * Puts the file in its place if it is `complete` and was written; else an earlier one stays.
 * 0, or -1 after a message on what could not be written.
 */
int output_close(struct output *output, bool complete);

#endif
