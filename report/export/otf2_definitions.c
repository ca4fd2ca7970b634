#ifdef HAVE_OTF2

#include "report/export/otf2.h"

static const struct {
    const char *functions;
    OTF2_CollectiveOp operation;
    OTF2_RegionRole role;
} collectives[] = {
#define COLLECTIVE(name, role) \
    { \
        "MPI_" #name ",MPI_I" #name ",MPI_" #name "_c,MPI_I" #name "_c,MPI_" #name "_init*," \
        "MPI_Neighbor_" #name ",MPI_Ineighbor_" #name, \
            OTF2_COLLECTIVE_OP_##name, OTF2_REGION_ROLE_##role \
    }
    COLLECTIVE(BARRIER, BARRIER),
    COLLECTIVE(BCAST, COLL_ONE2ALL),
    COLLECTIVE(SCATTER, COLL_ONE2ALL),
    COLLECTIVE(SCATTERV, COLL_ONE2ALL),
    COLLECTIVE(GATHER, COLL_ALL2ONE),
    COLLECTIVE(GATHERV, COLL_ALL2ONE),
    COLLECTIVE(REDUCE, COLL_ALL2ONE),
    COLLECTIVE(ALLGATHER, COLL_ALL2ALL),
    COLLECTIVE(ALLGATHERV, COLL_ALL2ALL),
    COLLECTIVE(ALLTOALL, COLL_ALL2ALL),
    COLLECTIVE(ALLTOALLV, COLL_ALL2ALL),
    COLLECTIVE(ALLTOALLW, COLL_ALL2ALL),
    COLLECTIVE(ALLREDUCE, COLL_ALL2ALL),
    COLLECTIVE(REDUCE_SCATTER, COLL_ALL2ALL),
    COLLECTIVE(REDUCE_SCATTER_BLOCK, COLL_ALL2ALL),
    COLLECTIVE(SCAN, COLL_OTHER),
    COLLECTIVE(EXSCAN, COLL_OTHER),
#undef COLLECTIVE
};

static const OTF2_Paradigm paradigms[] = {
    [PARADIGM_OTHER] = OTF2_PARADIGM_NONE,    [PARADIGM_MPI] = OTF2_PARADIGM_MPI,
    [PARADIGM_OPENCL] = OTF2_PARADIGM_OPENCL, [PARADIGM_PTHREAD] = OTF2_PARADIGM_PTHREAD,
    [PARADIGM_OPENMP] = OTF2_PARADIGM_OPENMP, [PARADIGM_USER] = OTF2_PARADIGM_USER,
};

static size_t collective_index(const char *function)
{
    size_t index = 0;
    while (index < LENGTH(collectives) &&
           !span_matches_any(span_of(function), collectives[index].functions))
        index++;
    return index;
}

bool collective_operation(const char *function, OTF2_CollectiveOp *operation)
{
    size_t index = collective_index(function);
    if (index < LENGTH(collectives))
        *operation = collectives[index].operation;
    return index < LENGTH(collectives);
}

uint32_t number_index(struct numbering *numbering, uint64_t number)
{
    if (!map_get(&numbering->by_number, number)) {
        *PUSH(*numbering) = number;
        map_set(&numbering->by_number, number, (void *)numbering->count);
    }
    return (uint32_t)(uintptr_t)map_get(&numbering->by_number, number) - 1;
}

static void numbering_free(struct numbering *numbering)
{
    free(numbering->items);
    map_clear(&numbering->by_number, NULL);
}

static uint64_t pair(int64_t high, int64_t low)
{
    return (uint64_t)high << 32 | (uint32_t)low;
}

OTF2_StringRef define_string(struct definitions *definitions, const char *text)
{
    return (OTF2_StringRef)dictionary_index(&definitions->strings, span_of(text));
}

OTF2_RegionRef define_region(struct definitions *definitions, const struct slice *slice)
{
    struct region region = {define_string(definitions, slice->name),
                            paradigms[slice->api->paradigm], OTF2_REGION_ROLE_FUNCTION};
    OTF2_RegionRef index = number_index(
        &definitions->region_keys, pair(define_string(definitions, slice->category), region.name));
    if (index < definitions->regions.count)
        return index;
    if (strcmp(slice->category, "transfer") == 0)
        region.role = OTF2_REGION_ROLE_DATA_TRANSFER;
    if (region.paradigm == OTF2_PARADIGM_MPI && collective_index(slice->name) < LENGTH(collectives))
        region.role = collectives[collective_index(slice->name)].role;
    else if (span_matches_any(span_of(slice->name), "MPI_*send*,MPI_*recv*"))
        region.role = OTF2_REGION_ROLE_POINT2POINT;
    *PUSH(definitions->regions) = region;
    return index;
}

struct rank *define_rank(struct definitions *definitions, int64_t job, int64_t rank)
{
    uint32_t index = number_index(&definitions->rank_keys, pair(job, rank));
    if (index == definitions->ranks.count)
        *PUSH(definitions->ranks) = (struct rank){rank, OTF2_UNDEFINED_LOCATION};
    return &definitions->ranks.items[index];
}

OTF2_CommRef define_communicator(struct definitions *definitions, int64_t job, int64_t number)
{
    number = number == UNKNOWN ? 0 : number;
    OTF2_CommRef index = number_index(&definitions->communicator_keys, pair(job, number));
    if (index == definitions->communicators.count)
        PUSH(definitions->communicators)->number = number;
    return index;
}

uint32_t define_member(struct definitions *definitions, OTF2_CommRef communicator, int64_t job,
                       int64_t rank)
{
    const struct rank *member = define_rank(definitions, job, rank);
    return number_index(&definitions->communicators.items[communicator].members,
                        (uint64_t)(member - definitions->ranks.items));
}

static int compare_ranks(const void *left, const void *right)
{
    const struct process *a = *(struct process *const *)left, *b = *(struct process *const *)right;
    return a->job != b->job ? COMPARE(a->job, b->job) : COMPARE(a->rank, b->rank);
}

void definitions_begin(struct definitions *definitions, const struct run *run)
{
    VECTOR(const struct process *) ranks = {0};
    define_string(definitions, "");
    EACH (process, run->processes)
        if ((*process)->rank != UNKNOWN)
            *PUSH(ranks) = *process;
    SORT(ranks, compare_ranks);
    EACH (process, ranks) {
        int64_t job = (*process)->job, rank = (*process)->rank;
        define_member(definitions, define_communicator(definitions, job, 0), job, rank);
        EACH (own, (*process)->communicator_list)
            define_member(definitions, define_communicator(definitions, job, (*own)->number), job,
                          rank);
    }
    free(ranks.items);
}

void definitions_complete(struct definitions *definitions)
{
    EACH (rank, definitions->ranks) {
        if (rank->location != OTF2_UNDEFINED_LOCATION)
            continue;
        char *name OWNED = format("rank %lld (left out)", (long long)rank->number);
        rank->location = definitions->locations.count;
        *PUSH(definitions->locations) = (struct location){.name = define_string(definitions, name),
                                                          .type = OTF2_LOCATION_TYPE_CPU_THREAD};
    }
}

struct writing {
    struct definitions *definitions;
    OTF2_GlobalDefWriter *writer;
    size_t strings; /* that are written */
};

/* A string must be written before what refers to it. */
static OTF2_StringRef string(struct writing *writing, const char *text)
{
    OTF2_StringRef index = define_string(writing->definitions, text);
    for (struct dictionary *all = &writing->definitions->strings; writing->strings < all->count;
         writing->strings++)
        OTF2_GlobalDefWriter_WriteString(writing->writer, (OTF2_StringRef)writing->strings,
                                         all->items[writing->strings].key.data);
    return index;
}

static OTF2_SystemTreeNodeRef write_host(struct writing *writing, struct numbering *hosts,
                                         const char *host)
{
    size_t known = hosts->count;
    OTF2_SystemTreeNodeRef node = 1 + number_index(hosts, string(writing, host));
    if (hosts->count > known)
        OTF2_GlobalDefWriter_WriteSystemTreeNode(writing->writer, node, string(writing, host),
                                                 string(writing, "node"), 0);
    return node;
}

/* A process's locations follow one another. */
static void write_locations(struct writing *writing)
{
    const struct location *first = writing->definitions->locations.items;
    struct numbering hosts = {0};
    OTF2_LocationGroupRef groups = 0;
    OTF2_GlobalDefWriter_WriteSystemTreeNode(writing->writer, 0, string(writing, "run"),
                                             string(writing, "machine"),
                                             OTF2_UNDEFINED_SYSTEM_TREE_NODE);
    EACH (location, writing->definitions->locations) {
        const struct process *process = location->process;
        if (location == first || !process || process != location[-1].process) {
            char *title OWNED = process ? process_title(process, false) : NULL;
            OTF2_GlobalDefWriter_WriteLocationGroup(
                writing->writer, groups++, title ? string(writing, title) : location->name,
                OTF2_LOCATION_GROUP_TYPE_PROCESS,
                write_host(writing, &hosts, process ? process->host : "elsewhere"),
                OTF2_UNDEFINED_LOCATION_GROUP);
        }
        OTF2_GlobalDefWriter_WriteLocation(writing->writer, (OTF2_LocationRef)(location - first),
                                           location->name, location->type, location->events,
                                           groups - 1);
    }
    numbering_free(&hosts);
}

static void write_communicators(struct writing *writing)
{
    struct definitions *definitions = writing->definitions;
    uint64_t *locations OWNED = allocate(definitions->ranks.count * sizeof *locations);
    for (size_t i = 0; i < definitions->ranks.count; i++)
        locations[i] = definitions->ranks.items[i].location;
    if (definitions->ranks.count > 0)
        OTF2_GlobalDefWriter_WriteGroup(writing->writer, 0, 0, OTF2_GROUP_TYPE_COMM_LOCATIONS,
                                        OTF2_PARADIGM_MPI, OTF2_GROUP_FLAG_NONE,
                                        (uint32_t)definitions->ranks.count, locations);
    for (uint32_t i = 0; i < definitions->communicators.count; i++) {
        const struct group *group = &definitions->communicators.items[i];
        char *name OWNED =
            format(group->number ? "comm %lld" : "MPI_COMM_WORLD", (long long)group->number);
        OTF2_GlobalDefWriter_WriteGroup(writing->writer, i + 1, string(writing, name),
                                        OTF2_GROUP_TYPE_COMM_GROUP, OTF2_PARADIGM_MPI,
                                        OTF2_GROUP_FLAG_NONE, (uint32_t)group->members.count,
                                        group->members.items);
        OTF2_GlobalDefWriter_WriteComm(writing->writer, i, string(writing, name), i + 1,
                                       OTF2_UNDEFINED_COMM, OTF2_COMM_FLAG_NONE);
    }
}

void definitions_write(struct definitions *definitions, const struct run *run,
                       OTF2_GlobalDefWriter *writer)
{
    struct writing writing = {definitions, writer, 0};
    OTF2_GlobalDefWriter_WriteClockProperties(writer, 1000000000, 0, definitions->end_ns + 1,
                                              run->start_realtime_ns);
    write_locations(&writing);
    for (uint32_t i = 0; i < definitions->regions.count; i++) {
        const struct region *region = &definitions->regions.items[i];
        OTF2_GlobalDefWriter_WriteRegion(writer, i, region->name, region->name, 0, region->role,
                                         region->paradigm, OTF2_REGION_FLAG_NONE, 0, 0, 0);
    }
    write_communicators(&writing);
    for (uint32_t i = 0; i < definitions->metrics.count; i++) {
        OTF2_GlobalDefWriter_WriteMetricMember(
            writer, i, (OTF2_StringRef)definitions->metrics.items[i], 0, OTF2_METRIC_TYPE_OTHER,
            OTF2_METRIC_ABSOLUTE_NEXT, OTF2_TYPE_DOUBLE, OTF2_BASE_DECIMAL, 0, 0);
        OTF2_GlobalDefWriter_WriteMetricClass(writer, i, 1, &i, OTF2_METRIC_ASYNCHRONOUS,
                                              OTF2_RECORDER_KIND_ABSTRACT);
    }
}

void definitions_free(struct definitions *definitions)
{
    EACH (group, definitions->communicators)
        numbering_free(&group->members);
    dictionary_clear(&definitions->strings, NULL);
    free(definitions->locations.items);
    free(definitions->regions.items);
    free(definitions->ranks.items);
    free(definitions->communicators.items);
    numbering_free(&definitions->metrics);
    numbering_free(&definitions->region_keys);
    numbering_free(&definitions->rank_keys);
    numbering_free(&definitions->communicator_keys);
}

#endif
