#include "launcher/runs/delete.h"

#include "common/files.h"
#include "formats/output/stream.h"
#include "formats/trace/deletion.h"
#include "launcher/hosts/contacts.h"
#include "launcher/runs/clearing.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#define KEPT "the raw data of %s is kept, "

/* Terminals and pipes have nothing to write back. 0 or an errno. */
static int flush_descriptor(int fd)
{
    return fsync(fd) == 0 || errno == EINVAL || errno == EROFS ? 0 : errno;
}

static int flush_path(const char *path)
{
    int fd = file_open(path, O_RDONLY), error = fd < 0 ? 0 : flush_descriptor(fd);
    file_close(fd);
    return error;
}

static int flush_output(const struct output *output)
{
    if (output->error)
        return -output->error;
    if (!output->path)
        return flush_descriptor(STDOUT_FILENO);
    char *directory OWNED = format("%s", output->path);
    int error = flush_path(output->path);
    return error ? error : flush_path(dirname(directory));
}

static int check_finished(struct report *whole, int control_fd)
{
    contact_list waiting = contacts_of(whole->directory, &whole->pool);
    free(waiting.items);
    if (report_open_run(whole))
        return -1;
    if (whole->run.running || (flock(control_fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK))
        return fail(KEPT "as its program is still running (delete it once that has ended)",
                    whole->directory);
    if (waiting.count > 0)
        return fail(KEPT "as other hosts still have parts of it (bring them with `calltap fetch`)",
                    whole->directory);
    if (database_integer(&whole->database, "SELECT quick_check = 'ok' FROM pragma_quick_check") !=
        1)
        return fail(KEPT "as its database is damaged (add --retranslate)", whole->directory);
    return 0;
}

/* It appears whole or not at all. 0 or an errno. */
static int write_mark(const char *run)
{
    char *mark OWNED = format("%s/" DELETED_FILE, run), *temporary OWNED = format("%s.tmp", mark);
    char *line OWNED = format("%016llx\n", (unsigned long long)run_fingerprint(run));
    int fd = file_open_private(temporary, O_WRONLY | O_CREAT | O_TRUNC);
    int error = fd < 0 ? -fd : -write_all(fd, span_of(line));
    if (!error && (fsync(fd) != 0 || rename(temporary, mark) != 0))
        error = errno;
    file_close(fd);
    if (error)
        unlink(temporary);
    return error ? error : flush_path(run);
}

/* The mark comes first: whatever stops the removal, nothing is translated from what is left. */
static int mark_and_remove(const char *run)
{
    int error = write_mark(run);
    if (!error)
        error = -run_remove_raw_data(run);
    return error ? fail("cannot delete the raw data of %s: %s", run, strerror(error)) : 0;
}

static int delete_one(const struct report *shown)
{
    const char *run = shown->directory;
    struct translation translation = shown->translation;
    struct report whole = {0};
    if (access(run, W_OK) != 0)
        return fail(KEPT "as it cannot be changed: %s", run, strerror(errno));
    if (run_was_deleted(run))
        return mark_and_remove(run);
    /* The report may have been of a part, and the database will be all there is. */
    translation.selection = (struct selection)WHOLE_RUN;
    char *control OWNED = format("%s/" CONTROL_FILE, run);
    int control_fd = file_open(control, O_RDWR);
    int result = report_store(&whole, run, &translation, &(bool){false}) ||
                 check_finished(&whole, control_fd) || mark_and_remove(run);
    if (!result)
        say("deleted the raw data of %s; its tables stay in " DATABASE_FILE ", but for `events`",
            run);
    file_close(control_fd);
    report_close(&whole);
    return -result;
}

int delete_raw_data(const struct report *reports, size_t count, const struct output *output)
{
    int error = flush_output(output), result = 0;
    if (error)
        result =
            fail("nothing is deleted, as the report was not written in full: %s", strerror(error));
    for (size_t i = 0; i < count && !error; i++)
        result |= delete_one(&reports[i]);
    return result ? EXIT_FAILURE : EXIT_SUCCESS;
}
