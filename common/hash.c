#include "common/hash.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t hash_bytes(const void *data, size_t size)
{
    return XXH64(data, size, 0);
}

uint64_t hash_text(const char *text)
{
    return hash_bytes(text, strlen(text));
}
