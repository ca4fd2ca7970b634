#include "formats/tables/mpi/parts.h"

#define MAX_SUMS 16384

struct parts {
    struct answer *answer;
    sqlite3_stmt *inserter;
};

void *parts_begin(struct answer *answer)
{
    struct parts *parts = allocate(sizeof *parts);
    database_run(&answer->database,
                 "CREATE TABLE traffic_parts (process INTEGER, tid INTEGER, site_id INTEGER,"
                 " interval INTEGER, collective TEXT, communicator_number INTEGER,"
                 " receiver INTEGER, tag INTEGER, count INTEGER,"
                 " bytes_sent INTEGER, bytes_received INTEGER, total_ns INTEGER)");
    *parts = (struct parts){answer, database_inserter(&answer->database, "traffic_parts")};
    return parts;
}

bool parts_fold(const void *state, void *sums, const struct fact *fact)
{
    const struct translation *translation = &((const struct parts *)state)->answer->translation;
    const struct selection *selection = &translation->selection;
    if ((selection->categories & CATEGORY_MPI) &&
        selection_has_time(selection, fact->event->start_ns))
        traffic_add(sums, selection, fact,
                    interval_at(translation->interval_ns, fact->event->start_ns));
    return ((struct map *)sums)->count >= MAX_SUMS;
}

void parts_merge(void *state, void *sums, const struct thread_place *place)
{
    struct parts *parts = state;
    struct map *map = sums;
    for (size_t i = 0; i < map->capacity; i++) {
        const struct traffic_part *part = map->places[i].value;
        if (!part)
            continue;
        const struct traffic_key *key = &part->key;
        INSERT(&parts->answer->database, parts->inserter, integer_cell(place->process->number),
               integer_cell(place->tid), integer_cell(key->site), integer_cell(key->interval),
               text_cell(key->collective && !*key->collective ? "?" : key->collective),
               integer_cell(key->communicator), integer_cell(key->collective ? UNKNOWN : key->peer),
               integer_cell(key->collective ? UNKNOWN : key->tag), integer_cell(part->count),
               integer_cell(part->bytes_sent), integer_cell(part->bytes_received),
               integer_cell(part->total_ns));
    }
    map_clear(map, free);
}

void parts_end(void *state)
{
    sqlite3_finalize(((struct parts *)state)->inserter);
    free(state);
}
