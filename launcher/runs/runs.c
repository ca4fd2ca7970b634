#include "launcher/runs/runs.h"

#include "common/files.h"
#include "common/hash.h"
#include "common/job.h"
#include "formats/trace/deletion.h"
#include "formats/trace/loading.h"
#include "launcher/runs/clearing.h"
#include "support/directories.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static const char *keep(struct arguments *arguments, char *text)
{
    return pool_adopt(&arguments->pool, text);
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

const char *runs_root_variable(void)
{
    return variable("PDT_TRACE_OUTPUT") ? "PDT_TRACE_OUTPUT"
           : variable("PERF_DATA_ROOT") ? "PERF_DATA_ROOT"
                                        : NULL;
}

/* The parent of each host's runs, where there is one, or NULL. */
static const char *hosts_root(struct arguments *arguments)
{
    return variable("PERF_DATA_ROOT") && !variable("PDT_TRACE_OUTPUT")
               ? keep(arguments, format("%s/%s", variable("PERF_DATA_ROOT"), user_name()))
               : NULL;
}

const char *runs_root(struct arguments *arguments)
{
    char host[HOST_NAME_SIZE];
    host_name(host);
    if (hosts_root(arguments))
        return keep(arguments, format("%s/%s", hosts_root(arguments), host));
    return variable("PDT_TRACE_OUTPUT") ? variable("PDT_TRACE_OUTPUT") : DEFAULT_RUNS_DIRECTORY;
}

bool run_read_control(const char *run, struct control *control)
{
    char *path OWNED = format("%s/" CONTROL_FILE, run);
    int fd = file_open(path, O_RDONLY);
    bool found = file_read_at(fd, control, sizeof *control, 0) == sizeof *control &&
                 control->magic == CONTROL_MAGIC;
    file_close(fd);
    return found;
}

/* A search for the newest run: of any, of a job, or of a name. */
struct search {
    uint64_t job;
    const char *name;
    const char *run;
    uint64_t created_ns;
};

/* Hydra reuses the names of jobs. A run that began before this job's proxy is an earlier job's. */
static bool began_before_job(const char *directory)
{
    struct run run = {.directory = directory};
    char host[HOST_NAME_SIZE];
    int proxy = job_proxy(environ);
    uint64_t started_ns = proxy > 0 ? pid_started_ns((uint64_t)proxy) : 0;
    bool before = false;
    host_name(host);
    if (started_ns)
        journals_load(&run);
    EACH (launch, run.launches)
        before |= strcmp(launch->host, host) == 0 && launch->start.realtime_ns < started_ns;
    run_close(&run);
    return before;
}

static bool is_of_job(const char *run, const struct control *control, uint64_t job)
{
    return job && control->job == job && !began_before_job(run) && !run_was_deleted(run);
}

static void consider(struct arguments *arguments, const char *run, struct search *search)
{
    struct control control;
    if ((!search->name || span_is(span_base_name(span_of(run)), search->name)) &&
        run_read_control(run, &control) && control.created_ns >= search->created_ns &&
        (!search->job || is_of_job(run, &control, search->job))) {
        search->run = keep(arguments, format("%s", run));
        search->created_ns = control.created_ns;
    }
}

/* Among the directories that are `depth` levels below `parent`. */
static void search_in(struct arguments *arguments, const char *parent, int depth,
                      struct search *search)
{
    DIR *listing = opendir(parent);
    for (struct dirent *file; listing && (file = readdir(listing));) {
        char *path OWNED = strcmp(parent, ".") == 0 ? format("%s", file->d_name)
                                                    : format("%s/%s", parent, file->d_name);
        if (file->d_type == DT_REG || strcmp(file->d_name, "..") == 0)
            continue;
        if (depth == 1)
            consider(arguments, path, search);
        else
            search_in(arguments, path, depth - 1, search);
    }
    if (listing)
        closedir(listing);
}

/* A job's run is under the name of whichever host came first, so every host's runs count. */
static const char *search_roots(struct arguments *arguments, struct search *search)
{
    if (hosts_root(arguments))
        search_in(arguments, hosts_root(arguments), 2, search);
    else
        search_in(arguments, runs_root(arguments), 1, search);
    return search->run;
}

const char *run_of_job_near(struct arguments *arguments, const char *run, uint64_t job)
{
    struct search search = {.job = job};
    char *parent OWNED = format("%s", run);
    char *above OWNED = format("%s", dirname(parent));
    search_in(arguments, parent, 1, &search);
    if (!search.run)
        search_in(arguments, dirname(above), 2, &search);
    return search.run;
}

static const char *run_of_id(struct arguments *arguments, const char *runid)
{
    const char *own = keep(arguments, format("%s/%s", runs_root(arguments), runid));
    const char *other =
        run_exists(own) ? NULL : search_roots(arguments, &(struct search){.name = runid});
    return other ? other : own;
}

/* A word that names no file may be the id of a run. */
static const char *run_of_word(struct arguments *arguments, const char *word)
{
    if (!*word || strchr(word, '/') || access(word, F_OK) == 0)
        return word;
    const char *run = run_of_id(arguments, word);
    return run_exists(run) ? run : word;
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
        *PUSH(*runs) = run_of_id(arguments, runid);
    for (char **operand = arguments->operands; *operand; operand++)
        *PUSH(*runs) = run_of_word(arguments, *operand);
    if (runs->count == 0) {
        struct search newest = {0};
        search_roots(arguments, &newest);
        search_in(arguments, ".", 1, &newest);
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
    if (variable("PDT_TRACE_OUTPUT"))
        return root;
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

int run_append_entry(const char *run, struct entry *entry)
{
    char host[HOST_NAME_SIZE];
    struct stat status;
    host_name(host);
    char *path OWNED = format("%s/%s" JOURNAL_SUFFIX, run, host);
    size_t size = journal_end(entry);
    int fd = file_open_private(path, O_WRONLY | O_APPEND | O_CREAT);
    int error = fd < 0 ? fd : file_status(fd, &status);
    if (fd >= 0 && !error)
        error = status.st_nlink == 1
                    ? file_append(fd, (uint64_t)status.st_size, entry->at - size, size)
                    : -EMLINK;
    file_close(fd);
    return error;
}

int lock_directory(const char *path)
{
    int fd = file_open(path, O_RDONLY | O_DIRECTORY);
    if (fd >= 0)
        flock(fd, LOCK_EX);
    return fd;
}

static int replace_earlier(const struct arguments *arguments, const char *run)
{
    if (run_is_in_use(run))
        return fail("%s is still being recorded (" CHOOSE_ANOTHER ", or add to it with --join)",
                    run);
    if (!arguments->values[OPTION_FORCE])
        return fail("%s holds an earlier run (replace it with --force, or " CHOOSE_ANOTHER ")",
                    run);
    return run_clear(run);
}

static int claim(const struct arguments *arguments, const char *run,
                 const struct settings *settings, uint64_t job, struct control **control)
{
    struct control earlier;
    bool joins = run_read_control(run, &earlier) &&
                 (is_of_job(run, &earlier, job) ||
                  (arguments->values[OPTION_JOIN] && !run_was_deleted(run)));
    if (!joins && run_exists(run) && replace_earlier(arguments, run))
        return -1;
    char *path OWNED = format("%s/" CONTROL_FILE, run);
    int result = control_map(path, settings, job, control);
    /* Over NFS, the other hosts of a job would not see it until the kernel wrote it back. */
    if (result > 0 && job && !job_position(environ).on_one_host)
        msync(*control, sizeof **control, MS_SYNC);
    if (result >= 0)
        return 0;
    if (!joins)
        unlink(path);
    return fail("cannot create %s: %s (" CHOOSE_ANOTHER ")", path, strerror(-result));
}

static void note_first_rank(const char *run)
{
    uint8_t memory[256];
    struct entry entry;
    journal_begin(&entry, memory, sizeof memory, JOURNAL_FIRST_RANK, &(struct journal_subject){0});
    run_append_entry(run, &entry);
}

static int create(const struct arguments *arguments, const char *run,
                  const struct settings *settings, uint64_t job, struct run_hold *hold)
{
    char *control_path OWNED = format("%s/" CONTROL_FILE, run);
    if (make_directory(run, CHOOSE_ANOTHER))
        return -1;
    int lock = lock_directory(run);
    /* Whoever held the lock may have taken the run to another host. */
    int result =
        make_directory(run, CHOOSE_ANOTHER) || claim(arguments, run, settings, job, &hold->control);
    /* NFS grants a lock for writing only on a descriptor that can write. */
    if (!result && (hold->fd = file_open(control_path, O_RDWR)) < 0)
        result = -fail("cannot open %s: %s", control_path, strerror(-hold->fd));
    /* A launcher that is reporting has it exclusively, and needs the directory's lock to finish. */
    bool held = result || flock(hold->fd, LOCK_SH | LOCK_NB) == 0;
    file_close(lock);
    if (!held)
        flock(hold->fd, LOCK_SH);
    if (!result && job && job_position(environ).rank == 0)
        note_first_rank(run);
    return -result;
}

const char *run_create(struct arguments *arguments, const struct settings *settings,
                       struct run_hold *hold)
{
    char name[JOB_NAME_SIZE];
    struct search shared = {.job = job_name(environ, name) ? hash_text(name) | 1 : 0,
                            .name = arguments->values[OPTION_NEW_RUNID]};
    int root_lock = -1;
    if (!arguments->values[OPTION_RUN_OUTPUT] && (!shared.name || shared.job)) {
        const char *root = hosts_root(arguments) ? hosts_root(arguments) : runs_root(arguments);
        if (make_directory(root, CHOOSE_ANOTHER))
            return NULL;
        /* A run that is itself the root is locked as a run. */
        if (shared.name || !variable("PDT_TRACE_OUTPUT"))
            root_lock = lock_directory(root);
        if (shared.job)
            search_roots(arguments, &shared);
    }
    const char *run = shared.run ? shared.run : run_name(arguments);
    int result = run ? create(arguments, run, settings, shared.job, hold) : -1;
    file_close(root_lock);
    return result ? NULL : run;
}
