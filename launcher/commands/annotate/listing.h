/* One function's code, written beside its samples. */
#ifndef CALLTAP_LAUNCHER_COMMANDS_ANNOTATE_LISTING_H
#define CALLTAP_LAUNCHER_COMMANDS_ANNOTATE_LISTING_H

#include "analysis/symbols/frames.h"
#include "support/dictionary.h"

struct spot {
    struct frame *frame;
    int64_t samples;
};

struct hot_function {
    const struct code_function *function;
    int64_t samples;
    VECTOR(struct spot) spots;
};

struct listing {
    struct text *text;
    const char *source_paths; /* comma-separated directories, or NULL */
    struct dictionary files;  /* by path */
};

/* ---- source.c ---- */

/* The margin of a row: its samples and their share of the function's, or blanks for none. */
void listing_add_margin(struct listing *listing, const struct hot_function *hot, int64_t samples);

/* A numbered line of the frame's source file, and the row's end. */
void listing_add_line(struct listing *listing, const struct frame *frame, int line);

void list_source(struct listing *listing, struct hot_function *hot);

void listing_free(struct listing *listing);

/* ---- assembly.c ---- */

/* 0, or -1 after a message. */
int list_assembly(struct listing *listing, struct hot_function *hot);

#endif
