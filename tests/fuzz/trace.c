/* A .trace file, as it is: finding chunks, and their checksums. */
#include "fuzzing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    write_file("host-1-0" TRACE_SUFFIX, data, size);
    read_run();
    return 0;
}
