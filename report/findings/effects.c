#include "report/findings/effects.h"

#include "formats/trace/openmp_facts.h"

static uint64_t key_of(int64_t rowid, const struct activity *activity)
{
    return (uint64_t)rowid << 32 | activity->id;
}

void finding_affects(struct report *report, const struct activity *activity, struct effect effect)
{
    const int64_t rowid = sqlite3_last_insert_rowid(report->database.connection);
    *(struct effect *)map_value(&report->effects, key_of(rowid, activity), sizeof effect) = effect;
}

void effects_apply(const struct report *report, int64_t rowid, const struct activity *activity,
                   struct effect *effect)
{
    const struct effect *own = map_get(&report->effects, key_of(rowid, activity));
    if (own)
        *effect =
            (struct effect){effect->scale * own->scale, effect->never_waits || own->never_waits,
                            effect->evens || own->evens};
}

void effects_free(struct report *report)
{
    map_clear(&report->effects, free);
}

bool is_shareable(const struct activity *activity)
{
    const struct activity_key *key = &activity->key;
    const struct function *called = key->site ? key->site->function : NULL;
    return key->kind == ACTIVITY_CODE || key->kind == ACTIVITY_BLOCKED ||
           (key->kind == ACTIVITY_CALL && called && called->category != CATEGORY_MPI &&
            strcmp(called->api, OPENMP_API) != 0);
}
