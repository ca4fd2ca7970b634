#include "support/contents.h"

#include "common/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define LARGEST_FILE (1 << 30)
#define READ_SIZE 4096
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

int text_add_file(struct text *text, const char *path)
{
    struct stat status;
    int fd = file_open(path, O_RDONLY), error = fd < 0 ? fd : file_status(fd, &status);
    if (!error && (!S_ISREG(status.st_mode) || status.st_size > LARGEST_FILE))
        error = S_ISREG(status.st_mode) ? -EFBIG : -EINVAL;
    for (ssize_t got = 1; !error && got > 0;) {
        char *room = text_room(text, READ_SIZE);
        got = read(fd, room, text->capacity - text->size - 1);
        error = got < 0 ? -errno : text->size > LARGEST_FILE ? -EFBIG : 0;
        text->size += got > 0 ? (size_t)got : 0;
    }
    file_close(fd);
    return error;
}

void text_add_lines(struct text *text, const char *lines)
{
    const size_t mark = strlen(BYTE_ORDER_MARK);
    for (const char *at = lines + (strncmp(lines, BYTE_ORDER_MARK, mark) ? 0 : mark); *at; at++)
        if (*at != '\r' || at[1] != '\n')
            text_add_char(text, *at == '\r' ? '\n' : *at);
}

int contents_map(int fd, struct span *contents)
{
    struct stat status;
    int error = file_status(fd, &status);
    *contents = (struct span){"", 0};
    if (error || status.st_size == 0)
        return error;
    void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, fd, 0);
    if (data == MAP_FAILED)
        return -errno;
    *contents = (struct span){data, (size_t)status.st_size};
    return 0;
}

void contents_unmap(struct span contents)
{
    if (contents.size > 0)
        munmap((void *)contents.data, contents.size);
}
