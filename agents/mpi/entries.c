/* The exported functions. Fortran bindings call the PMPI_ names, so those are wrapped too. */
#include "agents/mpi/mpi.h"

#define ENTRY(identifier, symbol, index, profiling, count) \
    WRAPPER(identifier, symbol, count) \
    { \
        ARGUMENTS(count); \
        return mpi_call(index, profiling, arguments, ORIGIN); \
    }

#define FUNCTION(kind, name, ...) \
    ENTRY(wrap_##name, "MPI_" #name, INDEX_##name, false, COUNT_OF(__VA_ARGS__)) \
    ENTRY(wrap_profiling_##name, "PMPI_" #name, INDEX_##name, true, COUNT_OF(__VA_ARGS__))
#include "agents/mpi/functions.def"
