/* Topics find endpoints in the order of time, and a temporary table sorts them by thread. */
#include "report/tracks/visiting.h"

struct endpoint_sorter {
    struct database *database;
    sqlite3_stmt *inserter;
};

void endpoint_add(struct endpoint_sorter *sorter, const struct process *process, uint32_t thread,
                  const struct endpoint *endpoint)
{
    INSERT(sorter->database, sorter->inserter, integer_cell(process->number), integer_cell(thread),
           integer_cell(endpoint->kind == ENDPOINT_SEND), integer_cell(endpoint->kind),
           integer_cell(endpoint->time_ns), integer_cell(endpoint->id),
           integer_cell(endpoint->peer), integer_cell(endpoint->tag),
           integer_cell(endpoint->communicator), integer_cell(endpoint->bytes),
           integer_cell(endpoint->bytes_received), text_cell(endpoint->function),
           integer_cell(endpoint->start_ns));
}

void endpoints_gather(struct report *report)
{
    struct database *database = &report->database;
    database_run(database, "SAVEPOINT endpoints;"
                           "CREATE TEMP TABLE track_endpoints (process, thread, is_send,"
                           " kind, time_ns, id, peer, tag, communicator, bytes, bytes_received,"
                           " function, start_ns)");
    struct endpoint_sorter sorter = {database, database_inserter(database, "track_endpoints")};
    EACH_TOPIC (topic)
        if (topic->tracks && topic->tracks->endpoints)
            topic->tracks->endpoints(report, &sorter);
    sqlite3_finalize(sorter.inserter);
    database_run(database, "CREATE INDEX temp.endpoints_in_order ON track_endpoints"
                           " (process, thread, time_ns, is_send); RELEASE endpoints");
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
