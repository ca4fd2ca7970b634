/* Putting the parts of an input together as the files of a run. */
#include "fuzzing.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

#define MARK_SIZE (sizeof PART_MARK - 1)
#define MAX_FILES 32
#define MAX_OFFSET (8 * LIVE_SLOT_SIZE)

static const uint8_t *find_mark(const uint8_t *at, const uint8_t *end)
{
    for (; (at = memchr(at, PART_MARK[0], (size_t)(end - at))); at++)
        if ((size_t)(end - at) > MARK_SIZE && memcmp(at, PART_MARK, MARK_SIZE) == 0)
            return at;
    return end;
}

bool part_next(struct bytes *input, struct part *part)
{
    const uint8_t *end = input->data + input->size, *mark = find_mark(input->data, end);
    if (mark == end)
        return false;
    const uint8_t *start = mark + MARK_SIZE + 1, *next = find_mark(start, end);
    *part = (struct part){mark[MARK_SIZE], {start, (size_t)(next - start)}};
    *input = (struct bytes){next, (size_t)(end - next)};
    return true;
}

static void text_add_bytes(struct text *text, const void *data, size_t size)
{
    text_add_span(text, (struct span){data, size});
}

void text_add_entry(struct text *text, struct bytes part)
{
    struct entry_header header;
    if (part.size < sizeof header.kind)
        return;
    memcpy(&header.kind, part.data, sizeof header.kind);
    header.size = (uint16_t)(part.size - sizeof header.kind);
    text_add_bytes(text, &header, sizeof header);
    text_add_bytes(text, part.data + sizeof header.kind, header.size);
}

uint8_t *exact_copy(struct bytes bytes)
{
    return memcpy(must(malloc(bytes.size)), bytes.data, bytes.size);
}

void write_file(const char *name, const void *data, size_t size)
{
    int fd = open(name, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    REQUIRE(fd >= 0 && write(fd, data, size) == (ssize_t)size);
    close(fd);
}

/* ---- The directory ---- */

static char directory[] = "/dev/shm/calltap-fuzz-XXXXXX", names[MAX_FILES][NAME_MAX + 1];
static int directory_fd = -1, name_count;

static void remove_files(void)
{
    while (name_count > 0)
        unlinkat(directory_fd, names[--name_count], 0);
}

static void remove_directory(void)
{
    remove_files();
    rmdir(directory);
}

/* A descriptor, or -1 for a name that is taken or is not that of a file in the directory. */
static int create_file(struct bytes name)
{
    if (name_count == MAX_FILES || name.size > NAME_MAX || memchr(name.data, '/', name.size))
        return -1;
    *(char *)mempcpy(names[name_count], name.data, name.size) = '\0';
    int fd = openat(directory_fd, names[name_count], O_WRONLY | O_CREAT | O_EXCL, 0600);
    name_count += fd >= 0;
    return fd;
}

/* ---- A file ---- */

struct writer {
    int fd;
    struct text contents; /* its entries or chunks so far */
    bool in_chunk;
    struct chunk_header header;
    struct text times, body;
};

static uint32_t block_size(const struct text *block)
{
    return block->size < CHUNK_BLOCK_MAX ? (uint32_t)block->size : CHUNK_BLOCK_MAX;
}

static void end_chunk(struct writer *writer)
{
    static struct chunk_encoder encoder;
    if (writer->in_chunk) {
        writer->header.times_size = block_size(&writer->times);
        writer->header.body_size = block_size(&writer->body);
        text_add_bytes(&writer->contents, encoder.output,
                       chunk_encode(&encoder, writer->header, (uint8_t *)writer->times.data,
                                    (uint8_t *)writer->body.data));
    }
    writer->in_chunk = false;
    writer->times.size = writer->body.size = 0;
}

static void begin_chunk(struct writer *writer, struct bytes fields)
{
    const size_t from = offsetof(struct chunk_header, kind), room = sizeof writer->header - from;
    end_chunk(writer);
    writer->in_chunk = true;
    writer->header = (struct chunk_header){0};
    memcpy((char *)&writer->header + from, fields.data, fields.size < room ? fields.size : room);
}

static void end_file(struct writer *writer)
{
    end_chunk(writer);
    if (writer->fd >= 0) {
        REQUIRE(writer->contents.size == 0 ||
                write(writer->fd, writer->contents.data, writer->contents.size) > 0);
        close(writer->fd);
    }
    writer->fd = -1;
    writer->contents.size = 0;
}

static void add_journal_entry(struct text *journal, struct bytes part)
{
    struct journal_header header = {.magic = JOURNAL_MAGIC | TRACE_VERSION << 24};
    size_t frame = journal->size, entry = frame + sizeof header;
    text_add_bytes(journal, &header, sizeof header);
    text_add_entry(journal, part);
    header.checksum = trace_checksum(journal->data + entry, journal->size - entry);
    memcpy(journal->data + frame, &header, sizeof header);
}

static void write_at(int fd, struct bytes part)
{
    uint32_t offset;
    if (fd < 0 || part.size < sizeof offset)
        return;
    memcpy(&offset, part.data, sizeof offset);
    REQUIRE(pwrite(fd, part.data + sizeof offset, part.size - sizeof offset, offset % MAX_OFFSET) >=
            0);
}

int write_memory_file(struct bytes input)
{
    static int fd = -1;
    if (fd < 0)
        fd = memfd_create("input", 0);
    REQUIRE(ftruncate(fd, 0) == 0);
    for (struct part part; part_next(&input, &part);)
        if (part.kind == PART_BYTES)
            write_at(fd, part.bytes);
    return fd;
}

static void add_part(struct writer *writer, const struct part *part)
{
    switch (part->kind) {
    case PART_FILE:
        end_file(writer);
        writer->fd = create_file(part->bytes);
        break;
    case PART_BYTES:
        write_at(writer->fd, part->bytes);
        break;
    case PART_JOURNAL:
        add_journal_entry(&writer->contents, part->bytes);
        break;
    case PART_HEADER:
        begin_chunk(writer, part->bytes);
        break;
    case PART_TIMES:
        text_add_bytes(&writer->times, part->bytes.data, part->bytes.size);
        break;
    case PART_RECORDS:
        text_add_bytes(&writer->body, part->bytes.data, part->bytes.size);
        break;
    case PART_ENTRY:
        text_add_entry(&writer->body, part->bytes);
        break;
    default:
        break;
    }
}

const char *write_run(struct bytes input)
{
    static struct writer writer = {.fd = -1};
    if (directory_fd < 0) {
        directory_fd = open(must(mkdtemp(directory)), O_DIRECTORY);
        REQUIRE(directory_fd >= 0 && atexit(remove_directory) == 0);
    }
    remove_files();
    for (struct part part; part_next(&input, &part);)
        add_part(&writer, &part);
    end_file(&writer);
    return directory;
}
