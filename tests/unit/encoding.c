/* What is encoded is decoded: properties of records, chunks and entries, on seeded random input. */
#include "formats/trace/decoder.h"
#include "formats/trace/loading.h"

#include <errno.h>
#include <setjmp.h>

#include <cmocka.h>

#define ROUNDS 200
#define MAX_RECORDS 30000
#define SITES 300
#define CAPACITY 30720

static uint64_t seed = 1;

static uint64_t random_bits(void)
{
    seed ^= seed << 13;
    seed ^= seed >> 7;
    seed ^= seed << 17;
    return seed;
}

/* Of any magnitude, so that every length of varint comes up. */
static uint64_t random_number(unsigned bits)
{
    return random_bits() >> (63 - random_bits() % bits);
}

struct written {
    struct record record;
    uint64_t values[RECORD_MAX_VALUES];
};

static struct function functions[SITES];
static struct site sites[SITES];
static struct written written[MAX_RECORDS];
static uint8_t data[2 * CAPACITY];
static struct chunk_encoder encoder;
static struct chunk_reader reader;

static void invent(struct written *next, const struct record *previous, uint64_t latest)
{
    struct record *record = &next->record;
    uint32_t site = 1 + (uint32_t)(random_number(9) % (SITES - 1));
    bool unusual = random_bits() % 4 == 0;
    *record = (struct record){.site = site,
                              .fact = functions[site].fact,
                              .values = next->values,
                              .count = functions[site].prototype.count};
    record->start =
        unusual && random_bits() % 2 ? latest - random_number(20) : latest + random_number(20);
    record->end = record->start + random_number(20);
    if (record->fact && previous && unusual) {
        record->start = previous->start;
        record->end = previous->end;
    } else if (unusual) {
        record->flags =
            random_bits() & (RECORD_FAILED | RECORD_UNWOUND | RECORD_POLLS | RECORD_INNER);
        record->result = random_bits() % 2 ? random_number(64) : -random_number(8);
        record->depth = (uint32_t)random_number(4);
    }
    for (unsigned i = 0; i < record->count; i++)
        next->values[i] = random_number(64);
}

/* Fills a buffer, by both of the writer's ways, and returns the number of records. */
static size_t fill(struct live_buffer *buffer)
{
    struct record_history history = {0};
    size_t count = 0, wanted = 1 + random_number(15);
    *buffer = (struct live_buffer){.times_capacity = CAPACITY, .body_capacity = CAPACITY};
    buffer->base = buffer->earliest = buffer->latest = 1ULL << 40;
    for (; count < wanted && count < MAX_RECORDS && record_fits(buffer); count++) {
        const struct record *record = &written[count].record;
        invent(&written[count], count ? &written[count - 1].record : NULL, buffer->latest);
        if (record->fact || record->flags || record->result || record->depth ||
            record->start < buffer->latest) {
            record_append(buffer, data, &history, record);
            continue;
        }
        record_append_plain(buffer, data, &history, buffer->published, record->site,
                            record->start - buffer->latest, record->end - record->start,
                            record->values, record->count);
        buffer->latest = record->end;
        history.start = record->start;
    }
    return count;
}

static size_t encode(const struct live_buffer *buffer)
{
    return chunk_encode(&encoder, chunk_describe(buffer, 0), data, data + CAPACITY);
}

static int decode(size_t size)
{
    int header_size = chunk_parse_header(encoder.output, size, &reader.header);
    if (header_size < 0 || reader.header.payload_size != size - (size_t)header_size)
        return header_size < 0 ? header_size : -EBADMSG;
    return chunk_decode(&reader.header, encoder.output + header_size, reader.times, reader.body);
}

static void assert_same(const struct event *event, const struct record *record)
{
    assert_int_equal(event->site_id, record->site);
    assert_int_equal(event->start_ns, record->start);
    assert_int_equal(event->duration_ns, record->end - record->start);
    assert_int_equal(event->flags & (RECORD_FAILED | RECORD_UNWOUND | RECORD_POLLS | RECORD_INNER),
                     record->flags);
    assert_int_equal(event->result, record->result);
    assert_int_equal(event->depth, record->depth);
    for (unsigned i = 0; i < record->count; i++)
        assert_int_equal(event->values[i], record->values[i]);
}

static void records_come_back_the_same(void **state)
{
    (void)state;
    struct process process = {.sites = {sites, SITES, SITES}, .timebase = {.scale = 1}};
    for (int round = 0; round < ROUNDS; round++) {
        struct live_buffer buffer;
        struct record_history history;
        struct event event;
        size_t count = fill(&buffer);
        assert_int_equal(decode(encode(&buffer)), 0);
        struct decoder decoder = decoder_begin(&reader, &history, &process);
        for (size_t i = 0; i < count; i++) {
            assert_true(decoder_next(&decoder, &event, true));
            assert_same(&event, &written[i].record);
            assert_true(written[i].record.start >= reader.header.earliest);
            assert_true(written[i].record.end <= reader.header.latest);
        }
        assert_false(decoder_next(&decoder, &event, true));
        assert_true(decoder_succeeded(&decoder));
    }
}

static void any_flipped_bit_is_noticed(void **state)
{
    (void)state;
    for (int round = 0; round < 10 * ROUNDS; round++) {
        struct live_buffer buffer;
        fill(&buffer);
        size_t size = encode(&buffer);
        encoder.output[random_number(17) % size] ^= (uint8_t)(1 << random_bits() % 8);
        assert_int_equal(decode(size), -EBADMSG);
    }
}

static void a_newer_chunk_is_told_from_a_damaged_one(void **state)
{
    (void)state;
    struct live_buffer buffer;
    struct chunk_header header;
    fill(&buffer);
    encode(&buffer);
    memcpy(&header, encoder.output, sizeof header);
    header.version++;
    header.checksum =
        trace_checksum(&header.magic, sizeof header - offsetof(struct chunk_header, magic));
    assert_int_equal(
        chunk_parse_header((uint8_t *)&header, sizeof header, &(struct chunk_header){0}), -EPROTO);
}

static void entries_come_back_the_same_or_cut(void **state)
{
    (void)state;
    for (int round = 0; round < 10 * ROUNDS; round++) {
        size_t room = 128 + random_number(11), size = random_number(11);
        uint64_t first = random_number(64), last = random_number(64);
        uint8_t *memory OWNED = allocate(room);
        struct entry entry;
        struct cursor fields;
        unsigned kind;
        entry_begin(&entry, memory, room, DEFINE_BLOB);
        entry_number(&entry, first);
        entry_bytes(&entry, data, size);
        entry_number(&entry, last);
        struct cursor entries = {.at = memory, .end = memory + entry_end(&entry)};
        assert_true(entry_next(&entries, &kind, &fields));
        assert_int_equal(varint_get(&fields), first);
        struct bytes bytes = entry_get_bytes(&fields);
        assert_true(bytes.size == size || (bytes.size < size && size + 128 > room));
        assert_memory_equal(bytes.data, data, bytes.size);
        assert_int_equal(varint_get(&fields), last);
    }
}

static void unknown_kinds_and_fields_are_skipped(void **state)
{
    (void)state;
    uint8_t memory[512];
    struct entry entry;
    struct run run = {0};
    struct process *process = run_add_process(&run, "host", &(struct journal_subject){0});
    entry_begin(&entry, memory, sizeof memory / 2, (enum entry_kind)999);
    entry_text(&entry, "from a later version");
    size_t size = entry_end(&entry);
    entry_begin(&entry, memory + size, sizeof memory / 2, DEFINE_RANK);
    entry_number(&entry, 3);
    entry_number(&entry, 8);
    entry_text(&entry, "job");
    entry_number(&entry, 12345);
    size += entry_end(&entry);
    assert_true(definitions_parse(&run, process, (struct bytes){memory, size}));
    assert_int_equal(process->rank, 3);
    run_close(&run);
}

int main(void)
{
    for (unsigned id = 1; id < SITES; id++) {
        functions[id] =
            (struct function){.fact = id % 5 == 0, .prototype.count = id % (RECORD_MAX_VALUES + 1)};
        sites[id].function = &functions[id];
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_come_back_the_same),
        cmocka_unit_test(any_flipped_bit_is_noticed),
        cmocka_unit_test(a_newer_chunk_is_told_from_a_damaged_one),
        cmocka_unit_test(entries_come_back_the_same_or_cut),
        cmocka_unit_test(unknown_kinds_and_fields_are_skipped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
