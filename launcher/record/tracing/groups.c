/* The functions of each agent, and the subgroups that --config knows them by. */
#include "analysis/symbols/elf_file.h"
#include "common/injection.h"
#include "formats/trace/openmp_facts.h"
#include "launcher/record/recording.h"
#include "launcher/record/tracing/tracing.h"

const struct subgroup subgroups[] = {
    {"pthread", "MUTEX", "pthread_mutex_*,mtx_*"},
    {"pthread", "RWLOCK", "pthread_rwlock_*"},
    {"pthread", "SPIN", "pthread_spin_*"},
    {"pthread", "CONDITION", "pthread_cond_*,cnd_*"},
    {"pthread", "BARRIER", "pthread_barrier_*"},
    {"pthread", "SEMAPHORE", "sem_*"},
    {"pthread", "OPENMP", "GOMP_*,omp_*,__kmpc_*"},
    {"pthread", "THREAD", "*"},

    {"openmp", "REGION", "omp_fork,omp_idle,omp_implicit_task,omp_join,omp_parallel"},
    {"openmp", "LOOP", "omp_loop"},
    {"openmp", "TASK", "omp_task*"},
    {"openmp", "SYNCHRONIZATION", "*"},

    {"mpi", "IO", "MPI_File_*"},
    {"mpi", "ONE_SIDED", "MPI_Win_*,MPI_Put,MPI_Rput,MPI_Get,MPI_Rget,*ccumulate,*_and_*"},
    {"mpi", "DATATYPE", "MPI_Type_*,MPI_*pack*,MPI_Get_address"},
    {"mpi", "COLLECTIVE", "*barrier,*bcast,*gather*,*scatter*,*alltoall*,*reduce,MPI_*scan"},
    {"mpi", "POINT_TO_POINT",
     "*send*,*recv*,*probe,MPI_Wait*,MPI_Test*,MPI_Start*,MPI_Cancel,"
     "MPI_Request_*,MPI_Buffer_*"},
    {"mpi", "COMMUNICATOR", "MPI_*comm_*,MPI_Group_*,MPI_Cart*,MPI_*graph*,MPI_Topo_*"},
    {"mpi", "OTHER", "*"},

    {"opencl", "KERNEL", "*Kernel*,clEnqueueTask"},
    {"opencl", "MEMORY", "*Buffer*,*Image*,*Mem*,*SVM*,*Pipe*,*Sampler*"},
    {"opencl", "PROGRAM", "*Program*,*Compiler*"},
    {"opencl", "SYNCHRONIZATION", "*Event*,clFinish,clFlush,*Barrier*,*Marker*"},
    {"opencl", "OTHER", "*"},

    {"os", "MEMORY", "*alloc*,free,*memalign"},
    {"os", "IO", "*"},

    {"wait", "OTHER", "*"},

    {"user", "REGION", "region"},
    {"user", "INSTANT", "*"},
    {0},
};

const struct subgroup *subgroup_of(const char *agent, const char *function)
{
    const struct subgroup *subgroup = subgroups;
    while (subgroup->name && !(strcmp(subgroup->agent, agent) == 0 &&
                               span_matches_any(span_of(function), subgroup->patterns)))
        subgroup++;
    return subgroup;
}

/* What is recorded, but wraps no symbol of that name. */
static const struct {
    const char *agent, *name;
} unexported[] = {{"user", "region"},         {"user", "mark"},      {"user", "value"},
                  {"user", "pause"},          {"user", "resume"},    {"os", "stdio_read"},
                  {"os", "stdio_write"},      {"os", "stdio_close"},
#define OPENMP_CALL(kind, is_fact, name, ...) {is_fact ? "" : OPENMP_API, #name},
                  OPENMP_RECORDS(OPENMP_CALL)};

/* What is wrapped, but recorded under another name or not at all. */
#define UNRECORDED \
    "calltap_*,PMPI_*,clInitLayer,clGetLayerInfo,prctl,ompt_*,GOMP_parallel*,GOMP_task*," \
    "GOMP_loop_*start,GOMP_sections*start,__kmpc_*_init_*"

static void add_exports(const char *path, function_list *functions, struct pool *pool)
{
    struct elf_file library;
    elf_file_open(&library, path);
    elf_functions exports = elf_file_functions(&library, SHT_DYNSYM);
    EACH (export, exports)
        if (!span_matches_any(span_of(export->name), UNRECORDED))
            *PUSH(*functions) = pool_adopt(pool, format("%s", export->name));
    free(exports.items);
    elf_file_close(&library);
}

/* An agent's library exports what it wraps, so no second list can drift from its table. */
function_list agent_functions(const char *agent, struct pool *pool)
{
    function_list functions = {0};
    char *directory OWNED = library_directory();
    char *path OWNED = format("%s/" LIBRARY_PREFIX "-%s.so", directory, agent);
    add_exports(path, &functions, pool);
    for (size_t i = 0; i < LENGTH(unexported); i++)
        if (strcmp(agent, unexported[i].agent) == 0)
            *PUSH(functions) = unexported[i].name;
    if (functions.items)
        pool_adopt(pool, functions.items);
    return functions;
}

uint32_t traced_agents(const struct arguments *arguments)
{
    uint32_t agents = DEFAULT_AGENTS;
    struct span unknown;
    if (arguments->values[OPTION_TRACE])
        settings_parse_agents(arguments->values[OPTION_TRACE], &agents, &unknown);
    return agents;
}
