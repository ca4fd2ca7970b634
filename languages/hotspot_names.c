/* The methods and lines that a JVM's frame stands for. */
#include "languages/hotspot.h"

#define WORD sizeof(uint64_t)
#define MONITOR_ENTER 0xC2
#define HAS_LINE_TABLE 1
#define LONG_LINE_ENTRY 0xFF
#define MAX_LINE_ENTRIES 65536

/* ---- HotSpot's compressed numbers ---- */

struct stream {
    struct memory *memory;
    uint64_t at;
    unsigned excluded; /* from Java 20, no byte of a number is 0 */
};

static struct stream stream_at(const struct hotspot *jvm, struct memory *memory, uint64_t address)
{
    return (struct stream){memory, address, jvm->version >= 20};
}

/* Each byte but the last is one of the highest 64, and the next weighs 64 times as much. */
static uint32_t next_unsigned(struct stream *stream)
{
    uint32_t sum = 0;
    for (unsigned shift = 0; shift <= 24; shift += 6) {
        const uint32_t byte = (uint32_t)peek(stream->memory, stream->at++, 1);
        sum += (byte - stream->excluded) << shift;
        if (byte < 192)
            break;
    }
    return sum;
}

static uint32_t next_signed(struct stream *stream)
{
    const uint32_t number = next_unsigned(stream);
    return number >> 1 ^ -(number & 1);
}

/* ---- Methods ---- */

uint64_t hotspot_bytecode_around(const struct hotspot *jvm, struct memory *memory, uint64_t method,
                                 uint64_t position)
{
    const uint64_t constant = WORD_FIELD(method, CONSTANT_METHOD);
    const uint64_t start = FIELD_AT(constant, CONSTANT_METHOD_SIZE);
    return position - start < SHORT_FIELD(constant, BYTECODE_SIZE) ? start : 0;
}

/* The table follows the bytecode, in any order. The entry that starts nearest before counts. */
static uint32_t line_of(const struct hotspot *jvm, struct memory *memory, uint64_t constant,
                        uint32_t index)
{
    if (!(SHORT_FIELD(constant, METHOD_FLAGS) & HAS_LINE_TABLE))
        return 0;
    struct stream table =
        stream_at(jvm, memory,
                  FIELD_AT(constant, CONSTANT_METHOD_SIZE) + SHORT_FIELD(constant, BYTECODE_SIZE));
    uint32_t start = 0, line = 0, best_start = 0, best_line = 0;
    for (unsigned left = MAX_LINE_ENTRIES; left > 0; left--) {
        const uint32_t byte = (uint32_t)peek(memory, table.at++, 1);
        if (!byte)
            break;
        start += byte == LONG_LINE_ENTRY ? next_signed(&table) : byte >> 3;
        line += byte == LONG_LINE_ENTRY ? next_signed(&table) : byte & 7;
        if (start <= index && (start > best_start || !best_line)) {
            best_start = start;
            best_line = line;
        }
    }
    return best_line & UINT16_MAX;
}

/* Appends as much as fits. False for a symbol that is empty, or is none. */
static bool add_symbol(const struct hotspot *jvm, struct memory *memory, uint64_t symbol,
                       char *text, size_t size)
{
    const size_t used = strlen(text), room = size - used - 1;
    const size_t length = HAS_FIELD(SYMBOL_LENGTH) ? SHORT_FIELD(symbol, SYMBOL_LENGTH)
                                                   : SHORT_FIELD(symbol + 2, SYMBOL_PACKED_LENGTH);
    const size_t taken = length < room ? length : room;
    const bool found =
        length > 0 && memory->read(memory, FIELD_AT(symbol, SYMBOL_TEXT), text + used, taken);
    text[used + (found ? taken : 0)] = '\0';
    return found && strlen(text) == used + taken;
}

static uint64_t pool_symbol(const struct hotspot *jvm, struct memory *memory, uint64_t pool,
                            uint64_t index)
{
    return index ? peek_word(memory, FIELD_AT(pool, POOL_SIZE) + index * WORD) & ~1ULL : 0;
}

/* `Solver.step` in `org/example/Solver.java`. A class with no source stands for its file. */
static bool describe_method(const struct hotspot *jvm, struct memory *memory, uint64_t method,
                            uint32_t index, struct managed_frame *described)
{
    const uint64_t constant = WORD_FIELD(method, CONSTANT_METHOD);
    const uint64_t pool = WORD_FIELD(constant, METHOD_POOL), class = WORD_FIELD(pool, POOL_CLASS);
    const uint64_t source =
        pool_symbol(jvm, memory, pool,
                    HAS_FIELD(POOL_SOURCE_INDEX) ? SHORT_FIELD(pool, POOL_SOURCE_INDEX)
                                                 : SHORT_FIELD(class, CLASS_SOURCE_INDEX));
    char *file = described->file, *function = described->function;
    *file = '\0';
    if (!class ||
        !add_symbol(jvm, memory, WORD_FIELD(class, CLASS_NAME), file, sizeof described->file))
        return false;
    /* A hidden class has its address at the end, which would make each run's names differ. */
    char *address = strstr(file, "+0x");
    if (address)
        *address = '\0';
    char *simple = strrchr(file, '/') ? strrchr(file, '/') + 1 : file;
    strcpy(mempcpy(function, simple, strnlen(simple, sizeof described->function / 2)), ".");
    if (source) {
        *simple = '\0';
        add_symbol(jvm, memory, source, file, sizeof described->file);
    }
    described->line = line_of(jvm, memory, constant, index);
    return add_symbol(jvm, memory,
                      pool_symbol(jvm, memory, pool, SHORT_FIELD(constant, NAME_INDEX)), function,
                      sizeof described->function);
}

/* ---- Compiled code ---- */

/* Where the debug information of an nmethod is. */
struct sections {
    uint64_t pcs, pcs_end, scopes, metadata;
};

static struct sections sections_of(const struct hotspot *jvm, struct memory *memory, uint64_t blob)
{
    if (!HAS_FIELD(IMMUTABLE_DATA))
        return (struct sections){blob + INT_FIELD(blob, PCS_OFFSET),
                                 blob + INT_FIELD(blob, DEPENDENCIES_OFFSET),
                                 HAS_FIELD(SCOPES_BEGIN) ? WORD_FIELD(blob, SCOPES_BEGIN)
                                                         : blob + INT_FIELD(blob, SCOPES_OFFSET),
                                 blob + INT_FIELD(blob, METADATA_OFFSET)};
    /* From Java 23 it lies outside the code cache, and from 25 the list of methods does too. */
    const uint64_t data = WORD_FIELD(blob, IMMUTABLE_DATA);
    const uint64_t scopes = data + INT_FIELD(blob, SCOPES_OFFSET);
    return (struct sections){data + INT_FIELD(blob, PCS_OFFSET), scopes, scopes,
                             HAS_FIELD(MUTABLE_DATA)
                                 ? WORD_FIELD(blob, MUTABLE_DATA) + INT_FIELD(blob, RELOCATION_SIZE)
                                 : blob + INT_FIELD(blob, DATA_OFFSET) +
                                       SHORT_FIELD(blob, METADATA_OFFSET)};
}

/* Each PcDesc describes the instructions that end at it. 0 where none does. */
static uint32_t scope_at(const struct hotspot *jvm, struct memory *memory,
                         const struct sections *sections, uint64_t offset)
{
    const uint64_t size = jvm->fields[HOTSPOT_PC_SIZE];
    const uint64_t count = size ? (uint32_t)(sections->pcs_end - sections->pcs) / size : 0;
    uint64_t low = 0;
    for (uint64_t high = count; low < high;) {
        const uint64_t middle = low + (high - low) / 2;
        if ((int64_t)INT_FIELD(sections->pcs + middle * size, PC_OFFSET) <= (int64_t)offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count ? (uint32_t)INT_FIELD(sections->pcs + low * size, PC_SCOPE) : 0;
}

static bool describe_compiled(const struct hotspot *jvm, struct memory *memory,
                              const struct java_frame *frame, unsigned depth,
                              struct managed_frame *described)
{
    const struct sections sections = sections_of(jvm, memory, frame->code);
    uint32_t scope = scope_at(jvm, memory, &sections,
                              frame->position - hotspot_code_start(jvm, memory, frame->code));
    if (!scope && depth == 0 &&
        describe_method(jvm, memory, WORD_FIELD(frame->code, METHOD), 0, described)) {
        described->line = 0;
        return true;
    }
    /* A scope has its caller's offset, its method's number, and its bytecode's index plus 1. */
    for (; scope; depth--) {
        struct stream stream = stream_at(jvm, memory, sections.scopes + scope);
        scope = next_unsigned(&stream);
        if (depth > 0)
            continue;
        const uint32_t method = next_unsigned(&stream), index = next_unsigned(&stream);
        return describe_method(jvm, memory,
                               peek_word(memory, sections.metadata + (method - 1) * WORD),
                               index - (index > 0), described);
    }
    return false;
}

static bool describe_stub(const struct hotspot *jvm, struct memory *memory, uint64_t blob,
                          struct managed_frame *described)
{
    uint64_t name = WORD_FIELD(blob, BLOB_NAME);
    char *at = described->function;
    *at++ = '[';
    while (at + 2 < described->function + sizeof described->function &&
           (*at = (char)peek(memory, name++, 1)))
        at++;
    strcpy(at, "]");
    described->file[0] = '\0';
    described->line = 0;
    return true;
}

bool hotspot_describe(const struct hotspot *jvm, struct memory *memory,
                      const struct java_frame *frame, unsigned depth,
                      struct managed_frame *described)
{
    described->is_entry = false;
    if (frame->kind == JAVA_COMPILED)
        return describe_compiled(jvm, memory, frame, depth, described);
    if (depth > 0)
        return false;
    if (frame->kind == JAVA_STUB)
        return describe_stub(jvm, memory, frame->code, described);
    const uint64_t start = hotspot_bytecode_around(jvm, memory, frame->code, frame->position);
    uint32_t index = (uint32_t)(frame->position - start);
    /* The interpreter steps past this bytecode before it waits for the monitor. */
    if (start && index > 0 && frame->is_in_runtime &&
        peek(memory, frame->position - 1, 1) == MONITOR_ENTER)
        index--;
    if (!describe_method(jvm, memory, frame->code, index, described))
        return false;
    described->line = start ? described->line : 0;
    return true;
}
