/*
 * The frames of HotSpot, Java's usual virtual machine, read from its memory. It describes its own
 * structures for debuggers, in gHotSpotVMStructs. No code of the JVM runs, so a stack can be taken
 * in any state of its thread, and from outside.
 */
#ifndef CALLTAP_LANGUAGES_HOTSPOT_H
#define CALLTAP_LANGUAGES_HOTSPOT_H

#include "languages/frames.h"

#define HOTSPOT_VERSIONS "8 to 25"
#define HOTSPOT_NEWEST 25
#define HOTSPOT_MARK "gHotSpotVMStructs"

enum hotspot_field {
#define FIELD(id, ...) HOTSPOT_##id,
#include "languages/hotspot.def"
    HOTSPOT_FIELD_COUNT
};

#define HOTSPOT_ABSENT UINT64_MAX
#define MAX_CODE_HEAPS 4

struct hotspot {
    uint64_t fields[HOTSPOT_FIELD_COUNT]; /* offsets, sizes, and the addresses of static ones */
    unsigned version;
    uint64_t image, image_size; /* libjvm.so, for a walk with no `memory` */
    uint64_t call_stub_return;  /* in the stub through which the JVM calls Java */
    struct code_heap {
        uint64_t address, low, reserved, segments;
        unsigned segment_shift;
    } heaps[MAX_CODE_HEAPS];
};

/* False for a JVM that lacks a structure, or has not yet made its code cache. */
bool hotspot_open(struct hotspot *jvm, struct memory *memory, const struct exports *exports);

/* The address of the value of an -XX option, or 0. */
uint64_t hotspot_flag(const struct hotspot *jvm, struct memory *memory, const char *name);

/* A thread's registers in one of its frames, and as much of its stack as can be read. */
struct hotspot_cursor {
    uint64_t pc, sp, fp;
    uint64_t bytecode; /* the interpreter's register, where the thread was `interrupted` */
    bool interrupted;  /* else `pc` is a return address */
    bool has_moved;    /* on from the innermost frame */
    bool is_whole;     /* the walk has ended, in the stub that called the thread's first method */
    uint64_t stack_low, stack_high;
    const uint8_t *stack; /* the contents at stack_low */
};

/* One frame of the machine's stack. A compiled one may stand for several methods. */
struct java_frame {
    enum { JAVA_STUB, JAVA_INTERPRETED, JAVA_COMPILED } kind;
    bool is_in_runtime; /* it is the innermost, and has called the JVM's own code */
    uint64_t code;      /* a Method if interpreted, and else a CodeBlob */
    uint64_t position;  /* the address of its bytecode, or one in its instruction */
    uint64_t key;       /* equal for frames that read the same */
};

bool hotspot_has_code(const struct hotspot *jvm, uint64_t address);

/* Reads the cursor's frame, and moves on to its caller. False after the last that can be found. */
bool hotspot_next(const struct hotspot *jvm, struct memory *memory, struct hotspot_cursor *cursor,
                  struct java_frame *frame);

/* The innermost method is at `depth` 0, and then come those that it was inlined into. */
bool hotspot_describe(const struct hotspot *jvm, struct memory *memory,
                      const struct java_frame *frame, unsigned depth,
                      struct managed_frame *described);

/* ---- For this directory ---- */

#define HAS_FIELD(id) (jvm->fields[HOTSPOT_##id] != HOTSPOT_ABSENT)
#define FIELD_AT(object, id) ((object) + jvm->fields[HOTSPOT_##id])
#define WORD_FIELD(object, id) peek_word(memory, FIELD_AT(object, id))
#define INT_FIELD(object, id) ((uint64_t)(int64_t)peek_int(memory, FIELD_AT(object, id)))
#define SHORT_FIELD(object, id) peek(memory, FIELD_AT(object, id), sizeof(uint16_t))

static inline uint64_t hotspot_code_start(const struct hotspot *jvm, struct memory *memory,
                                          uint64_t blob)
{
    return HAS_FIELD(CODE_BEGIN) ? WORD_FIELD(blob, CODE_BEGIN)
                                 : blob + INT_FIELD(blob, CODE_OFFSET);
}

/* Where a Method's bytecode starts, if `position` is in it; else 0. */
uint64_t hotspot_bytecode_around(const struct hotspot *jvm, struct memory *memory, uint64_t method,
                                 uint64_t position);

#endif
