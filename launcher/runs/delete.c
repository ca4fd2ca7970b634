#include "launcher/runs/delete.h"

#include "common/files.h"
#include "formats/trace/deletion.h"
#include "formats/trace/samples_format.h"
#include "launcher/hosts/contacts.h"
#include "launcher/runs/clearing.h"
#include "launcher/runs/turns.h"
#include "report/database/meta.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <unistd.h>

#define RECORDED_FILES "*" JOURNAL_SUFFIX ",*" TRACE_SUFFIX ",*" LIVE_SUFFIX ",*" SAMPLES_SUFFIX
#define KEPT "the raw data of %s is kept, "
#define STILL_RUNNING KEPT "as its program is still running (delete it once that has ended)"

/* 0 or a negative errno. */
static int sync_output(const struct output *output)
{
    if (output->error)
        return output->error;
    if (!output->path)
        return sync_descriptor(STDOUT_FILENO);
    char *real OWNED = realpath(output->path, NULL);
    int error = sync_path(output->path);
    return error || !real ? error : sync_path(dirname(real));
}

/* 0 or a negative errno. */
static int read_through(const char *path)
{
    char block[65536];
    int fd = file_open(path, O_RDONLY);
    ssize_t got = fd < 0 ? fd : 1;
    for (uint64_t offset = 0; got > 0; offset += (uint64_t)got)
        got = file_read_at(fd, block, sizeof block, offset);
    file_close(fd);
    return (int)got;
}

static int check_readable(const char *run)
{
    DIR *listing = opendir(run);
    int result = listing ? 0 : fail(KEPT "as it cannot be read: %s", run, strerror(errno));
    for (struct dirent *file; listing && !result && (file = readdir(listing));) {
        char *path OWNED = format("%s/%s", run, file->d_name);
        int error =
            span_matches_any(span_of(file->d_name), RECORDED_FILES) ? read_through(path) : 0;
        if (error)
            result = fail(KEPT "as %s cannot be read: %s", run, path, strerror(-error));
    }
    if (listing)
        closedir(listing);
    return result;
}

static bool is_damaged(struct report *report)
{
    return report->run.damage.count > 0 ||
           database_integer(&report->database, "SELECT count(*) FROM notes WHERE kind = 'damage'");
}

/* A file that could not be read counts as damaged, but may be whole. So such a run is read again.
 */
static int store_whole(struct report *whole, struct report *shown)
{
    const char *run = shown->directory;
    struct translation translation = shown->translation;
    /* The report may have been of a part, and the database will be all there is. */
    translation.selection = (struct selection)WHOLE_RUN;
    if (report_store(whole, run, &translation, &(bool){false}))
        return -1;
    if (!is_damaged(whole) && !is_damaged(shown))
        return 0;
    report_close(whole);
    translation.again = true;
    if (check_readable(run) || report_store(whole, run, &translation, &(bool){false}))
        return -1;
    return is_damaged(shown) && !is_damaged(whole)
               ? fail(KEPT "as the report lacks a part that can be read now (try again)", run)
               : 0;
}

static int check_finished(struct report *whole, const char *fingerprint)
{
    const char *run = whole->directory;
    contact_list waiting = contacts_of(run, &whole->pool);
    free(waiting.items);
    if (report_open_run(whole))
        return -1;
    if (whole->run.running || run_is_in_use(run))
        return fail(STILL_RUNNING, run);
    if (waiting.count > 0)
        return fail(KEPT "as other hosts still have parts of it (bring them with `calltap fetch`)",
                    run);
    if (database_integer(&whole->database, "SELECT quick_check = 'ok' FROM pragma_quick_check") !=
        1)
        return fail(KEPT "as its database is damaged (add --retranslate)", run);
    return meta_is(whole, "fingerprint", fingerprint)
               ? 0
               : fail(KEPT
                      "as it changed, or could not be read, while it was translated (try again)",
                      run);
}

static int write_mark(const char *run, const char *fingerprint)
{
    char *path OWNED = format("%s/" DELETED_FILE, run);
    struct output mark;
    if (output_create(&mark, path, 0600))
        return -1;
    text_printf(&mark.buffer, "%s\n", fingerprint);
    output_flush(&mark);
    /* The database's name must be on disk before the mark's. */
    if (!mark.error && !(mark.error = sync_descriptor(mark.fd)))
        mark.error = sync_path(run);
    if (output_close(&mark, true))
        return -1;
    int error = sync_path(run);
    if (error)
        unlink(path);
    return error ? fail("cannot write %s: %s", path, strerror(-error)) : 0;
}

static int remove_raw_data(const char *run)
{
    int error = run_remove_raw_data(run);
    return error ? fail("cannot delete the raw data of %s: %s", run, strerror(-error)) : 0;
}

/* The mark comes first: whatever stops the removal, nothing is translated from what is left. */
static int check_and_remove(struct report *whole)
{
    const char *run = whole->directory;
    struct turn turn = turn_take(run);
    char *fingerprint OWNED = format("%016llx", (unsigned long long)run_fingerprint(run));
    int result =
        check_finished(whole, fingerprint) || write_mark(run, fingerprint) || remove_raw_data(run);
    turn_end(&turn);
    return -result;
}

static int delete_one(struct report *shown)
{
    const char *run = shown->directory;
    struct report whole = {0};
    if (access(run, W_OK) != 0)
        return fail(KEPT "as it cannot be changed: %s", run, strerror(errno));
    if (run_was_deleted(run))
        return run_is_in_use(run) ? fail(STILL_RUNNING, run) : remove_raw_data(run);
    int result = store_whole(&whole, shown) || check_and_remove(&whole);
    if (!result)
        say("deleted the raw data of %s; its tables stay in " DATABASE_FILE ", but for `events`",
            run);
    report_close(&whole);
    return -result;
}

int delete_raw_data(struct report *reports, size_t count, const struct output *output)
{
    int error = sync_output(output), result = 0;
    if (error)
        result =
            fail("nothing is deleted, as the report was not written in full: %s", strerror(-error));
    for (size_t i = 0; i < count && !error; i++)
        result |= delete_one(&reports[i]);
    return result ? EXIT_FAILURE : EXIT_SUCCESS;
}
