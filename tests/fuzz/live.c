/* A .live file. It has no checksums, so this also reaches definitions, state and records. */
#include "fuzzing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    write_file("host-1-0" LIVE_SUFFIX, data, size);
    read_run();
    return 0;
}
