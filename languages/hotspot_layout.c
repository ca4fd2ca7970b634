/* Learning where a JVM keeps what, from the tables that it exports. */
#include "languages/hotspot.h"

#include "common/span.h"

#define MAX_ENTRIES 8192 /* of a table; a JVM has under 2,000 */
#define NAME_SIZE 48

static const struct {
    bool is_needed;
    char types[40], names[28];
} wanted[] = {
#define FIELD(id, is_needed, types, names) {is_needed, types, names},
#include "languages/hotspot.def"
};

static uint64_t exported(struct memory *memory, const struct exports *exports, const char *name)
{
    uint64_t address = exports->find(exports, name);
    return address ? peek_word(memory, address) : 0;
}

static struct span read_name(struct memory *memory, uint64_t address, char name[NAME_SIZE])
{
    size_t size = 0;
    while (address && size < NAME_SIZE && (name[size] = (char)peek(memory, address + size, 1)))
        size++;
    return (struct span){name, size};
}

static void take_field(struct hotspot *jvm, struct span type, struct span name, uint64_t value)
{
    for (unsigned i = 0; i < HOTSPOT_FIELD_COUNT; i++)
        if (span_matches_any(name, wanted[i].names) && span_matches_any(type, wanted[i].types))
            jvm->fields[i] = value;
}

static bool is_wanted_type(struct span type)
{
    for (unsigned i = 0; i < HOTSPOT_FIELD_COUNT; i++)
        if (memmem(wanted[i].types, strlen(wanted[i].types), type.data, type.size))
            return true;
    return false;
}

static void read_fields(struct hotspot *jvm, struct memory *memory, const struct exports *exports)
{
#define ENTRY(name) exported(memory, exports, "gHotSpotVMStructEntry" name)
    const uint64_t stride = ENTRY("ArrayStride"), type_at = ENTRY("TypeNameOffset"),
                   name_at = ENTRY("FieldNameOffset"), is_static_at = ENTRY("IsStaticOffset"),
                   offset_at = ENTRY("OffsetOffset"), address_at = ENTRY("AddressOffset");
#undef ENTRY
    char type_text[NAME_SIZE], name_text[NAME_SIZE];
    uint64_t entry = exported(memory, exports, HOTSPOT_MARK);
    for (unsigned left = MAX_ENTRIES; entry && left > 0; left--, entry += stride) {
        struct span type = read_name(memory, peek_word(memory, entry + type_at), type_text);
        if (type.size == 0)
            break;
        if (is_wanted_type(type))
            take_field(
                jvm, type, read_name(memory, peek_word(memory, entry + name_at), name_text),
                peek_word(memory, entry + (peek_int(memory, entry + is_static_at) ? address_at
                                                                                  : offset_at)));
    }
}

static void read_sizes(struct hotspot *jvm, struct memory *memory, const struct exports *exports)
{
    const uint64_t stride = exported(memory, exports, "gHotSpotVMTypeEntryArrayStride"),
                   type_at = exported(memory, exports, "gHotSpotVMTypeEntryTypeNameOffset"),
                   size_at = exported(memory, exports, "gHotSpotVMTypeEntrySizeOffset");
    char text[NAME_SIZE];
    uint64_t entry = exported(memory, exports, "gHotSpotVMTypes");
    for (unsigned left = MAX_ENTRIES; entry && left > 0; left--, entry += stride) {
        struct span type = read_name(memory, peek_word(memory, entry + type_at), text);
        if (type.size == 0)
            break;
        if (is_wanted_type(type))
            take_field(jvm, type, span_of("sizeof"), peek_word(memory, entry + size_at));
    }
}

static bool has_all_fields(const struct hotspot *jvm)
{
    for (unsigned i = 0; i < HOTSPOT_FIELD_COUNT; i++)
        if (wanted[i].is_needed && jvm->fields[i] == HOTSPOT_ABSENT)
            return false;
    return (HAS_FIELD(ONLY_HEAP) || HAS_FIELD(HEAPS)) &&
           (HAS_FIELD(CODE_BEGIN) || HAS_FIELD(CODE_OFFSET));
}

static struct code_heap read_heap(const struct hotspot *jvm, struct memory *memory, uint64_t heap)
{
    const uint64_t space = FIELD_AT(heap, HEAP_MEMORY), low = WORD_FIELD(space, SPACE_LOW);
    return (struct code_heap){heap, low, WORD_FIELD(space, SPACE_LIMIT) - low,
                              WORD_FIELD(FIELD_AT(heap, HEAP_SEGMENTS), SPACE_LOW),
                              INT_FIELD(heap, HEAP_SEGMENT_SHIFT) & 31};
}

bool hotspot_open(struct hotspot *jvm, struct memory *memory, const struct exports *exports)
{
    *jvm = (struct hotspot){0};
    memset(jvm->fields, 0xFF, sizeof jvm->fields);
    read_fields(jvm, memory, exports);
    read_sizes(jvm, memory, exports);
    if (!has_all_fields(jvm) || !(jvm->call_stub_return = WORD_FIELD(0, CALL_STUB_RETURN)))
        return false;
    /* Java 8 has one heap, and gives HotSpot's own version. */
    if (HAS_FIELD(ONLY_HEAP)) {
        jvm->version = 8;
        jvm->heaps[0] = read_heap(jvm, memory, WORD_FIELD(0, ONLY_HEAP));
        return true;
    }
    jvm->version = (unsigned)INT_FIELD(0, MAJOR_VERSION);
    const uint64_t heaps = WORD_FIELD(0, HEAPS), items = WORD_FIELD(heaps, ARRAY_ITEMS);
    for (uint64_t i = 0; i < INT_FIELD(heaps, ARRAY_LENGTH) && i < MAX_CODE_HEAPS; i++)
        jvm->heaps[i] = read_heap(jvm, memory, peek_word(memory, items + i * sizeof items));
    return true;
}

uint64_t hotspot_flag(const struct hotspot *jvm, struct memory *memory, const char *name)
{
    if (!HAS_FIELD(FLAGS) || !HAS_FIELD(FLAG_COUNT) || !HAS_FIELD(FLAG_VALUE))
        return 0;
    uint64_t flag = WORD_FIELD(0, FLAGS);
    for (uint64_t left = WORD_FIELD(0, FLAG_COUNT) % MAX_ENTRIES; left > 0; left--) {
        if (peek_is_text(memory, WORD_FIELD(flag, FLAG_NAME), name))
            return WORD_FIELD(flag, FLAG_VALUE);
        flag = FIELD_AT(flag, FLAG_SIZE);
    }
    return 0;
}
