/*
 * The headers of glibc 2.38 and later rename these functions, to versions that also read `0b101`.
 * These hidden ones of the new names lead back to the old, which every C library has.
 */
#include "preload/wrapper.h"

#define RENAMED(name) \
    word old_##name(WORDS(3, word)) __asm__(#name); \
    word new_##name(WORDS(3, word)) __asm__("__isoc23_" #name); \
    word new_##name(WORDS(3, word)) \
    { \
        return old_##name(WORDS(3, )); \
    }

RENAMED(strtol)
RENAMED(strtoll)
RENAMED(strtoul)
RENAMED(strtoull)
