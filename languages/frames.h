/*
 * Managed frames: those of Python and Java, which the machine's stack does not name. The agents
 * read them in their own process, and the sampler in another.
 */
#ifndef CALLTAP_LANGUAGES_FRAMES_H
#define CALLTAP_LANGUAGES_FRAMES_H

#include "formats/trace/format.h"

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/* A process's memory. `read` is false where that is not mapped. */
struct memory {
    bool (*read)(struct memory *memory, uint64_t address, void *bytes, size_t size);
};

/* A number of at most 8 bytes, or 0 where it cannot be read. NULL is this process, on trust. */
static inline __attribute__((always_inline)) uint64_t peek(struct memory *memory, uint64_t address,
                                                           size_t size)
{
    uint64_t value = 0;
    if (!memory)
        memcpy(&value, (const void *)address, size);
    else if (!memory->read(memory, address, &value, size))
        return 0;
    return value;
}

#define peek_word(memory, address) peek(memory, address, sizeof(uint64_t))
#define peek_int(memory, address) ((int32_t)peek(memory, address, sizeof(int32_t)))

/* Whether the memory has this text, and the zero byte after it. */
bool peek_is_text(struct memory *memory, uint64_t address, const char *text);

/* The address of a runtime's symbol, or 0. */
struct exports {
    uint64_t (*find)(const struct exports *exports, const char *name);
};

/* Longer texts lose their ends. */
struct managed_frame {
    char function[256];
    char file[768]; /* for Java, the package's path and the source's name */
    uint32_t line;  /* 0 where there is none */
    bool is_entry;  /* native code called it */
};

enum managed_owner {
    MANAGED_BY_USER,
    MANAGED_BY_PACKAGE,
    MANAGED_BY_RUNTIME, /* the standard library, and the bindings of OpenCL and MPI */
};

enum managed_owner managed_owner_of(enum language language, const char *function, const char *file);

static inline uint64_t mix_key(uint64_t key, uint64_t value)
{
    key = (key * 31 + value) * 0x9E3779B97F4A7C15U;
    return key ^ key >> 29;
}

#endif
