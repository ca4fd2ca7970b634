/* Messages and collectives. They are matched in the order of time, and then sorted by thread. */
#include "formats/export/visiting.h"

static const char schema[] =
    "CREATE TEMP TABLE track_endpoints (process, thread, is_send, kind, time_ns, id, peer, tag,"
    " communicator, bytes, bytes_received, function, start_ns)";

void endpoints_gather(struct answer *answer)
{
    database_run(&answer->database, "%s", schema);
}

struct endpoint endpoint_of_row(sqlite3_stmt *row)
{
    return (struct endpoint){
        .kind = (enum endpoint_kind)row_integer(row, 3),
        .time_ns = row_integer(row, 4),
        .id = row_integer(row, 5),
        .peer = row_integer(row, 6),
        .tag = row_integer(row, 7),
        .communicator = row_integer(row, 8),
        .bytes = row_integer(row, 9),
        .bytes_received = row_integer(row, 10),
        .function = row_text(row, 11),
        .start_ns = row_integer(row, 12),
    };
}

void messages_visit(struct answer *answer, const struct mpi_listener *listener)
{
    (void)answer, (void)listener;
}
