/* The frames of CPython 3.9 to 3.14, read from its memory. No code of the interpreter runs. */
#ifndef CALLTAP_LANGUAGES_CPYTHON_H
#define CALLTAP_LANGUAGES_CPYTHON_H

#include "languages/frames.h"

#define CPYTHON_VERSIONS "3.9 to 3.14"

/* What every version exports, and no other library. */
#define CPYTHON_MARK "Py_GetVersion"

/* Where the fields are, by their structures. Those that a version lacks are 0. */
struct cpython_layout {
    uint16_t finalizing, interpreters;                     /* _PyRuntimeState */
    uint16_t next_interpreter, threads;                    /* PyInterpreterState */
    uint16_t next_thread, top_frame, thread_handle;        /* PyThreadState */
    uint16_t caller, code, instruction, owner;             /* a frame */
    uint16_t file, name, line_table, first_line, bytecode; /* PyCodeObject */
    uint16_t ascii_text;                                   /* PyASCIIObject */
};

struct cpython {
    unsigned minor;
    uint64_t runtime; /* the address of _PyRuntime */
    struct cpython_layout at;
};

/* False for a version or a build whose layout is not known. */
bool cpython_open(struct cpython *python, struct memory *memory, const struct exports *exports);

struct python_frame {
    uint64_t code;
    int64_t offset; /* of its instruction, in bytes */
    bool is_entry;
};

/* False where the memory did not hold a frame after all. */
bool cpython_describe(const struct cpython *python, struct memory *memory,
                      const struct python_frame *frame, struct managed_frame *described);

/* ---- Walking, which is inline so that an agent's reads are plain loads ---- */

#define CPYTHON_INLINE static inline __attribute__((always_inline))

#define PYTHON_OBJECT_SIZE 16 /* the offset of the length of a string or of bytes */
#define PYTHON_STRING_HASH 24
#define FIRST_NATIVE_OWNER 3 /* from 3.12, such a frame only marks a call from C */

/*
 * The innermost frame of a thread's state, or 0. The interpreter frees the states of daemon threads
 * once it has begun to end, though never their frames, so it is asked after each read of the state.
 */
CPYTHON_INLINE uint64_t cpython_top_frame(const struct cpython *python, struct memory *memory,
                                          uint64_t thread)
{
    if (peek_word(memory, python->runtime + python->at.finalizing))
        return 0;
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    uint64_t frame = peek_word(memory, thread + python->at.top_frame);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    if (!frame || peek_word(memory, python->runtime + python->at.finalizing))
        return 0;
    /* Two versions lead to it through a _PyCFrame. */
    if (python->minor == 11 || python->minor == 12)
        return peek_word(memory, frame + (python->minor == 11 ? sizeof frame : 0));
    return frame;
}

CPYTHON_INLINE bool cpython_marks_entry(const struct cpython *python, struct memory *memory,
                                        uint64_t address)
{
    return python->minor >= 12 && peek(memory, address + python->at.owner, 1) >= FIRST_NATIVE_OWNER;
}

/*
 * Reads the frame at `*address`, and moves that on to its caller. False for one that runs no Python
 * code.
 */
CPYTHON_INLINE bool cpython_read_frame(const struct cpython *python, struct memory *memory,
                                       uint64_t *address, struct python_frame *frame)
{
    const struct cpython_layout *at = &python->at;
    const uint64_t own = *address;
    *address = peek_word(memory, own + at->caller);
    /* From 3.14, the low bit says whether the reference is counted. */
    frame->code = peek_word(memory, own + at->code) & ~1ULL;
    if (!frame->code || cpython_marks_entry(python, memory, own))
        return false;
    if (python->minor < 11) {
        frame->offset = (int64_t)peek_int(memory, own + at->instruction) * (python->minor - 8);
        frame->is_entry = true;
        return true;
    }
    frame->offset =
        (int64_t)(peek_word(memory, own + at->instruction) - frame->code - at->bytecode);
    frame->is_entry = python->minor == 11
                          ? peek(memory, own + at->owner - 1, 1) != 0
                          : !*address || cpython_marks_entry(python, memory, *address);
    /* The stub that checks what __init__ returns has that name for its file too. */
    return peek_word(memory, frame->code + at->file) != peek_word(memory, frame->code + at->name) ||
           python->minor < 13;
}

/* The constants keep a small or zero value from erasing the other. */
CPYTHON_INLINE uint64_t folded_product(uint64_t first, uint64_t second)
{
    const __uint128_t product =
        (__uint128_t)(first ^ 0x9E3779B97F4A7C15U) * (second ^ 0xD1B54A32D192ED03U);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/*
 * Equal for frames that read the same. Code objects and their strings come and go at one address,
 * so it has something of each. Another process's strings would cost a system call apiece.
 */
CPYTHON_INLINE uint64_t cpython_key(const struct cpython *python, struct memory *memory,
                                    const struct python_frame *frame)
{
    const struct cpython_layout *at = &python->at;
    uint64_t file = peek_word(memory, frame->code + at->file),
             name = peek_word(memory, frame->code + at->name),
             lines = peek_word(memory, frame->code + at->line_table);
    if (!memory && file && name && lines) {
        file ^= peek_word(memory, file + PYTHON_OBJECT_SIZE) << 48;
        lines ^= peek_word(memory, lines + PYTHON_OBJECT_SIZE) << 48;
        name = peek_word(memory, name + PYTHON_STRING_HASH);
    }
    const uint64_t first_line = (uint32_t)peek_int(memory, frame->code + at->first_line);
    const uint64_t place =
        (uint64_t)frame->offset << 33 | (uint64_t)frame->is_entry << 32 | first_line;
    return mix_key(folded_product(frame->code, place) + folded_product(file, lines), name);
}

#endif
