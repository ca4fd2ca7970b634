/* A row with too few or too many cells is an error, and is not stored. */
#include "report/database/database.h"

#include <setjmp.h>

#include <cmocka.h>

static sqlite3_stmt *begin_pairs(struct database *database)
{
    database_open(database, ":memory:", true);
    database_run(database, "CREATE TABLE pairs (a, b)");
    return database_inserter(database, "pairs");
}

static void assert_stored_only_if_two(struct database *database, size_t count)
{
    assert_int_equal(sqlite3_total_changes(database->connection), count == 2);
    assert_int_equal(database->error && strstr(database->error, "pairs"), count != 2);
    database_close(database);
}

static void cells_must_fit(void **state)
{
    (void)state;
    const struct cell cells[] = {integer_cell(1), integer_cell(2), integer_cell(3)};
    for (size_t count = 0; count <= LENGTH(cells); count++) {
        struct database database;
        database_insert(&database, begin_pairs(&database), cells, count);
        assert_stored_only_if_two(&database, count);
    }
}

static void a_row_of_a_query_must_fit(void **state)
{
    (void)state;
    const char *const queries[] = {"SELECT 1", "SELECT 1, 2", "SELECT 1, 2, 3"};
    for (size_t i = 0; i < LENGTH(queries); i++) {
        struct database database;
        sqlite3_stmt *inserter = begin_pairs(&database);
        EACH_ROW (row, &database, "%s", queries[i])
            database_insert_row(&database, inserter, row);
        assert_stored_only_if_two(&database, i + 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(cells_must_fit),
                                       cmocka_unit_test(a_row_of_a_query_must_fit)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
