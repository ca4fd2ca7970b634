/* The stream of definitions that records refer to. */
#include "common/hash.h"
#include "preload/runtime.h"

#define ENTRY_ROOM 512 /* for an entry's numbers, beside its texts */
#define MAX_BLOB 1024
#define BLOB_ID_BITS 24
#define BLOB_ID_MASK ((1U << BLOB_ID_BITS) - 1)
#define MAX_BLOBS (BLOB_ID_MASK / 2)
#define BLOB_PROBES 4

static uint8_t *definitions_data(void)
{
    return (uint8_t *)process.live + LIVE_DEFINITIONS_OFFSET;
}

static bool flush_locked(void)
{
    struct live_buffer *buffer = &process.live->definitions;
    buffer->anchor = clock_anchor();
    if (buffer_flush(buffer, definitions_data(), STREAM_DEFINITIONS) != 0)
        return false;
    process.records_need_definitions = false;
    return true;
}

void definitions_flush(bool with_threads)
{
    if (published_body(process.live->definitions.published) == 0 ||
        !(with_threads || process.records_need_definitions))
        return;
    calltap_lock(&process.definitions_lock);
    flush_locked();
    calltap_unlock(&process.definitions_lock);
}

bool definition_begin(struct entry *entry, enum entry_kind kind, size_t size)
{
    struct live_buffer *buffer = &process.live->definitions;
    size += ENTRY_ROOM;
    size = size < LIVE_DEFINITIONS_SIZE ? size : LIVE_DEFINITIONS_SIZE;
    if (published_body(buffer->published) + size > LIVE_DEFINITIONS_SIZE && !flush_locked())
        return false;
    process.records_need_definitions |=
        kind != DEFINE_THREAD && kind != DEFINE_THREAD_NAME && kind != DEFINE_THREAD_END;
    entry_begin(entry, definitions_data() + published_body(buffer->published), size, kind);
    return true;
}

void definition_end(struct entry *entry)
{
    struct live_buffer *buffer = &process.live->definitions;
    __atomic_store_n(&buffer->published, buffer->published + entry_end(entry), __ATOMIC_RELEASE);
}

bool definition_open(struct definition *definition, enum entry_kind kind, size_t size)
{
    if (!process_start() || !process_attach())
        return false;
    section_begin(&definition->section);
    calltap_lock(&process.definitions_lock);
    if (definition_begin(&definition->entry, kind, size))
        return true;
    calltap_unlock(&process.definitions_lock);
    section_end(&definition->section);
    return false;
}

void definition_close(struct definition *definition)
{
    definition_end(&definition->entry);
    calltap_unlock(&process.definitions_lock);
    section_end(&definition->section);
}

uint32_t calltap_blob(const void *bytes, size_t size)
{
    if (size > MAX_BLOB)
        NOTE_ONCE("texts were cut at 1 KiB");
    size = size < MAX_BLOB ? size : MAX_BLOB;
    /* The cache holds the top of a blob's hash over its id, at an index that the bottom picks. */
    uint64_t hash = hash_bytes(bytes, size), key = hash & ~(uint64_t)BLOB_ID_MASK;
    uint64_t *entry = &process.blobs[hash % BLOB_CACHE_SIZE];
    for (uint64_t probe = 0; probe < BLOB_PROBES; probe++) {
        uint64_t *candidate = &process.blobs[(hash + probe) % BLOB_CACHE_SIZE];
        uint64_t cached = __atomic_load_n(candidate, __ATOMIC_ACQUIRE);
        if (cached && (cached & ~(uint64_t)BLOB_ID_MASK) == key)
            return cached & BLOB_ID_MASK;
        if (!cached) {
            entry = candidate;
            break;
        }
    }
    struct definition definition;
    if (process.blob_count >= MAX_BLOBS || process.at_max_size ||
        !definition_open(&definition, DEFINE_BLOB, size))
        return UNKNOWN_BLOB;
    uint32_t id = ++process.blob_count;
    entry_number(&definition.entry, id);
    entry_bytes(&definition.entry, bytes, size);
    definition_close(&definition);
    if (id == MAX_BLOBS)
        calltap_note("its calls had over 8 million different texts; the later ones are unknown");
    __atomic_store_n(entry, key | id, __ATOMIC_RELEASE);
    return id;
}

uint32_t calltap_text(const char *text)
{
    return text ? calltap_blob(text, strnlen(text, MAX_BLOB + 1)) : 0;
}

void calltap_define_constant(const char *set, uint64_t value, const char *name)
{
    struct definition definition;
    if (!definition_open(&definition, DEFINE_CONSTANT, strlen(set) + strlen(name)))
        return;
    entry_text(&definition.entry, set);
    entry_number(&definition.entry, zigzag(value));
    entry_text(&definition.entry, name);
    definition_close(&definition);
}

void calltap_name_errno(int number)
{
    if (!__atomic_exchange_n(&process.errno_is_named[(uint8_t)number], true, __ATOMIC_RELAXED) &&
        errno_name(number))
        calltap_define_constant("errno", (uint64_t)number, errno_name(number));
}

void calltap_define_rank(unsigned rank, unsigned size, const char *job)
{
    struct definition definition;
    if (!definition_open(&definition, DEFINE_RANK, strlen(job)))
        return;
    entry_number(&definition.entry, rank);
    entry_number(&definition.entry, size);
    entry_text(&definition.entry, job);
    definition_close(&definition);
}

void calltap_define_communicator(uint32_t id, uint64_t identity, unsigned size)
{
    struct definition definition;
    if (!definition_open(&definition, DEFINE_COMMUNICATOR, 0))
        return;
    entry_number(&definition.entry, id);
    entry_number(&definition.entry, identity);
    entry_number(&definition.entry, size);
    definition_close(&definition);
}
