#include "report/database/row_writer.h"

#include "support/parallel.h"

#define ROWS_IN_BATCH 8192

struct row_batch {
    VECTOR(struct cell) cells;
    struct pool bytes;
};

struct row_writer {
    struct database *database;
    sqlite3_stmt *inserter;
    size_t width;
    unsigned jobs;
    struct row_batch filling, inserting;
    struct task task;
};

static void insert_batch(void *context)
{
    struct row_writer *writer = context;
    struct row_batch *batch = &writer->inserting;
    for (size_t first = 0; first < batch->cells.count; first += writer->width)
        database_insert(writer->database, writer->inserter, &batch->cells.items[first],
                        writer->width);
    batch->cells.count = 0;
    pool_free(&batch->bytes);
}

struct row_writer *row_writer_new(struct database *database, const char *table, size_t width,
                                  unsigned jobs)
{
    struct row_writer *writer = allocate(sizeof *writer);
    *writer = (struct row_writer){database, database_inserter(database, table), width, jobs,
                                  .task = {insert_batch, .context = writer}};
    return writer;
}

void row_writer_pause(struct row_writer *writer)
{
    task_wait(&writer->task);
}

static void hand_over(struct row_writer *writer, bool to_thread)
{
    row_writer_pause(writer);
    const struct row_batch empty = writer->inserting;
    writer->inserting = writer->filling;
    writer->filling = empty;
    if (to_thread)
        task_start(&writer->task);
    else
        insert_batch(writer);
}

void row_writer_add(struct row_writer *writer, const struct cell *cells)
{
    struct row_batch *batch = &writer->filling;
    VECTOR_RESERVE(batch->cells, writer->width);
    for (const struct cell *cell = cells; cell < cells + writer->width; cell++) {
        struct cell *copy = &batch->cells.items[batch->cells.count++];
        *copy = *cell;
        if (cell->type == CELL_BYTES)
            copy->text.data =
                memcpy(pool_take(&batch->bytes, cell->text.size), cell->text.data, cell->text.size);
    }
    if (batch->cells.count == ROWS_IN_BATCH * writer->width)
        hand_over(writer, writer->jobs > 1);
}

void row_writer_finish(struct row_writer *writer)
{
    hand_over(writer, false);
    sqlite3_finalize(writer->inserter);
    free(writer->filling.cells.items);
    free(writer->inserting.cells.items);
    free(writer);
}
