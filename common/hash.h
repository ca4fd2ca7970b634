/* 64-bit hashes, for keys and identities. Runs hold some, so they must not change. */
#ifndef CALLTAP_COMMON_HASH_H
#define CALLTAP_COMMON_HASH_H

#include <stddef.h>
#include <stdint.h>

uint64_t hash_bytes(const void *data, size_t size);
uint64_t hash_text(const char *text);

#endif
