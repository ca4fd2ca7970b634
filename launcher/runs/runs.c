#include "launcher/runs/runs.h"

#include "common/clock.h"
#include "common/files.h"
#include "formats/trace/deletion.h"
#include "formats/trace/loading.h"
#include "launcher/runs/clearing.h"
#include "launcher/runs/roster.h"
#include "launcher/runs/turns.h"
#include "support/directories.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* Each launcher of a job looks for its run, so they pass over old ones. Time zones may differ. */
#define RECENT_SECONDS ((time_t)26 * 3600)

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
    const struct membership *member; /* or NULL */
    const char *name;
    const char *since; /* runs that are named after an earlier time are passed over */
    const char *run;
    uint64_t created_ns;
};

static void consider(struct arguments *arguments, const char *run, struct search *search)
{
    struct control control;
    const char *name = span_base_name(span_of(run)).data;
    if (search->since && strspn(name, "0123456789") == strlen(search->since) &&
        strcmp(name, search->since) < 0)
        return;
    if ((!search->name || strcmp(name, search->name) == 0) && run_read_control(run, &control) &&
        control.created_ns >= search->created_ns &&
        (!search->member || membership_has_run(search->member, run, &control))) {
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
        if (file->d_type == DT_REG || strcmp(file->d_name, CLAIM_FILE) == 0 ||
            strcmp(file->d_name, "..") == 0)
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
    struct search search = {.member = job ? &(struct membership){.job = job} : NULL};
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

static const char *time_stamp(struct arguments *arguments, time_t when)
{
    char stamp[32];
    struct tm local;
    strftime(stamp, sizeof stamp, "%Y%m%d%H%M%S", localtime_r(&when, &local));
    return keep(arguments, format("%s", stamp));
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
    const char *stamp = time_stamp(arguments, time(NULL));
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

static bool may_join(const struct arguments *arguments, const char *run,
                     const struct membership *member)
{
    struct control earlier;
    return run_read_control(run, &earlier) &&
           (membership_has_run(member, run, &earlier) ||
            (arguments->values[OPTION_JOIN] && !run_was_deleted(run)));
}

static int take_hold(const char *run, const struct settings *settings, bool joins,
                     struct run_hold *hold)
{
    char *path OWNED = format("%s/" CONTROL_FILE, run);
    int result = control_map(path, settings, hold->member.job, &hold->control);
    if (result < 0 && !joins)
        unlink(path);
    if (result < 0)
        return fail("cannot create %s: %s (" CHOOSE_ANOTHER ")", path, strerror(-result));
    /* NFS grants a lock only on a descriptor that is open in that way. */
    if ((hold->fd = file_open(path, O_RDWR)) < 0)
        return fail("cannot open %s: %s", path, strerror(-hold->fd));
    flock(hold->fd, LOCK_SH);
    hold->has_created = result > 0;
    if (!hold->has_created || !hold->member.job)
        return 0;
    hold->control->watched_ns = clock_ns(CLOCK_REALTIME);
    /* Over NFS, the other hosts of a job would not see it until the kernel wrote it back. */
    if (!hold->member.position.on_one_host)
        msync(hold->control, sizeof *hold->control, MS_SYNC);
    return 0;
}

static void note_first_rank(const char *run)
{
    uint8_t memory[256];
    struct entry entry;
    journal_begin(&entry, memory, sizeof memory, JOURNAL_FIRST_RANK, &(struct journal_subject){0});
    run_append_entry(run, &entry);
}

/* Only the launcher that begins a run needs a turn. The others of its job wait, and then join. */
static int create(const struct arguments *arguments, const char *run,
                  const struct settings *settings, struct run_hold *hold)
{
    if (make_directory(run, CHOOSE_ANOTHER))
        return -1;
    struct turn turn = turn_share(run);
    bool joins;
    while (!(joins = may_join(arguments, run, &hold->member)) && !turn.claim) {
        /* Whoever had a turn may have taken the run to another host. */
        if (access(run, F_OK) != 0 && make_directory(run, CHOOSE_ANOTHER)) {
            turn_end(&turn);
            return -1;
        }
        turn_claim(&turn, run);
    }
    int result = (!joins && run_exists(run) && replace_earlier(arguments, run)) ||
                 take_hold(run, settings, joins, hold);
    if (!result && hold->member.job && !arguments->values[OPTION_JOIN])
        hold->is_on_roster = roster_join(run);
    turn_end(&turn);
    if (!result && hold->member.job && hold->member.position.rank == 0)
        note_first_rank(run);
    return -result;
}

const char *run_create(struct arguments *arguments, const struct settings *settings,
                       struct run_hold *hold)
{
    *hold = (struct run_hold){.member = membership_find()};
    struct search shared = {.member = &hold->member, .name = arguments->values[OPTION_NEW_RUNID]};
    struct turn turn = {0};
    if (!shared.name)
        shared.since = time_stamp(arguments, time(NULL) - RECENT_SECONDS);
    if (!arguments->values[OPTION_RUN_OUTPUT] && (!shared.name || hold->member.job)) {
        const char *root = hosts_root(arguments) ? hosts_root(arguments) : runs_root(arguments);
        if (make_directory(root, CHOOSE_ANOTHER))
            return NULL;
        /* At a run that is itself the root, turns are taken as at any run. */
        bool needs_turn = shared.name || !variable("PDT_TRACE_OUTPUT");
        if (needs_turn)
            turn = turn_share(root);
        while (!(hold->member.job && search_roots(arguments, &shared)) && needs_turn && !turn.claim)
            turn_claim(&turn, root);
    }
    const char *run = shared.run ? shared.run : run_name(arguments);
    int result = run ? create(arguments, run, settings, hold) : -1;
    turn_end(&turn);
    return result ? NULL : run;
}
