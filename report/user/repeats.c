/*
 * Which parts are all that their process has of their name. Millions of those are copied into
 * `regions` far faster than they would be summed.
 */
#include "common/hash.h"
#include "report/user/user.h"

#define SLOTS_PER_PART 32    /* names that share a slot pass for repeated, which only costs time */
#define MAX_PARTS (1U << 24) /* with more, all are summed */

static bool has_bit(const uint8_t *bits, size_t index)
{
    return bits[index / 8] >> index % 8 & 1;
}

static void set_bit(uint8_t *bits, size_t index)
{
    bits[index / 8] |= 1 << index % 8;
}

void repeats_add(struct repeats *repeats, int64_t process, const char *name)
{
    if (repeats->hashes.count <= MAX_PARTS)
        *PUSH(repeats->hashes) = (uint32_t)(hash_text(name ? name : "") + (uint64_t)process);
}

struct only_parts {
    size_t count;
    uint8_t bits[];
};

static void is_only_part(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    const struct only_parts *only = sqlite3_user_data(context);
    const uint64_t index = (uint64_t)sqlite3_value_int64(values[0]) - 1;
    sqlite3_result_int(context, index < only->count && has_bit(only->bits, index));
}

void repeats_finish(struct repeats *repeats, struct database *database)
{
    const size_t count = repeats->hashes.count <= MAX_PARTS ? repeats->hashes.count : 0,
                 slots = count * SLOTS_PER_PART;
    uint32_t *hashes OWNED = repeats->hashes.items;
    uint8_t *seen OWNED = allocate(slots / 8), *repeated OWNED = allocate(slots / 8);
    struct only_parts *only = allocate(sizeof *only + count / 8 + 1);
    only->count = count;
    for (size_t i = 0; i < count; i++)
        set_bit(has_bit(seen, hashes[i] % slots) ? repeated : seen, hashes[i] % slots);
    for (size_t i = 0; i < count; i++)
        if (!has_bit(repeated, hashes[i] % slots))
            set_bit(only->bits, i);
    *repeats = (struct repeats){0};
    if (database->connection)
        sqlite3_create_function_v2(database->connection, "is_only_part", 1, SQLITE_UTF8, only,
                                   is_only_part, NULL, NULL, free);
    else
        free(only);
}
