/* The functions that SQL lacks. */
#include "analysis/records/histogram.h"

#include "analysis/records/estimates.h"
#include "formats/trace/entry.h"
#include "report/database/database.h"
#include "support/dictionary.h"

#include <math.h>

struct percentile {
    double percent;
    struct histogram histogram;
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
        histogram_add(&state->histogram, histogram_bucket((uint64_t)sqlite3_value_int64(values[0])),
                      1);
        return;
    }
    struct cursor packed = packed_histogram(values[0]);
    uint64_t calls;
    for (unsigned bucket = 0; histogram_next(&packed, &bucket, &calls);)
        histogram_add(&state->histogram, bucket, calls);
}

static void percentile_final(sqlite3_context *context)
{
    const struct percentile *state = sqlite3_aggregate_context(context, 0);
    if (state)
        sqlite3_result_int64(context,
                             (int64_t)histogram_percentile(&state->histogram, state->percent));
}

struct candidate {
    sqlite3_value *value;
    double weight;
};

static void heaviest_step(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    if (sqlite3_value_double(values[1]) <= 0)
        return;
    struct dictionary *candidates = must(sqlite3_aggregate_context(context, sizeof *candidates));
    int64_t number = sqlite3_value_int64(values[0]);
    struct span key = KEY_OF(number);
    if (sqlite3_value_type(values[0]) == SQLITE_TEXT) {
        key.data = (const char *)sqlite3_value_text(values[0]);
        key.size = (size_t)sqlite3_value_bytes(values[0]);
    }
    struct candidate *candidate = dictionary_value(candidates, key, sizeof *candidate);
    if (!candidate->value)
        candidate->value = must(sqlite3_value_dup(values[0]));
    candidate->weight += sqlite3_value_double(values[1]);
}

static void free_candidate(void *candidate)
{
    sqlite3_value_free(((struct candidate *)candidate)->value);
    free(candidate);
}

static void heaviest_final(sqlite3_context *context)
{
    struct dictionary *candidates = sqlite3_aggregate_context(context, 0);
    const struct candidate *best = NULL;
    for (size_t i = 0; candidates && i < candidates->count; i++) {
        const struct candidate *candidate = candidates->items[i].value;
        if (!best || candidate->weight > best->weight)
            best = candidate;
    }
    if (best) {
        sqlite3_result_value(context, best->value);
        dictionary_clear(candidates, free_candidate);
    }
}

struct counter_sum {
    struct estimate estimate;
    bool follows_time;
};

static int64_t known_integer(sqlite3_value *value)
{
    return sqlite3_value_type(value) == SQLITE_NULL ? UNKNOWN : sqlite3_value_int64(value);
}

/* It takes the fields of a struct counted_work, and whether the counter follows time. */
static void counter_sum_step(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    struct counter_sum *sum = must(sqlite3_aggregate_context(context, sizeof *sum));
    estimate_add(&sum->estimate,
                 (struct counted_work){known_integer(values[0]), known_integer(values[1]),
                                       known_integer(values[2]), known_integer(values[3])});
    sum->follows_time = sqlite3_value_int(values[4]);
}

static void counter_sum_final(sqlite3_context *context)
{
    const struct counter_sum *sum = sqlite3_aggregate_context(context, 0);
    int64_t value = sum ? estimate_sum(&sum->estimate, sum->follows_time) : UNKNOWN;
    if (value != UNKNOWN)
        sqlite3_result_int64(context, value);
}

static void histogram_count(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    struct cursor packed = packed_histogram(values[0]);
    uint64_t sum = 0, calls;
    for (unsigned bucket = 0; histogram_next(&packed, &bucket, &calls);)
        sum += calls;
    sqlite3_result_int64(context, (int64_t)(sum & INT64_MAX));
}

static void matches_any(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    const char *text = (const char *)sqlite3_value_text(values[0]);
    const char *patterns = (const char *)sqlite3_value_text(values[1]);
    sqlite3_result_int(context, text && patterns && span_matches_any(span_of(text), patterns));
}

static void choose_if(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    sqlite3_result_value(context, values[sqlite3_value_double(values[0]) != 0 ? 1 : 2]);
}

static void square_root(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    if (sqlite3_value_type(values[0]) != SQLITE_NULL)
        sqlite3_result_double(context, sqrt(sqlite3_value_double(values[0])));
}

void database_add_functions(struct database *database)
{
    const int flags = SQLITE_UTF8 | SQLITE_DETERMINISTIC;
    /* SQLite has had these only since 3.32 and 3.35, and may be built without the second. */
    if (sqlite3_libversion_number() < 3032000)
        sqlite3_create_function(database->connection, "iif", 3, flags, NULL, choose_if, NULL, NULL);
    sqlite3_create_function(database->connection, "sqrt", 1, flags, NULL, square_root, NULL, NULL);
    sqlite3_create_function(database->connection, "percentile", 2, flags, NULL, NULL,
                            percentile_step, percentile_final);
    sqlite3_create_function(database->connection, "heaviest", 2, flags, NULL, NULL, heaviest_step,
                            heaviest_final);
    sqlite3_create_function(database->connection, "counter_sum", 5, flags, NULL, NULL,
                            counter_sum_step, counter_sum_final);
    sqlite3_create_function(database->connection, "histogram_count", 1, flags, NULL,
                            histogram_count, NULL, NULL);
    sqlite3_create_function(database->connection, "matches_any", 2, flags, NULL, matches_any, NULL,
                            NULL);
}
