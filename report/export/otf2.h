/* What writing OTF2's events gathers for its definitions, which come last. */
#ifndef CALLTAP_REPORT_EXPORT_OTF2_H
#define CALLTAP_REPORT_EXPORT_OTF2_H

#include "report/tracks/tracks.h"
#include "support/dictionary.h"

#include <otf2/otf2.h>

struct location {
    const struct process *process; /* NULL for a rank that was not recorded */
    OTF2_StringRef name;
    OTF2_LocationType type;
    uint64_t events;
};

struct region {
    OTF2_StringRef name;
    OTF2_Paradigm paradigm;
    OTF2_RegionRole role;
};

/* Numbers, indexed in the order in which they were first seen. Zeroed, it is empty. */
struct numbering {
    uint64_t *items;
    size_t count, capacity;
    struct map by_number;
};

struct rank {
    int64_t number;
    OTF2_LocationRef location;
};

struct group {
    int64_t number;           /* the communicator's, in the run */
    struct numbering members; /* of indices into the ranks */
};

/* An index into a vector is OTF2's reference. */
struct definitions {
    struct dictionary strings;
    VECTOR(struct location) locations;
    VECTOR(struct region) regions;
    VECTOR(struct rank) ranks;
    VECTOR(struct group) communicators;
    struct numbering metrics; /* of their names */
    struct numbering region_keys, rank_keys, communicator_keys;
    uint64_t end_ns;
};

uint32_t number_index(struct numbering *numbering, uint64_t number);
OTF2_StringRef define_string(struct definitions *definitions, const char *text);
OTF2_RegionRef define_region(struct definitions *definitions, const struct slice *slice);
struct rank *define_rank(struct definitions *definitions, int64_t job, int64_t rank);
OTF2_CommRef define_communicator(struct definitions *definitions, int64_t job, int64_t number);

/* A world rank's index in a communicator, which gains it if need be. */
uint32_t define_member(struct definitions *definitions, OTF2_CommRef communicator, int64_t job,
                       int64_t rank);

/* Lists the run's ranks and their communicators in order. */
void definitions_begin(struct definitions *definitions, const struct run *run);

/* Gives an empty location to each rank that has none. */
void definitions_complete(struct definitions *definitions);
void definitions_write(struct definitions *definitions, const struct run *run,
                       OTF2_GlobalDefWriter *writer);
void definitions_free(struct definitions *definitions);

/* False for a function that is no collective of OTF2's. */
bool collective_operation(const char *function, OTF2_CollectiveOp *operation);

#endif
