/* The summary's and the page's part on the longest MPI job: its efficiency, and a row for each rank
 * or block. */
#include "report/summary/summary.h"
#include "report/mpi/parts.h"

#include <stdio.h>

#define MAX_BLOCKS 8

struct matrix {
    long long job, block_size, last_rank;
    int blocks;
    double bytes[MAX_BLOCKS][MAX_BLOCKS];
    bool used[MAX_BLOCKS][MAX_BLOCKS];
    int64_t messages;
    double total_bytes;
};

static struct brief block_name(const struct matrix *matrix, int block)
{
    struct brief name;
    long long first = block * matrix->block_size, last = first + matrix->block_size - 1;
    last = last < matrix->last_rank ? last : matrix->last_rank;
    snprintf(name.text, sizeof name.text, first == last ? "%d" : "%d-%d", (int)first, (int)last);
    return name;
}

static void fill_matrix(const struct summary *summary, struct matrix *matrix)
{
    struct database *database = summary->database;
    int most = summary->rows < SUMMARY_ROWS ? MAX_BLOCKS / 2 : MAX_BLOCKS;
    matrix->block_size = matrix->last_rank / most + 1;
    matrix->blocks = (int)(matrix->last_rank / matrix->block_size) + 1;
    EACH_ROW (row, database,
              "SELECT sender / %lld, receiver / %lld, total(bytes), sum(count) FROM messages"
              " WHERE job = %lld GROUP BY 1, 2",
              matrix->block_size, matrix->block_size, matrix->job) {
        uint64_t from = (uint64_t)row_integer(row, 0), to = (uint64_t)row_integer(row, 1);
        matrix->messages += row_integer(row, 3);
        matrix->total_bytes += sqlite3_column_double(row, 2);
        if (from < MAX_BLOCKS && to < MAX_BLOCKS) {
            matrix->bytes[from][to] = sqlite3_column_double(row, 2);
            matrix->used[from][to] = true;
        }
    }
}

static void add_heading(struct summary *summary, const struct matrix *matrix, sqlite3_stmt *job)
{
    summary_add(summary, "\nRANKS");
    if (row_integer(job, 5) > 1)
        summary_add(summary, " of job %lld", matrix->job);
    if (row_integer(job, 3) != UNKNOWN)
        summary_add(summary, "  load balance %.0f%%  communication efficiency %.0f%%",
                    percent(sqlite3_column_double(job, 2), sqlite3_column_double(job, 3)),
                    percent(sqlite3_column_double(job, 3), sqlite3_column_double(job, 4)));
    summary_add(summary, "  ");
    text_add_count(summary->text, matrix->messages, "message", "messages");
    if (matrix->messages > 0)
        summary_add(summary, ", %s", brief_bytes(matrix->total_bytes).text);
    summary_add(summary, "\n  %-9s %8s", "rank", "in MPI");
    for (int to = 0; matrix->messages > 0 && to < matrix->blocks; to++) {
        char *name OWNED = format("%s%s", to ? "" : "to ", block_name(matrix, to).text);
        summary_add(summary, " %9s", name);
    }
    summary_add(summary, "\n");
}

static void add_rows(struct summary *summary, const struct matrix *matrix)
{
    EACH_ROW (row, summary->database,
              "SELECT rank / %lld, min(share), max(share) FROM (SELECT rank, CAST(round(100.0 *"
              " mpi_ns / max(wall_ns, 1)) AS INTEGER) AS share FROM ranks WHERE job = %lld)"
              " WHERE rank BETWEEN 0 AND %lld GROUP BY 1",
              matrix->block_size, matrix->job, matrix->last_rank) {
        int from = (int)row_integer(row, 0), least = (int)row_integer(row, 1);
        int most = (int)row_integer(row, 2);
        char *share OWNED = format(least == most ? "%d%%" : "%d-%d%%", least, most);
        summary_add(summary, "  %-9s %8s", block_name(matrix, from).text, share);
        for (int to = 0; matrix->messages > 0 && to < matrix->blocks; to++)
            summary_add(summary, " %9s",
                        matrix->used[from][to] ? brief_bytes(matrix->bytes[from][to]).text : ".");
        summary_add(summary, "\n");
    }
}

static void summary_messages(struct summary *summary)
{
    EACH_ROW (job, summary->database,
              "SELECT job, max(max(rank), coalesce((SELECT max(receiver) FROM messages m"
              "  WHERE m.job = ranks.job), 0)), avg(iif(role = 'master', NULL, compute_ns)),"
              " max(compute_ns), max(wall_ns),"
              " count(*) OVER () FROM ranks GROUP BY 1 ORDER BY total(wall_ns) DESC, 1 LIMIT 1") {
        struct matrix matrix = {.job = row_integer(job, 0), .last_rank = row_integer(job, 1)};
        if (matrix.last_rank < 0)
            continue;
        fill_matrix(summary, &matrix);
        add_heading(summary, &matrix, job);
        add_rows(summary, &matrix);
        summary_suggest(summary, matrix.messages > 0 ? "messages" : "ranks");
    }
}

const struct summary_part mpi_summary[] = {{110, summary_messages}, {0}};

#define MATRIX_SIDE "128" /* more ranks than this share a row and a column */

/* What the matrix lacks. */
#define TRAFFIC_OF(table, bytes) \
    "SELECT job, function, sum(count) AS count, sum(" bytes ") AS bytes, sum(total_ns) AS" \
    " total_ns FROM " table " JOIN (SELECT process, job FROM processes) USING (process)" \
    " GROUP BY 1, 2 ORDER BY 4 DESC, 5 DESC"

const struct picture mpi_pictures[] = {
    {"matrix", "messages",
     "SELECT job, step, ranks, sender / step AS sender, receiver / step AS receiver,"
     " sum(count) AS count, iif(count(bytes) = count(*), sum(bytes), NULL) AS bytes,"
     " sum(total_ns) AS total_ns FROM messages JOIN (SELECT job, max(rank) + 1 AS ranks,"
     " max(rank) / " MATRIX_SIDE " + 1 AS step FROM (SELECT job, rank FROM processes UNION ALL"
     " SELECT job, receiver FROM messages) GROUP BY 1) USING (job)"
     " WHERE sender IS NOT NULL AND receiver IS NOT NULL GROUP BY 1, 4, 5"},
    {"balance", "ranks",
     "SELECT process, host, job, rank, wall_ns, compute_ns, mpi_ns, wait_ns FROM ranks"
     " ORDER BY job, rank"},
    {"waits", "waits",
     "SELECT * FROM (SELECT job, kind, function, site, caused_by, count(DISTINCT process) AS ranks,"
     " heaviest(process, wait_ns) AS process, sum(count) AS count, sum(wait_ns) AS wait_ns,"
     " row_number() OVER (PARTITION BY job ORDER BY sum(wait_ns) DESC) AS position FROM waits"
     " JOIN (SELECT process, job FROM processes) USING (process) GROUP BY 1, 2, 3, 4, 5)"
     " WHERE position <= 100 ORDER BY job, position"},
    {"collective traffic", "collectives", TRAFFIC_OF("collectives", "bytes_sent")},
    {"one-sided traffic", "one_sided", TRAFFIC_OF("one_sided", "bytes_sent + bytes_received")},
    {0},
};
