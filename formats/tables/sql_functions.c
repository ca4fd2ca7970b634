/* What SQL needs to read the histograms of call_parts. */
#include "formats/analysis/histogram.h"
#include "formats/tables/database.h"

struct percentile {
    double percent;
    uint64_t counts[HISTOGRAM_BUCKETS];
};

static struct cursor packed_histogram(sqlite3_value *value)
{
    const uint8_t *bytes = sqlite3_value_blob(value);
    return (struct cursor){.at = bytes, .end = bytes ? bytes + sqlite3_value_bytes(value) : NULL};
}

static void percentile_step(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    int type = sqlite3_value_type(values[0]);
    if (type == SQLITE_BLOB ? sqlite3_value_bytes(values[0]) == 0
                            : type == SQLITE_NULL || sqlite3_value_int64(values[0]) < 0)
        return;
    struct percentile *state = must(sqlite3_aggregate_context(context, sizeof *state));
    state->percent = sqlite3_value_double(values[1]);
    if (type != SQLITE_BLOB) {
        state->counts[histogram_bucket((uint64_t)sqlite3_value_int64(values[0]))]++;
        return;
    }
    struct cursor packed = packed_histogram(values[0]);
    uint64_t calls;
    for (unsigned bucket = 0; histogram_next(&packed, &bucket, &calls);)
        state->counts[bucket] += calls;
}

static void percentile_final(sqlite3_context *context)
{
    const struct percentile *state = sqlite3_aggregate_context(context, 0);
    if (state)
        sqlite3_result_int64(context, (int64_t)histogram_percentile(state->counts, state->percent));
}

static void time_above(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    struct cursor packed = packed_histogram(values[0]);
    uint64_t limit = (uint64_t)sqlite3_value_int64(values[1]), total = 0, calls;
    for (unsigned bucket = 0; histogram_next(&packed, &bucket, &calls);)
        total += histogram_value(bucket) > limit ? histogram_value(bucket) * calls : 0;
    sqlite3_result_int64(context, (int64_t)total);
}

void database_add_functions(struct database *database)
{
    const int flags = SQLITE_UTF8 | SQLITE_DETERMINISTIC;
    sqlite3_create_function(database->connection, "percentile", 2, flags, NULL, NULL,
                            percentile_step, percentile_final);
    sqlite3_create_function(database->connection, "time_above", 2, flags, NULL, time_above, NULL,
                            NULL);
}
