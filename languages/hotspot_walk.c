/*
 * From one of a JVM's frames to its caller's. Compiled code has no frame pointer, but each piece
 * of it knows the size of its frame. Only the code cache and the thread's stack are read on trust.
 */
#include "languages/hotspot.h"

#define WORD sizeof(uint64_t)
#define FREE_SEGMENT 0xFF

/* In words from the frame pointer. */
#define INTERPRETER_SENDER_SP (-1)
#define INTERPRETER_METHOD (-3)
#ifdef __aarch64__
#define INTERPRETER_BYTECODE(version) ((version) > 8 ? -9 : -7)
#define CALL_WRAPPER (-8)
#else
#define INTERPRETER_BYTECODE(version) ((version) > 8 ? -8 : -7)
#define CALL_WRAPPER (-6)
#endif

/* The first 8 bytes of the names of blobs. */
#define NAME_OF_COMPILED 0x00646F6874656D6E    /* "nmethod" */
#define NAME_OF_NATIVE 0x6E2065766974616E      /* "native nmethod" */
#define NAME_OF_INTERPRETER 0x6572707265746E49 /* "Interpreter" */

/* 0 outside the part of the stack that is known. */
static uint64_t stack_word(const struct hotspot_cursor *cursor, uint64_t base, int64_t index)
{
    const uint64_t address = base + (uint64_t)index * WORD;
    uint64_t value = 0;
    if (address >= cursor->stack_low && address < cursor->stack_high &&
        cursor->stack_high - address >= WORD)
        memcpy(&value, cursor->stack + (address - cursor->stack_low), WORD);
    return value;
}

static const struct code_heap *heap_of(const struct hotspot *jvm, uint64_t address)
{
    for (const struct code_heap *heap = jvm->heaps; heap < jvm->heaps + MAX_CODE_HEAPS; heap++)
        if (address - heap->low < heap->reserved)
            return heap;
    return NULL;
}

bool hotspot_has_code(const struct hotspot *jvm, uint64_t address)
{
    return heap_of(jvm, address) != NULL;
}

/* Each segment's byte says how far back to look for its block's first. 0 where there is none. */
static inline __attribute__((always_inline)) uint64_t blob_at(const struct hotspot *jvm,
                                                              struct memory *memory, uint64_t pc)
{
    const struct code_heap *heap = heap_of(jvm, pc);
    if (!heap || pc >= WORD_FIELD(FIELD_AT(heap->address, HEAP_MEMORY), SPACE_HIGH))
        return 0;
    uint64_t segment = (pc - heap->low) >> heap->segment_shift;
    for (uint64_t back; (back = peek(memory, heap->segments + segment, 1)); segment -= back)
        if (back == FREE_SEGMENT || back > segment)
            return 0;
    const uint64_t block = heap->low + (segment << heap->segment_shift);
    return peek(memory, FIELD_AT(block, BLOCK_USED), 1) ? FIELD_AT(block, BLOCK_SIZE) : 0;
}

/* The caller's frame starts at `sp`, after the return address and the saved frame pointer. */
static void leave_frame(struct hotspot_cursor *cursor, uint64_t sp)
{
    cursor->pc = sp > cursor->sp ? stack_word(cursor, sp, -1) : 0;
    cursor->fp = stack_word(cursor, sp, -2);
    cursor->sp = sp;
}

/* The JVM has called Java, and has noted where Java had called it, if it had. */
static bool leave_call_stub(const struct hotspot *jvm, struct hotspot_cursor *cursor)
{
    const uint64_t wrapper = stack_word(cursor, cursor->fp, CALL_WRAPPER);
    const uint64_t anchor = FIELD_AT(wrapper, CALL_ANCHOR);
    const uint64_t sp = stack_word(cursor, FIELD_AT(anchor, ANCHOR_SP), 0),
                   pc = stack_word(cursor, FIELD_AT(anchor, ANCHOR_PC), 0);
    cursor->is_whole = !sp && wrapper > cursor->sp && anchor + sizeof sp <= cursor->stack_high;
    if (!sp)
        return false;
    cursor->pc = sp <= cursor->sp ? 0 : pc ? pc : stack_word(cursor, sp, -1);
    cursor->fp = stack_word(cursor, FIELD_AT(anchor, ANCHOR_FP), 0);
    cursor->sp = sp;
    return true;
}

/* ---- A thread that a sample has caught between two frames ---- */

#ifdef __x86_64__
/* Code leaves by `add $N, %rsp`, `pop %rbp`, a test for a safepoint, and `ret`. */
static int words_in_epilogue(struct memory *memory, uint64_t pc)
{
    enum { POP = 0x5D, RETURN = 0xC3, LONGEST_TEST = 18 };
    for (uint64_t pop = pc; pop + LONGEST_TEST >= pc; pop--) {
        const uint64_t byte = peek(memory, pop, 1);
        if (byte == POP &&
            (peek(memory, pop - 4, 3) == 0xC48348 || peek(memory, pop - 7, 3) == 0xC48148))
            return pop == pc ? 2 : 1;
        if (byte == RETURN && pop < pc)
            break;
    }
    return 0;
}
#else
#define words_in_epilogue(memory, pc) 0
#endif

/* With nothing but the return address on the stack, or that and the frame pointer. */
static bool leave_unbuilt(const struct hotspot *jvm, struct hotspot_cursor *cursor, int words)
{
    const uint64_t fp = cursor->fp;
    if (!hotspot_has_code(jvm, stack_word(cursor, cursor->sp, words - 1)))
        return false;
    leave_frame(cursor, cursor->sp + (uint64_t)words * WORD);
    cursor->fp = words == 1 ? fp : cursor->fp;
    return true;
}

static bool leave_interrupted(const struct hotspot *jvm, struct memory *memory,
                              struct hotspot_cursor *cursor, uint64_t blob, uint64_t frame_size)
{
    if (frame_size == 0)
        return cursor->fp - cursor->sp > 64 * WORD && leave_unbuilt(jvm, cursor, 1);
    const int64_t complete = jvm->version < 23 ? (int64_t)INT_FIELD(blob, FRAME_COMPLETE)
                                               : (int16_t)SHORT_FIELD(blob, FRAME_COMPLETE);
    if ((int64_t)(cursor->pc - hotspot_code_start(jvm, memory, blob)) < complete)
        return leave_unbuilt(jvm, cursor, 1) || leave_unbuilt(jvm, cursor, 2);
    const int words = words_in_epilogue(memory, cursor->pc);
    return words > 0 && leave_unbuilt(jvm, cursor, words);
}

/* ---- Frames ---- */

static void read_interpreted(const struct hotspot *jvm, struct memory *memory,
                             struct hotspot_cursor *cursor, struct java_frame *frame)
{
    const uint64_t fp = cursor->fp, sender_sp = stack_word(cursor, fp, INTERPRETER_SENDER_SP);
    frame->kind = JAVA_INTERPRETED;
    frame->code = stack_word(cursor, fp, INTERPRETER_METHOD);
    frame->position = stack_word(cursor, fp, INTERPRETER_BYTECODE(jvm->version));
    /* The frame has the position of its latest call only. */
    if (cursor->interrupted && hotspot_bytecode_around(jvm, memory, frame->code, cursor->bytecode))
        frame->position = cursor->bytecode;
    frame->is_in_runtime = !cursor->has_moved && !cursor->interrupted;
    frame->key = mix_key(frame->code + frame->is_in_runtime, frame->position);
    leave_frame(cursor, fp + 2 * WORD);
    cursor->sp = sender_sp > cursor->sp ? sender_sp : cursor->sp;
}

static inline __attribute__((always_inline)) bool next_frame(const struct hotspot *jvm,
                                                             struct memory *memory,
                                                             struct hotspot_cursor *cursor,
                                                             struct java_frame *frame)
{
    if (cursor->pc == jvm->call_stub_return && !leave_call_stub(jvm, cursor))
        return false;
    const uint64_t blob = blob_at(jvm, memory, cursor->pc - !cursor->interrupted);
    const uint64_t name = blob ? WORD_FIELD(blob, BLOB_NAME) : 0;
    if (!name)
        return false;
    const uint64_t initials =
        memory || name - jvm->image < jvm->image_size ? peek_word(memory, name) : 0;
    if (initials == NAME_OF_INTERPRETER) {
        read_interpreted(jvm, memory, cursor, frame);
        return true;
    }
    *frame = (struct java_frame){JAVA_STUB, false, blob, cursor->pc - !cursor->interrupted,
                                 mix_key(blob, name)};
    if (initials == NAME_OF_COMPILED || initials == NAME_OF_NATIVE) {
        frame->kind = JAVA_COMPILED;
        /* A frame that is to be deoptimised returns to a stub, and keeps its own address aside. */
        if (!cursor->interrupted && initials == NAME_OF_COMPILED &&
            cursor->pc >= blob + INT_FIELD(blob, STUB_OFFSET))
            frame->position = stack_word(cursor, cursor->sp + INT_FIELD(blob, ORIGINAL_PC), 0) - 1;
        frame->key = mix_key(frame->position, INT_FIELD(blob, COMPILE_ID) << 48);
    }
    const int64_t words = (int64_t)INT_FIELD(blob, FRAME_SIZE);
    const uint64_t size = words > 0 ? (uint64_t)words * WORD : 0;
    if (!cursor->interrupted || !leave_interrupted(jvm, memory, cursor, blob, size))
        leave_frame(cursor, size ? cursor->sp + size : cursor->fp + 2 * WORD);
    return true;
}

bool hotspot_next(const struct hotspot *jvm, struct memory *memory, struct hotspot_cursor *cursor,
                  struct java_frame *frame)
{
    const bool found =
        memory ? next_frame(jvm, memory, cursor, frame) : next_frame(jvm, NULL, cursor, frame);
    cursor->interrupted = false;
    cursor->has_moved = true;
    return found;
}
