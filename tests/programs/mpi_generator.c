/*
 * mpi_generator RUN RANKS STEPS writes the run of a job that is too large to start here. In each
 * step a rank computes, passes a message round a ring, and joins a sum. The rank two thirds of the
 * way round is slow. Each host has its own clock.
 */
#include "check.h"
#include "common/hash.h"
#include "formats/trace/chunk.h"
#include "formats/trace/entry.h"
#include "formats/trace/mpi_facts.h"
#include "formats/trace/record.h"

#include <sys/stat.h>

#define RANKS_ON_HOST 64
#define COMPUTE_NS 1000000ULL
#define DELAY_NS 500000ULL
#define LATENCY_NS 5000ULL
#define STEP_NS (COMPUTE_NS + DELAY_NS + 3 * LATENCY_NS)
#define BOOT_NS 1000000000ULL
#define EPOCH_NS 1700000000000000000ULL
#define MESSAGE_BYTES 4096
#define WORLD 1

/* These are the ids of functions, of their sites and of their names' blobs alike. */
enum { INIT = MPI_FACT_KINDS, SENDRECV, ALLREDUCE, FINALIZE, FUNCTIONS };

static const char *const prototypes[FUNCTIONS] = {
#define PROTOTYPE(kind, name, ...) \
    [FACT_##kind] = "void " #name "(text function, " #__VA_ARGS__ ")",
    MPI_FACTS(PROTOTYPE)[INIT] = "int MPI_Init(void)",
    [SENDRECV] = "int MPI_Sendrecv(void)",
    [ALLREDUCE] = "int MPI_Allreduce(void)",
    [FINALIZE] = "int MPI_Finalize(void)",
};

static uint64_t rank, ranks, steps;
static char host[32];
static FILE *trace, *journal;
static struct live_buffer buffer;
static struct record_history history;
static uint8_t data[LIVE_SLOT_SIZE - LIVE_DATA_OFFSET], entries[8192];
static struct entry entry;
static size_t entries_size;

static struct anchor anchor_at(uint64_t time_ns)
{
    return (struct anchor){0, time_ns, EPOCH_NS + time_ns + rank / RANKS_ON_HOST % 7 * 300000};
}

static void write_chunk(struct chunk_header header, const uint8_t *times, const uint8_t *body)
{
    static struct chunk_encoder encoder;
    CHECK(fwrite(encoder.output, chunk_encode(&encoder, header, times, body), 1, trace) == 1);
}

static void flush_records(void)
{
    buffer.anchor = anchor_at(buffer.latest);
    write_chunk(chunk_describe(&buffer, 0), data, data + buffer.times_capacity);
    buffer.published = published_pack(published_sequence(buffer.published) + 1, 0, 0);
    buffer.base = buffer.earliest = buffer.latest;
    history = (struct record_history){0};
}

static void add(uint32_t site, uint64_t start, uint64_t end, const uint64_t *values, size_t count)
{
    if (!record_fits(&buffer))
        flush_records();
    record_append(&buffer, data, &history,
                  &(struct record){site, .fact = site < INIT, .start = start, .end = end,
                                   .values = values, .count = (unsigned)count});
}

#define NUMBERS(...) (const uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}) / 8

static void put(const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        entry_number(&entry, numbers[i]);
}

static void define(enum entry_kind kind, const uint64_t *numbers, size_t count)
{
    entries_size += entry.start ? entry_end(&entry) : 0;
    entry_begin(&entry, entries + entries_size, sizeof entries - entries_size, kind);
    put(numbers, count);
}

static void flush_entries(uint32_t stream)
{
    struct live_buffer described = {
        .published = published_pack(0, 0, (uint32_t)(entries_size + entry_end(&entry)))};
    struct chunk_header header = chunk_describe(&described, stream);
    header.kind = stream == STREAM_STATE ? CHUNK_STATE : CHUNK_DEFINITIONS;
    write_chunk(header, entries, entries);
    entry = (struct entry){0};
    entries_size = 0;
}

static void write_definitions(void)
{
    struct anchor birth = anchor_at(BOOT_NS);
    define(DEFINE_PROCESS, NUMBERS(1000 + rank, 1));
    entry_anchor(&entry, &birth);
    put(NUMBERS(1));
    entry_text(&entry, host);
    put(NUMBERS(TRACE_CLOCK_MONOTONIC));
    entry_text(&entry, host);
    put(NUMBERS(1, 0, 0));
    entry_text(&entry, "generated");
    for (uint64_t id = 1; id < FUNCTIONS; id++) {
        define(DEFINE_FUNCTION, NUMBERS(id, id < INIT, CATEGORY_MPI));
        entry_text(&entry, "mpi");
        entry_text(&entry, prototypes[id]);
        define(DEFINE_SITE, NUMBERS(id, id, 0, 0));
        define(DEFINE_BLOB, NUMBERS(id));
        const char *name = strchr(prototypes[id], ' ') + 1;
        entry_bytes(&entry, name, strcspn(name, "("));
    }
    define(DEFINE_THREAD, NUMBERS(1, 1000 + rank, BOOT_NS, 0, 1));
    define(DEFINE_RANK, NUMBERS(rank, ranks));
    entry_text(&entry, "job");
    define(DEFINE_COMMUNICATOR, NUMBERS(WORLD, 0, ranks));
    flush_entries(STREAM_DEFINITIONS);
}

/* The ranks' times vary a little, as real ones do. */
static uint64_t compute_ns(uint64_t who, uint64_t step)
{
    uint64_t key[] = {who, step};
    return who == ranks * 2 / 3 ? COMPUTE_NS + DELAY_NS
                                : COMPUTE_NS - hash_bytes(key, sizeof key) % 1000;
}

static void write_step(uint64_t step, uint64_t begin)
{
    uint64_t left = (rank + ranks - 1) % ranks, right = (rank + 1) % ranks;
    uint64_t start = begin + compute_ns(rank, step), sent = begin + compute_ns(left, step);
    uint64_t end = (sent > start ? sent : start) + LATENCY_NS;
    add(SENDRECV, start, end, NULL, 0);
    add(FACT_SENT, start, end, NUMBERS(SENDRECV, WORLD, right + 1, 0, MESSAGE_BYTES + 1, 0));
    add(FACT_RECEIVED, start, end, NUMBERS(SENDRECV, WORLD, left + 1, 0, MESSAGE_BYTES + 1, 0));
    add(ALLREDUCE, end, begin + STEP_NS, NULL, 0);
    add(FACT_COLLECTIVE, end, begin + STEP_NS,
        NUMBERS(ALLREDUCE, WORLD, 0, 8 + 1, 8 + 1, 0, NEEDS_ALL, step + 1));
}

/* Returns when the process ends. */
static uint64_t write_records(void)
{
    uint64_t now = BOOT_NS + STEP_NS;
    buffer = (struct live_buffer){.times_capacity = sizeof data / 4,
                                  .body_capacity = sizeof data / 4 * 3,
                                  .thread = 1,
                                  .categories = CATEGORY_MPI};
    buffer.base = buffer.earliest = buffer.latest = BOOT_NS;
    add(INIT, BOOT_NS, now, NULL, 0);
    add(FACT_BEGAN, BOOT_NS, now, NUMBERS(INIT, 0, 1, 0));
    for (uint64_t step = 0; step < steps; step++, now += STEP_NS)
        write_step(step, now);
    add(FINALIZE, now, now + LATENCY_NS, NULL, 0);
    add(FACT_FINISHED, now, now + LATENCY_NS, NUMBERS(FINALIZE, steps * STEP_NS, 1));
    flush_records();
    define(STATE_END, NUMBERS(0, 0, 0));
    flush_entries(STREAM_STATE);
    return now + LATENCY_NS;
}

static void tell(enum entry_kind kind, uint64_t time_ns, const char *text)
{
    uint8_t memory[256];
    struct entry told;
    journal_begin(&told, memory, sizeof memory, kind,
                  &(struct journal_subject){1000 + rank, 1, anchor_at(time_ns)});
    if (kind != JOURNAL_FILES)
        entry_number(&told, kind == JOURNAL_START);
    if (text)
        entry_text(&told, text);
    CHECK(fwrite(memory, journal_end(&told), 1, journal) == 1);
}

static void write_rank(void)
{
    char name[64];
    sprintf(host, "node%d", (int)(rank / RANKS_ON_HOST));
    sprintf(name, "%s" JOURNAL_SUFFIX, host);
    CHECK(journal = fopen(name, "a"));
    sprintf(name, "%s-%d-0" TRACE_SUFFIX, host, (int)(1000 + rank));
    CHECK(trace = fopen(name, "w"));
    tell(JOURNAL_START, BOOT_NS, "generated");
    tell(JOURNAL_FILES, BOOT_NS, name);
    write_definitions();
    tell(JOURNAL_EXIT, write_records(), NULL);
    CHECK(fclose(trace) == 0 && fclose(journal) == 0);
}

int main(int argc, char **argv)
{
    CHECK(argc == 4 && mkdir(argv[1], 0700) == 0 && chdir(argv[1]) == 0);
    ranks = (uint64_t)number(argv[2]);
    steps = (uint64_t)number(argv[3]);
    for (rank = 0; rank < ranks; rank++)
        write_rank();
    return 0;
}
