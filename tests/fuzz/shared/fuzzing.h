/* What the fuzz targets share. */
#ifndef CALLTAP_TESTS_FUZZING_H
#define CALLTAP_TESTS_FUZZING_H

#include "formats/trace/decoder.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A property that holds whatever the input was. */
#define REQUIRE(condition) ((condition) ? (void)0 : abort())

/* ---- input.c ---- */

/*
 * An input is a run's files taken apart, as seeds.py writes it: each part is PART_MARK, a letter
 * for its kind, and its bytes. It has no sizes, compression or checksums for a mutation to break.
 */
#define PART_MARK "\xFE@@"

enum part_kind {
    PART_FILE = 'F',    /* the name of the file that the next parts belong to */
    PART_BYTES = 'B',   /* a 32-bit offset, and what the file has there */
    PART_JOURNAL = 'J', /* an entry of a journal: its 16-bit kind, and its fields */
    PART_HEADER = 'H',  /* the header of a chunk from its `kind` on; the next parts fill it */
    PART_TIMES = 'T',
    PART_RECORDS = 'R',
    PART_ENTRY = 'E', /* an entry in a chunk, spelt as one of a journal is */
};

struct part {
    enum part_kind kind;
    struct bytes bytes;
};

/* Takes the next part off `input`. False at its end. */
bool part_next(struct bytes *input, struct part *part);

/* Adds the entry that a part stands for, with its header. */
void text_add_entry(struct text *text, struct bytes part);

/* The same bytes in an allocation of just their size, so that ASan sees a read past them. */
uint8_t *exact_copy(struct bytes bytes);

/* Makes the input's files, and no others, the contents of a directory in memory. Returns that. */
const char *write_run(struct bytes input);

/* A descriptor of a file in memory, which has the input's PART_BYTES until the next call. */
int write_memory_file(struct bytes input);

/* Writes a file of the current directory. */
void write_file(const char *name, const void *data, size_t size);

/* ---- reading.c ---- */

/* Each looks at all that a reader could, and requires what run.h and decoder.h promise. */
void check_process(const struct process *process);
void check_records(struct decoder *decoder, bool call_values);
void decode_process(const struct process *process);

#endif
