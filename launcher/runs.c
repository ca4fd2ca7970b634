#include "launcher/runs.h"

#include "common/files.h"
#include "common/job.h"
#include "formats/support/places.h"
#include "formats/tables/tables.h"
#include "formats/tables/translation.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#define CHOOSE_ANOTHER "choose another place with --output"

static const char *keep(struct arguments *arguments, char *text)
{
    return pool_adopt(&arguments->pool, text);
}

static const char *runs_root(struct arguments *arguments)
{
    const char *root = getenv("PERF_DATA_ROOT");
    char host[HOST_NAME_SIZE];
    host_name(host);
    return root && *root ? keep(arguments, format("%s/%s/%s", root, user_name(), host))
                         : DEFAULT_RUNS_DIRECTORY;
}

static bool read_control(const char *run, struct control *control)
{
    char *path OWNED = format("%s/" CONTROL_FILE, run);
    int fd = file_open(path, O_RDONLY);
    bool found = file_read_at(fd, control, sizeof *control, 0) == sizeof *control &&
                 control->magic == CONTROL_MAGIC;
    file_close(fd);
    return found;
}

struct newest {
    const char *run;
    uint64_t created_ns;
};

/* Among the runs in `parent`; with `job`, among those of that job. */
static void find_newest(struct arguments *arguments, const char *parent, uint64_t job,
                        struct newest *newest)
{
    DIR *listing = opendir(parent);
    for (struct dirent *file; listing && (file = readdir(listing));) {
        char *run OWNED = strcmp(parent, ".") == 0 ? format("%s", file->d_name)
                                                   : format("%s/%s", parent, file->d_name);
        struct control control;
        if (file->d_type != DT_REG && strcmp(file->d_name, "..") != 0 &&
            read_control(run, &control) && (!job || control.job == job) &&
            control.created_ns >= newest->created_ns)
            *newest = (struct newest){keep(arguments, format("%s", run)), control.created_ns};
    }
    if (listing)
        closedir(listing);
}

static int check_run(const char *run)
{
    DIR *listing = opendir(run);
    if (!listing)
        return fail("cannot read the run %s: %s (name a directory that `calltap collect` wrote)",
                    run, strerror(errno));
    closedir(listing);
    return run_exists(run) ? 0
                           : fail("%s is not a run: it has no " CONTROL_FILE
                                  " or trace (name a directory that `calltap collect` wrote)",
                                  run);
}

int runs_find(struct arguments *arguments, name_list *runs)
{
    const char *runid = arguments->values[OPTION_RUNID];
    if (arguments->values[OPTION_INPUT])
        *PUSH(*runs) = arguments->values[OPTION_INPUT];
    if (runid)
        *PUSH(*runs) = keep(arguments, format("%s/%s", runs_root(arguments), runid));
    for (char **operand = arguments->operands; *operand; operand++)
        *PUSH(*runs) = *operand;
    if (runs->count == 0) {
        struct newest newest = {0};
        find_newest(arguments, runs_root(arguments), 0, &newest);
        find_newest(arguments, ".", 0, &newest);
        if (!newest.run)
            return fail("there is no run here or in %s (name one, or record one with `calltap "
                        "profile PROGRAM`)",
                        runs_root(arguments));
        *PUSH(*runs) = newest.run;
    }
    pool_adopt(&arguments->pool, runs->items);
    EACH (run, *runs)
        if (check_run(*run))
            return -1;
    return 0;
}

int run_find_one(struct arguments *arguments, const char **run)
{
    name_list runs = {0};
    if (arguments->operand_count + !!arguments->values[OPTION_INPUT] +
            !!arguments->values[OPTION_RUNID] >
        1) {
        fail("more than one run is named (this command takes one at a time)");
        return EXIT_USAGE;
    }
    if (runs_find(arguments, &runs))
        return EXIT_FAILURE;
    *run = runs.items[0];
    return EXIT_SUCCESS;
}

const char *run_name(struct arguments *arguments)
{
    const char *runid = arguments->values[OPTION_NEW_RUNID], *root = runs_root(arguments);
    if (arguments->values[OPTION_RUN_OUTPUT])
        return arguments->values[OPTION_RUN_OUTPUT];
    if (runid && (strchr(runid, '/') || span_matches_any(span_of(runid), ".,.."))) {
        fail("--runid takes a name, and not the path '%s' (give a path with --output)", runid);
        return NULL;
    }
    if (runid)
        return keep(arguments, format("%s/%s", root, runid));
    char stamp[32];
    struct tm local;
    strftime(stamp, sizeof stamp, "%Y%m%d%H%M%S", localtime_r(&(time_t){time(NULL)}, &local));
    const char *run = keep(arguments, format("%s/%s", root, stamp));
    for (unsigned attempt = 2; access(run, F_OK) == 0; attempt++)
        run = keep(arguments, format("%s/%s-%u", root, stamp, attempt));
    return run;
}

int make_directory(const char *path, const char *remedy)
{
    char *copy OWNED = format("%s", path);
    int error = directory_make_private(copy);
    if (!error && access(path, W_OK | X_OK) != 0)
        error = -errno;
    return error ? fail("cannot write to %s: %s (%s)", path,
                        error == -ELOOP ? "it leads through another user's symbolic link"
                                        : strerror(-error),
                        remedy)
                 : 0;
}

static void remove_tables(int run)
{
    int directory = openat(run, CSV_DIRECTORY, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (directory < 0)
        return;
    EACH_TABLE (table) {
        char *name OWNED = format("%s.csv", table->name);
        unlinkat(directory, name, 0);
    }
    file_close(directory);
    unlinkat(run, CSV_DIRECTORY, AT_REMOVEDIR);
}

static int clear_run(const char *run)
{
    DIR *listing = opendir(run);
    int error = listing ? 0 : errno;
    for (struct dirent *file; listing && (file = readdir(listing));)
        if ((run_is_raw_file(run, file->d_name) || strcmp(file->d_name, DATABASE_FILE) == 0 ||
             strcmp(file->d_name, DATABASE_FILE ".tmp") == 0) &&
            unlinkat(dirfd(listing), file->d_name, 0) != 0)
            error = errno;
    if (listing) {
        remove_tables(dirfd(listing));
        closedir(listing);
    }
    return error ? fail("cannot clear %s: %s (" CHOOSE_ANOTHER ")", run, strerror(error)) : 0;
}

/* Launchers that start together take turns, so that they agree. Returns the lock's descriptor. */
static int lock_directory(const char *path)
{
    int fd = file_open(path, O_RDONLY | O_DIRECTORY);
    if (fd >= 0)
        flock(fd, LOCK_EX);
    return fd;
}

static int claim(const struct arguments *arguments, const char *run,
                 const struct settings *settings, uint64_t job, struct control **control)
{
    struct control earlier;
    bool joins = job && read_control(run, &earlier) && earlier.job == job;
    if (!joins && run_exists(run)) {
        if (!arguments->values[OPTION_FORCE])
            return fail("%s holds an earlier run (replace it with --force, or " CHOOSE_ANOTHER ")",
                        run);
        if (clear_run(run))
            return -1;
    }
    char *path OWNED = format("%s/" CONTROL_FILE, run);
    int result = control_map(path, settings, job, control);
    if (result >= 0)
        return 0;
    if (!joins)
        unlink(path);
    return fail("cannot create %s: %s (" CHOOSE_ANOTHER ")", path, strerror(-result));
}

const char *run_create(struct arguments *arguments, const struct settings *settings,
                       struct control **control)
{
    char job_text[JOB_NAME_SIZE];
    uint64_t job = job_name(environ, job_text) ? trace_hash(job_text, strlen(job_text)) | 1 : 0;
    struct newest shared = {0};
    int root_lock = -1;
    if (!arguments->values[OPTION_RUN_OUTPUT] && !arguments->values[OPTION_NEW_RUNID]) {
        if (make_directory(runs_root(arguments), CHOOSE_ANOTHER))
            return NULL;
        root_lock = lock_directory(runs_root(arguments));
        if (job)
            find_newest(arguments, runs_root(arguments), job, &shared);
    }
    const char *run = shared.run ? shared.run : run_name(arguments);
    int result = run ? make_directory(run, CHOOSE_ANOTHER) : -1;
    if (result == 0) {
        int lock = lock_directory(run);
        result = claim(arguments, run, settings, job, control);
        file_close(lock);
    }
    file_close(root_lock);
    return result ? NULL : run;
}
