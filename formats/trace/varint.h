/* Variable-length integers: seven bits a byte, lowest first. */
#ifndef CALLTAP_TRACE_VARINT_H
#define CALLTAP_TRACE_VARINT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define VARINT_MAX 10

/* Writes at most VARINT_MAX bytes, and returns the address after them. */
static inline uint8_t *varint_put(uint8_t *at, uint64_t value)
{
    while (__builtin_expect(value >= 0x80, 0)) {
        *at++ = (uint8_t)(value | 0x80);
        value >>= 7;
    }
    *at++ = (uint8_t)value;
    return at;
}

/* Bytes being read. Reading past the end gives zeros, and sets `overrun`. */
struct cursor {
    const uint8_t *at, *end;
    bool overrun;
};

static inline uint64_t varint_get(struct cursor *cursor)
{
    if (__builtin_expect(cursor->at < cursor->end && *cursor->at < 0x80, 1))
        return *cursor->at++;
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
        uint8_t byte = *cursor->at++;
        value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor->overrun = true;
    return 0;
}

/* Maps small differences of either sign to small numbers. */
static inline uint64_t zigzag(uint64_t difference)
{
    return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t unzigzag(uint64_t value)
{
    return value >> 1 ^ -(value & 1);
}

#endif
