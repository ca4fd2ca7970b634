/* The bytes of one-sided calls, and of MPI-IO. */
#include "agents/mpi/mpi.h"

/* A function with no count moves one item. */
static uint64_t bytes_in(const struct mpi_call *call, const struct mpi_buffer *buffer)
{
    return mpi_bytes(buffer->count < 0 ? 1 : count_of(call, buffer->count),
                     mpi_handle(call->arguments[buffer->type]));
}

void access_record_window(const struct mpi_call *call)
{
    const struct mpi_parameters *at = call->at;
    int target = (int)call->arguments[at->target];
    if (!call_is_counted(&call->call) || target == mpi_abi.proc_null)
        return;
    /* With MPI_NO_OP the origin's count and type may be anything. */
    bool gives = at->op < 0 || mpi_handle(call->arguments[at->op]) != mpi_abi.no_op;
    uint64_t origin = gives ? bytes_in(call, &at->send) : 0;
    uint64_t result = at->receive.data >= 0 ? bytes_in(call, &at->receive) : 0;
    if (call->function == &mpi_functions[INDEX_Compare_and_swap] && origin != UNKNOWN_BYTES)
        origin *= 2;
    RECORD_FACT(FACT_ACCESSED, call,
                (uint64_t)(communicator_world_rank(call->communicator, target) + 1),
                (at->kind == GET ? 0 : origin) + 1, (at->kind == GET ? origin : result) + 1);
}

/* A read that has a status may have met the file's end. Split calls count as they begin. */
void access_record_file(const struct mpi_call *call)
{
    const struct mpi_parameters *at = call->at;
    if (!call_is_counted(&call->call) || at->send.count < 0)
        return;
    uint64_t bytes = bytes_in(call, &at->send);
    if (at->status >= 0 && mpi_status_at(call->arguments[at->status], 0).bytes < bytes)
        bytes = mpi_status_at(call->arguments[at->status], 0).bytes;
    RECORD_FACT(FACT_FILED, call, call->communicator ? call->communicator->path : 0,
                (at->kind == WRITE_FILE ? bytes : 0) + 1, (at->kind == READ_FILE ? bytes : 0) + 1);
}
