/* The rules small_io and leak. */
#include "report/os/os.h"
#include "report/summary/summary.h"

#define MOST_OF_A_RULE 3

#define MANY_CALLS 1000
#define SMALL_CALL_BYTES 512
#define COSTLY_IO_PERCENT 5

/*
 * Programs leave some memory to the end on purpose. A finding is a large amount, or a site that
 * keeps allocating and hardly ever frees. The rest is in the table alone.
 */
#define LARGE_LEAK (16 << 20)
#define GROWING_LEAK (1 << 16)
#define GROWING_LEAK_BLOCKS 16
#define GROWING_LEAK_PERCENT 90

/* Pipes, sockets and terminals take their time from whoever is at the other end. */
static void add_small_io(struct report *report)
{
    EACH_ROW (row, &report->database,
              "SELECT process, path, sum(total_ns), sum(reads + writes) AS calls,"
              " total(read_bytes + write_bytes), heaviest(site, total_ns)"
              " FROM io_parts JOIN sites USING (process, site_id) JOIN process_time USING (process)"
              " WHERE reads + writes > 0 AND path LIKE '/%%' AND path NOT LIKE '/dev/%%'"
              " GROUP BY 1, 2 HAVING calls >= %d AND total(read_bytes + write_bytes) < calls * %d"
              " AND total(total_ns) * 100 >= wall_ns * %d ORDER BY 3 DESC LIMIT %d",
              MANY_CALLS, SMALL_CALL_BYTES, COSTLY_IO_PERCENT, MOST_OF_A_RULE) {
        const char *site = row_text(row, 5);
        char *message OWNED = format(
            "%s calls%s%s moved %s each; read or write more at a time, or flush less often",
            brief_count(row_integer(row, 3)).text, site ? ", foremost at " : "", site ? site : "",
            brief_bytes(sqlite3_column_double(row, 4) / sqlite3_column_double(row, 3)).text);
        finding_add(report,
                    &(struct finding){row_integer(row, 0), "small_io", row_text(row, 1),
                                      row_integer(row, 2), message, site, .evidence = "io"});
    }
}

/* A process that was killed, runs on or called exec has not had its chance to free them. */
static void add_leaks(struct report *report)
{
    EACH_ROW (row, &report->database,
              "SELECT process, site, leaked_bytes, leaked_blocks, allocations"
              " FROM memory JOIN processes USING (process) WHERE status LIKE 'exit%%'"
              " AND (leaked_bytes >= %d OR leaked_bytes >= %d AND leaked_blocks >= %d"
              " AND leaked_blocks * 100 >= allocations * %d)"
              " ORDER BY 3 DESC LIMIT %d",
              LARGE_LEAK, GROWING_LEAK, GROWING_LEAK_BLOCKS, GROWING_LEAK_PERCENT, MOST_OF_A_RULE) {
        const char *site = row_text(row, 1);
        char *subject OWNED = format("%s from %s", brief_bytes(sqlite3_column_double(row, 2)).text,
                                     site ? site : "?");
        char *message OWNED = format(
            "%s of its %s blocks were never freed; free them, unless they are needed to the end",
            brief_count(row_integer(row, 3)).text, brief_count(row_integer(row, 4)).text);
        finding_add(report, &(struct finding){row_integer(row, 0), "leak", subject, UNKNOWN,
                                              message, site, .evidence = "memory"});
    }
}

void add_os_findings(void *report)
{
    add_small_io(report);
    add_leaks(report);
}
