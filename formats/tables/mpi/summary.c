/* The summary's part on messages. */
#include "formats/tables/summary.h"

void summary_messages(struct summary *summary)
{
    int rows = 0;
    EACH_ROW (row, summary->database,
              "SELECT sender, coalesce(receiver, '?'), count, bytes, sum(count) OVER (), "
              "total(bytes) OVER ()"
              " FROM messages ORDER BY bytes DESC, count DESC LIMIT 3") {
        if (rows++ == 0)
            summary_add(summary, "\n%-32s %10s %10s\n", "MESSAGES",
                        brief_count(row_integer(row, 4)).text,
                        brief_bytes(sqlite3_column_double(row, 5)).text);
        char *pair OWNED =
            format("rank %s to %s", row_text(row, 0) ? row_text(row, 0) : "?", row_text(row, 1));
        summary_add(
            summary, "  %-30s %10s %10s\n", pair, brief_count(row_integer(row, 2)).text,
            row_integer(row, 3) == UNKNOWN ? "-" : brief_bytes(sqlite3_column_double(row, 3)).text);
        summary_suggest(summary, "messages");
    }
}
