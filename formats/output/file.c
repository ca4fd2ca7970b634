#include "formats/output/file.h"

#include "formats/output/stream.h"
#include "formats/trace/run.h"
#include "support/messages.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

int output_open(struct output *output, const char *path)
{
    struct stat status;
    *output = (struct output){.fd = STDOUT_FILENO};
    if (!path || strcmp(path, "-") == 0)
        return 0;
    char *directory OWNED = format("%s", path);
    if (run_is_raw_file(dirname(directory), span_base_name(span_of(path)).data))
        return fail("%s is a run's own file (choose another name)", path);
    output->path = path;
    bool exists = lstat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode)) {
        output->fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
    } else {
        output->temporary = format("%s.%d.tmp", path, getpid());
        output->fd = open(output->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                          exists ? status.st_mode & 0777 : 0666);
    }
    if (output->fd >= 0)
        return 0;
    fail("cannot write %s: %s (choose another place)", path, strerror(errno));
    free(output->temporary);
    return -1;
}

static void flush(struct output *output)
{
    if (!output->error)
        output->error =
            write_all(output->fd, (struct span){output->buffer.data, output->buffer.size});
    output->buffer.size = 0;
}

bool output_drain(struct output *output)
{
    if (output->buffer.size >= STREAM_BUFFER_SIZE)
        flush(output);
    return !output->error;
}

int output_close(struct output *output, bool complete)
{
    if (complete)
        flush(output);
    int error = output->error;
    if (output->path && close(output->fd) != 0 && !error)
        error = -errno;
    if (output->temporary && complete && !error && rename(output->temporary, output->path) != 0)
        error = -errno;
    if (output->temporary && (!complete || error))
        unlink(output->temporary);
    free(output->temporary);
    text_free(&output->buffer);
    if (!complete || !error || error == -EPIPE)
        return 0;
    return fail("cannot write %s: %s", output->path ? output->path : "to stdout", strerror(-error));
}
