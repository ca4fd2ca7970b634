#include "support/source_file.h"

#include "support/contents.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

/* In each directory, the path is tried whole, and then with less and less of its start. */
char *source_file_find(const char *file, const char *directories, struct stat *status)
{
    struct span list = span_of(directories), directory;
    while (span_next(&list, ",", &directory)) {
        for (const char *rest = file; *rest; rest = strchrnul(rest + 1, '/')) {
            char *path = format("%.*s/%s", (int)directory.size, directory.data, rest);
            if (stat(path, status) == 0 && S_ISREG(status->st_mode))
                return path;
            free(path);
        }
    }
    return stat(file, status) == 0 ? format("%s", file) : NULL;
}

/* As compilers count them: each ends in LF, CR LF or CR. */
static void split_lines(struct source_file *source)
{
    const char *at = text_string(&source->contents), *end = at + source->contents.size;
    at += strncmp(at, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
    while (at < end) {
        const char *start = at;
        while (at < end && *at != '\n' && *at != '\r')
            at++;
        *PUSH(source->lines) = (struct span){start, (size_t)(at - start)};
        at += at[0] == '\r' && at[1] == '\n' ? 2 : 1;
    }
}

int source_file_read(struct source_file *source, const char *path)
{
    int error = text_add_file(&source->contents, path);
    split_lines(source);
    return error;
}

void source_file_free(void *memory)
{
    struct source_file *source = memory;
    text_free(&source->contents);
    free(source->lines.items);
    free(source);
}
