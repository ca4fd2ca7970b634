/* Inserting very many rows on another thread, while the caller works out the next ones. */
#ifndef CALLTAP_REPORT_DATABASE_ROW_WRITER_H
#define CALLTAP_REPORT_DATABASE_ROW_WRITER_H

#include "report/database/database.h"

/* Its rows have `width` cells. With one job, it uses no thread. */
struct row_writer *row_writer_new(struct database *database, const char *table, size_t width,
                                  unsigned jobs);

/* Bytes are copied, but texts must last until the writer is finished. */
void row_writer_add(struct row_writer *writer, const struct cell *cells);

/* The database may be used for anything else only between this and the next row. */
void row_writer_pause(struct row_writer *writer);

/* Inserts the last rows, and frees it. */
void row_writer_finish(struct row_writer *writer);

#endif
