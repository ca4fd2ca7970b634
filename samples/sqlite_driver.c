/* A workload for `calltap optimize`. SQLite is linked in, so that its code is the program's own. */
#include <sqlite3.h>

#include <stdio.h>
#include <stdlib.h>

static sqlite3 *database;

static int add_to_checksum(void *checksum, int count, char **cells, char **names)
{
    (void)names;
    for (int i = 0; i < count; i++)
        for (const char *at = cells[i]; at && *at; at++)
            *(unsigned *)checksum = *(unsigned *)checksum * 31 + (unsigned char)*at;
    return 0;
}

static void execute(unsigned *checksum, char *sql)
{
    if (sqlite3_exec(database, sql, add_to_checksum, checksum, NULL) != SQLITE_OK) {
        fprintf(stderr, "%s: %s\n", sql, sqlite3_errmsg(database));
        exit(EXIT_FAILURE);
    }
    sqlite3_free(sql);
}

int main(int count, char **words)
{
    long orders = count > 1 ? strtol(words[1], NULL, 10) : 10000;
    unsigned checksum = 0;
    sqlite3_open(":memory:", &database);
    execute(
        &checksum,
        sqlite3_mprintf("CREATE TABLE customers (id INTEGER PRIMARY KEY, name, spent);"
                        "CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INT, price, note);"
                        "CREATE INDEX by_customer ON orders (customer)"));
    for (long order = 0; order < orders; order++) {
        long customer = order * 7919 % (orders / 4 + 1), price = order * 37 % 1000;
        execute(&checksum,
                sqlite3_mprintf(
                    "INSERT INTO orders VALUES (%ld, %ld, %ld, printf('note %%x', %ld));"
                    "INSERT INTO customers VALUES (%ld, 'customer %ld', %ld)"
                    " ON CONFLICT DO UPDATE SET spent = spent + excluded.spent;"
                    "SELECT upper(name), count(*), max(price) FROM customers JOIN orders"
                    " ON customer = customers.id WHERE customers.id = %ld GROUP BY 1 ORDER BY 2",
                    order, customer, price, order, customer, customer, price, customer));
    }
    printf("%ld orders, checksum %u\n", orders, checksum);
    return sqlite3_close(database);
}
