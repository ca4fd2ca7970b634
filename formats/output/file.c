#include "formats/output/file.h"

#include "formats/output/stream.h"
#include "formats/trace/deletion.h"
#include "formats/trace/run.h"
#include "support/messages.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#define DESCRIPTOR_NAMES "/dev/std*,/dev/fd/*,/proc/*"

/* After `report --delete`, the database and the mark are all that a run has. */
static bool run_owns_file(const char *path)
{
    char *copy OWNED = format("%s", path);
    const char *directory = dirname(copy);
    struct span name = span_base_name(span_of(path));
    return run_is_raw_file(directory, name.data) ||
           (span_matches_any(name, DATABASE_FILE "," DELETED_FILE) && run_exists(directory));
}

static int refuse_path(const char *path)
{
    return fail("cannot write %s: %s (choose another path)", path, strerror(errno));
}

static int replace(struct output *output, const char *path, const char *target, mode_t mode)
{
    *output = (struct output){.path = path, .temporary = temporary_beside(target, mode)};
    if (!output->temporary)
        return refuse_path(path);
    output->target = format("%s", target);
    output->fd = output->temporary->fd;
    return 0;
}

int output_create(struct output *output, const char *path, mode_t mode)
{
    return replace(output, path, path, mode);
}

int output_open(struct output *output, const char *path)
{
    struct stat status;
    *output = (struct output){.fd = STDOUT_FILENO};
    if (!path || strcmp(path, "-") == 0)
        return 0;
    char *real OWNED = realpath(path, NULL);
    const char *target = real ? real : path;
    if (run_owns_file(target))
        return fail("%s is a run's own file (choose another name)", path);
    if (lstat(path, &status) != 0)
        return replace(output, path, path, 0666);
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
        !span_matches_any(span_of(path), DESCRIPTOR_NAMES))
        return replace(output, path, target, status.st_mode & 0777);
    output->path = path;
    output->fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
    return output->fd < 0 ? refuse_path(path) : 0;
}

void output_flush(struct output *output)
{
    if (!output->error)
        output->error =
            write_all(output->fd, (struct span){output->buffer.data, output->buffer.size});
    output->buffer.size = 0;
}

bool output_drain(struct output *output)
{
    if (output->buffer.size >= STREAM_BUFFER_SIZE)
        output_flush(output);
    return !output->error;
}

int output_close(struct output *output, bool complete)
{
    if (complete)
        output_flush(output);
    if (complete && !output->error)
        output->error = output->temporary ? temporary_rename(output->temporary, output->target)
                                          : check_writes(output->fd);
    if (output->path && !output->temporary)
        close(output->fd);
    temporary_free(output->temporary);
    free(output->target);
    text_free(&output->buffer);
    if (!complete || !output->error || output->error == -EPIPE)
        return 0;
    return output->error == ALREADY_SAID
               ? -1
               : fail("cannot write %s: %s", output->path ? output->path : "to stdout",
                      strerror(-output->error));
}
