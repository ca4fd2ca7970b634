#include "support/spool.h"

#include "common/files.h"
#include "support/directories.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define IN_MEMORY (4 << 20)
#define TAPE_BLOCK_SIZE 16384

static int open_file(struct spool *spool)
{
    char *path OWNED = format("%s/calltap-XXXXXX", temporary_directory());
    spool->fd = mkostemp(path, O_CLOEXEC);
    spool->has_file = spool->fd >= 0;
    return spool->has_file && unlink(path) == 0 ? 0 : -errno;
}

static int append(int fd, struct span rest)
{
    while (rest.size > 0) {
        ssize_t written = write(fd, rest.data, rest.size);
        if (written < 0 && errno != EINTR)
            return -errno;
        if (written > 0)
            rest = (struct span){rest.data + written, rest.size - (size_t)written};
    }
    return 0;
}

void spool_add(struct spool *spool, struct span block)
{
    uint64_t start = spool->ends.count ? spool->ends.items[spool->ends.count - 1] : 0;
    if (spool->error)
        return;
    if (start + block.size <= IN_MEMORY)
        text_add_span(&spool->memory, block);
    else if (spool->has_file || !(spool->error = open_file(spool)))
        spool->error = append(spool->fd, block);
    *PUSH(spool->ends) = start + block.size;
}

struct span spool_block(struct spool *spool, size_t index)
{
    uint64_t start = index ? spool->ends.items[index - 1] : 0;
    size_t size = spool->ends.items[index] - start;
    if (spool->error)
        return (struct span){"", 0};
    if (start < spool->memory.size)
        return (struct span){spool->memory.data + start, size};
    char *room = text_room(&spool->block, size);
    ssize_t got = file_read_at(spool->fd, room, size, start - spool->memory.size);
    if (got != (ssize_t)size)
        spool->error = got < 0 ? (int)got : -EIO;
    return (struct span){room, spool->error ? 0 : size};
}

void spool_free(struct spool *spool)
{
    if (spool->has_file)
        close(spool->fd);
    text_free(&spool->memory);
    text_free(&spool->block);
    free(spool->ends.items);
}

static void flush_tape(struct tape *tape)
{
    if (tape->block_count++ == 0)
        tape->next = tape->spool->ends.count;
    spool_add(tape->spool, (struct span){tape->block.data, tape->block.size});
    tape->block.size = 0;
}

void tape_add(struct tape *tape, struct span item)
{
    text_add_span(&tape->block, item);
    if (tape->block.size >= TAPE_BLOCK_SIZE)
        flush_tape(tape);
}

void tape_rewind(struct tape *tape)
{
    if (tape->block.size > 0)
        flush_tape(tape);
}

const void *tape_take(struct tape *tape, size_t size)
{
    if (tape->taken == tape->block.size && tape->block_count > 0 && !tape->spool->error) {
        tape->block.size = tape->taken = 0;
        tape->block_count--;
        text_add_span(&tape->block, spool_block(tape->spool, tape->next++));
    }
    if (tape->taken == tape->block.size) {
        text_free(&tape->block);
        return NULL;
    }
    tape->taken += size;
    return tape->block.data + tape->taken - size;
}
