/* The exported C functions. Language bindings call the PMPI_ names, so those are wrapped too. */
#include "agents/mpi/polls.h"

ALWAYS_INLINE word enter(enum mpi_index index, bool profiling, word *arguments,
                         struct origin origin)
{
    if (!profiling && index == INDEX_Test)
        return poll_quickly(index, arguments, origin, -1, 0, 1, 2);
    if (!profiling && index == INDEX_Testany)
        return poll_quickly(index, arguments, origin, 0, 1, 3, 4);
    if (!profiling && index == INDEX_Iprobe)
        return poll_quickly(index, arguments, origin, -1, -1, 3, 4);
    return mpi_call(index, profiling, arguments, origin);
}

#define ENTRY(identifier, symbol, index, profiling, count) \
    WRAPPER(identifier, symbol, count) \
    { \
        ARGUMENTS(count); \
        return enter(index, profiling, arguments, ORIGIN); \
    }

#define DOUBLE_ENTRY(identifier, symbol, index, profiling) \
    EXPORT double identifier(void) __asm__(symbol); \
    double identifier(void) \
    { \
        return double_of(mpi_call(index, profiling, (word[6]){0}, ORIGIN)); \
    }

#define ENTRIES(name, count) \
    ENTRY(wrap_##name, "MPI_" #name, INDEX_##name, false, count) \
    ENTRY(wrap_profiling_##name, "PMPI_" #name, INDEX_##name, true, count)

#define FUNCTION(kind, name, ...) ENTRIES(name, COUNT_OF(__VA_ARGS__))
/* Another tool may read more of MPI_Pcontrol's arguments than the level. */
#define VARIADIC_FUNCTION(name, ...) ENTRIES(name, 6)
#define DOUBLE_FUNCTION(name) \
    DOUBLE_ENTRY(wrap_##name, "MPI_" #name, INDEX_##name, false) \
    DOUBLE_ENTRY(wrap_profiling_##name, "PMPI_" #name, INDEX_##name, true)
#include "agents/mpi/functions.def"
