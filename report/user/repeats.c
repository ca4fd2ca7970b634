/*
 * Which names have several parts in their process. Millions of names that have only one are copied
 * into `regions` far faster than they would be summed.
 */
#include "common/hash.h"
#include "report/user/user.h"

#define SLOTS_PER_NAME 32 /* names that share a slot pass for repeated, which only costs time */

enum { SEEN = 1, REPEATED = 2, SLOT_BITS = 2, SLOTS_IN_BYTE = 4 };

struct repeats {
    size_t slot_count;
    uint8_t slots[];
};

static size_t slot_of(const struct repeats *repeats, int64_t process, const char *name)
{
    return (hash_text(name ? name : "") + (uint64_t)process) % repeats->slot_count;
}

static unsigned marks_in(const struct repeats *repeats, size_t slot)
{
    return repeats->slots[slot / SLOTS_IN_BYTE] >> slot % SLOTS_IN_BYTE * SLOT_BITS;
}

void repeats_add(struct repeats *repeats, int64_t process, const char *name)
{
    const size_t slot = slot_of(repeats, process, name);
    repeats->slots[slot / SLOTS_IN_BYTE] |= (marks_in(repeats, slot) & SEEN ? REPEATED : SEEN)
                                            << slot % SLOTS_IN_BYTE * SLOT_BITS;
}

static void is_only_part(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    const struct repeats *repeats = sqlite3_user_data(context);
    const size_t slot = slot_of(repeats, sqlite3_value_int64(values[0]),
                                (const char *)sqlite3_value_text(values[1]));
    sqlite3_result_int(context, !(marks_in(repeats, slot) & REPEATED));
}

struct repeats *repeats_new(struct report *report)
{
    size_t names = 1;
    EACH_SELECTED (process, report)
        names += (*process)->blobs.count * BLOBS_IN_PAGE;
    struct repeats *repeats = pool_adopt(
        &report->pool, allocate(sizeof *repeats + names * SLOTS_PER_NAME / SLOTS_IN_BYTE));
    repeats->slot_count = names * SLOTS_PER_NAME;
    if (report->database.connection)
        sqlite3_create_function(report->database.connection, "is_only_part", 2, SQLITE_UTF8,
                                repeats, is_only_part, NULL, NULL);
    return repeats;
}
