/* A journal, whose entries get right checksums wherever their frames are whole. */
#include "fuzzing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t *copy OWNED = memcpy(allocate(size), data, size);
    struct cursor rest = {.at = copy, .end = copy + size}, fields;
    unsigned kind;
    while ((size_t)(rest.end - rest.at) > sizeof(struct journal_header)) {
        size_t frame = (size_t)(rest.at - copy);
        const uint8_t *entry = rest.at += sizeof(struct journal_header);
        if (!entry_next(&rest, &kind, &fields))
            break;
        uint32_t checksum = trace_checksum(entry, (size_t)(rest.at - entry));
        memcpy(copy + frame + offsetof(struct journal_header, checksum), &checksum,
               sizeof checksum);
    }
    write_file("host" JOURNAL_SUFFIX, copy, size);
    read_run();
    return 0;
}
