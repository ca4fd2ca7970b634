#include "languages/cpython.h"

#define OLDEST_MINOR 9
#define NEWEST_MINOR 14
#define FIRST_WITH_OFFSETS 13
#define FINAL_RELEASE 0xF

#define OFFSETS_COOKIE 0x7970677562656478 /* "xdebugpy" */
#define OFFSETS_FREE_THREADED 16

#define OBJECT_TYPE 8
#define TYPE_NAME 24
#define BYTES_CONTENTS 32
#define STRING_STATE 32
#define STRING_IS_COMPACT 0x20
#define STRING_IS_ASCII 0x40

/* From 3.13, the interpreter lists its offsets at the start of _PyRuntime, and these say where. */
/* clang-format off */
static const struct cpython_layout layouts[] = {
    /* runtime  interpreter  thread          frame                code                      text */
    {16, 32,    0, 8,        8, 24, 176,     24, 32, 104, 0,      104, 112, 120, 40, 0,     48},
    {16, 32,    0, 8,        8, 24, 176,     24, 32, 96, 0,       104, 112, 120, 40, 0,     48},
    {24, 40,    0, 16,       8, 56, 152,     48, 32, 56, 69,      112, 120, 136, 72, 184,   48},
    {24, 40,    0, 72,       8, 56, 136,     8, 0, 56, 70,        112, 120, 136, 68, 192,   40},
    {32, 40,    64, 72,      168, 184, 192,  232, 240, 248, 264,  280, 288, 304, 312, 344,  560},
    {32, 40,    64, 72,      192, 208, 216,  256, 264, 272, 288,  320, 328, 344, 352, 384,  640},
};
/* clang-format on */

/* 0 for a version that is no final release. The older ones are known by what each added. */
static unsigned minor_version(struct memory *memory, const struct exports *exports)
{
    uint64_t address = exports->find(exports, "Py_Version");
    if (!address)
        return exports->find(exports, "Py_NewRef")       ? 10
               : exports->find(exports, "PyCMethod_New") ? 9
                                                         : 0;
    uint64_t version = peek_word(memory, address);
    return version >> 24 == 3 && (version >> 4 & 0xF) == FINAL_RELEASE ? version >> 16 & 0xFF : 0;
}

static bool read_offsets(struct cpython *python, struct memory *memory)
{
    uint16_t offsets[sizeof python->at / sizeof(uint16_t)];
    if (peek_word(memory, python->runtime) != OFFSETS_COOKIE ||
        peek_word(memory, python->runtime + OFFSETS_FREE_THREADED))
        return false;
    memcpy(offsets, &python->at, sizeof offsets);
    for (size_t i = 0; i < sizeof offsets / sizeof *offsets; i++)
        offsets[i] = (uint16_t)peek_word(memory, python->runtime + offsets[i]);
    memcpy(&python->at, offsets, sizeof offsets);
    return true;
}

bool cpython_open(struct cpython *python, struct memory *memory, const struct exports *exports)
{
    python->minor = minor_version(memory, exports);
    python->runtime = exports->find(exports, "_PyRuntime");
    if (!python->runtime || python->minor < OLDEST_MINOR || python->minor > NEWEST_MINOR)
        return false;
    python->at = layouts[python->minor - OLDEST_MINOR];
    /* Before that, a build with --with-trace-refs had two more words in every object. */
    return python->minor >= FIRST_WITH_OFFSETS ? read_offsets(python, memory)
                                               : !exports->find(exports, "_Py_ForgetReference");
}

/* ---- Names ---- */

static bool has_type(struct memory *memory, uint64_t object, const char *name)
{
    return peek_is_text(
        memory, peek_word(memory, peek_word(memory, object + OBJECT_TYPE) + TYPE_NAME), name);
}

/* A byte of a file's name that was no UTF-8 has become a surrogate, and becomes that byte again. */
static char *put_utf8(char *at, uint32_t letter)
{
    if (letter < 0x80 || letter - 0xDC80 < 0x80) {
        *at++ = (char)letter;
        return at;
    }
    int more = letter < 0x800 ? 1 : letter < 0x10000 ? 2 : 3;
    *at++ = (char)(0xFF80 >> more | letter >> 6 * more);
    while (more-- > 0)
        *at++ = (char)(0x80 | (letter >> 6 * more & 0x3F));
    return at;
}

static bool read_string(const struct cpython *python, struct memory *memory, uint64_t string,
                        char *text, size_t size)
{
    const uint64_t state = peek(memory, string + STRING_STATE, 1), width = state >> 2 & 7;
    uint64_t letter = string + python->at.ascii_text;
    if (!(state & STRING_IS_COMPACT) || width > sizeof(uint32_t) ||
        !has_type(memory, string, "str"))
        return false;
    if (!(state & STRING_IS_ASCII))
        letter += python->minor < 12 ? 24 : 16;
    char *at = text;
    for (uint64_t left = peek_word(memory, string + PYTHON_OBJECT_SIZE);
         left > 0 && at + sizeof(uint32_t) < text + size; left--, letter += width)
        at = put_utf8(at, (uint32_t)peek(memory, letter, width));
    *at = '\0';
    return true;
}

/* ---- Lines. An instruction that has none gets that of the one before. ---- */

struct line_table {
    struct memory *memory;
    uint64_t at, end;
};

static uint8_t next_byte(struct line_table *table)
{
    return table->at < table->end ? (uint8_t)peek(table->memory, table->at++, 1) : 0;
}

/* Pairs of bytes. In 3.9 the first is the distance to a new line, and in 3.10 that line's length.
 */
static int64_t lines_by_pairs(struct line_table *table, int64_t offset, bool lengths)
{
    int64_t lines = 0;
    for (int64_t start = 0; table->at < table->end;) {
        const int64_t end = start + next_byte(table);
        const int8_t step = (int8_t)next_byte(table);
        if ((lengths ? start : end) > offset)
            break;
        lines += lengths && step == INT8_MIN ? 0 : step;
        start = end;
    }
    return lines;
}

static int64_t signed_varint(struct line_table *table)
{
    uint64_t value = 0, byte = 0x40;
    for (unsigned shift = 0; byte & 0x40 && shift < 36; shift += 6)
        value |= ((byte = next_byte(table)) & 0x3F) << shift;
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* From 3.11. Only an entry's first byte has its top bit set, and has its form and its length. */
static int64_t lines_by_locations(struct line_table *table, int64_t offset)
{
    enum { ONE_LINE = 10, NO_COLUMNS = 13, NO_LOCATION = 15 };
    int64_t lines = 0;
    for (int64_t start = 0; table->at < table->end && start <= offset;) {
        const unsigned first = next_byte(table), form = first >> 3 & 15;
        if (!(first & 0x80))
            continue;
        start += 2 * ((int64_t)(first & 7) + 1);
        if (form >= ONE_LINE && form != NO_LOCATION)
            lines += form < NO_COLUMNS ? form - ONE_LINE : signed_varint(table);
    }
    return lines;
}

bool cpython_describe(const struct cpython *python, struct memory *memory,
                      const struct python_frame *frame, struct managed_frame *described)
{
    const struct cpython_layout *at = &python->at;
    const uint64_t lines = peek_word(memory, frame->code + at->line_table);
    if (!has_type(memory, frame->code, "code") || !has_type(memory, lines, "bytes") ||
        !read_string(python, memory, peek_word(memory, frame->code + at->name), described->function,
                     sizeof described->function) ||
        !read_string(python, memory, peek_word(memory, frame->code + at->file), described->file,
                     sizeof described->file))
        return false;
    struct line_table table = {memory, lines + BYTES_CONTENTS,
                               lines + BYTES_CONTENTS +
                                   (uint32_t)peek_word(memory, lines + PYTHON_OBJECT_SIZE)};
    int64_t line = peek_int(memory, frame->code + at->first_line) +
                   (python->minor < 11 ? lines_by_pairs(&table, frame->offset, python->minor == 10)
                                       : lines_by_locations(&table, frame->offset));
    described->line = line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
    described->is_entry = frame->is_entry;
    return true;
}
