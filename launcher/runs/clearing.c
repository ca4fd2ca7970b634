#include "launcher/runs/clearing.h"

#include "common/clock.h"
#include "common/files.h"
#include "formats/trace/deletion.h"
#include "formats/trace/loading.h"
#include "launcher/runs/roster.h"
#include "launcher/runs/runs.h"
#include "report/database/tables.h"
#include "report/database/translation.h"
#include "support/temporary.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define SHORTEST_BUILD_ID 16
#define WATCH_POLL_US 100000

static void remove_tables(const char *run)
{
    char *path OWNED = format("%s/" CSV_DIRECTORY, run);
    int directory = file_open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    if (directory < 0)
        return;
    EACH_TABLE (table) {
        char *name OWNED = format("%s.csv", table->name);
        unlinkat(directory, name, 0);
    }
    file_close(directory);
    temporaries_remove_stale(path);
    rmdir(path);
}

/* A binary is named by hexadecimal digits and dashes. One that is still being copied has a suffix.
 */
static bool is_binary(const char *name)
{
    size_t length = strspn(name, "0123456789abcdef-");
    return length >= SHORTEST_BUILD_ID &&
           (!name[length] || span_matches_any(span_of(name + length), ".*part"));
}

static void remove_binaries(const char *run)
{
    char *path OWNED = format("%s/" BINARIES_DIRECTORY, run);
    int fd = file_open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    for (struct dirent *file; listing && (file = readdir(listing));)
        if (is_binary(file->d_name))
            unlinkat(fd, file->d_name, 0);
    if (listing) {
        closedir(listing);
        temporaries_remove_stale(path);
        rmdir(path);
    }
}

/* The parts of a shared translation are of no use without the files that they were made from. */
static bool is_removable(const char *run, const char *name)
{
    return span_matches_any(span_of(name), DATABASE_FILE ".part-*,*" LIVE_SUFFIX ".claim") ||
           (run_is_raw_file(run, name) && strcmp(name, CONTROL_FILE) != 0);
}

/* The writer holds a lock on it. That shows from other namespaces and hosts too. */
static bool is_locked(const char *path)
{
    return file_lock_state(path) == FILE_LOCKED;
}

/* Where locks are missing, or local to each host: whether a launcher renews its mark. */
static bool is_watched(struct run *run)
{
    struct control now;
    if (!run_read_control(run->directory, &run->control))
        return false;
    while (run_find_launchers(run) == LAUNCHERS_OUT_OF_SIGHT) {
        /* A mark from the future would never lapse. */
        if (!run_read_control(run->directory, &now) ||
            now.watched_ns > clock_ns(CLOCK_REALTIME) + WATCH_LAPSE_NS)
            return false;
        if (now.watched_ns != run->control.watched_ns)
            return true;
        usleep(WATCH_POLL_US);
    }
    return false;
}

bool run_is_in_use(const char *directory)
{
    struct run run = {.directory = directory};
    bool used = false;
    DIR *listing = opendir(directory);
    for (struct dirent *file; listing && !used && (file = readdir(listing));) {
        char *path OWNED = format("%s/%s", directory, file->d_name);
        used = span_matches_any(span_of(file->d_name), CONTROL_FILE ",*" LIVE_SUFFIX) &&
               is_locked(path);
    }
    if (listing)
        closedir(listing);
    /* A process that has made no call yet has no .live file, and is only in the journal. */
    if (!used)
        journals_load(&run);
    EACH (row, run.processes) {
        const struct process *process = *row;
        used = used || (process->live_path && is_locked(process->live_path)) ||
               (process->status == STATUS_UNKNOWN && !process->cancelled &&
                process->pid != (uint64_t)getpid() && process_is_alive(process));
    }
    used = used || is_watched(&run);
    run_close(&run);
    return used;
}

int run_remove_raw_data(const char *run)
{
    DIR *listing = opendir(run);
    int error = listing ? 0 : errno;
    for (struct dirent *file; listing && (file = readdir(listing));)
        if (is_removable(run, file->d_name) && unlinkat(dirfd(listing), file->d_name, 0) != 0)
            error = errno;
    if (listing)
        closedir(listing);
    remove_binaries(run);
    roster_remove(run);
    temporaries_remove_stale(run);
    return -error;
}

int run_clear(const char *run)
{
    static const char *const others[] = {DATABASE_FILE, (DATABASE_FILE ".tmp"), PEP_FILE,
                                         "report.html", DELETED_FILE,           CONTROL_FILE};
    int error = run_remove_raw_data(run), directory = file_open(run, O_RDONLY | O_DIRECTORY);
    for (size_t i = 0; !error && i < LENGTH(others); i++)
        if (unlinkat(directory, others[i], 0) != 0 && errno != ENOENT)
            error = -errno;
    remove_tables(run);
    file_close(directory);
    return error ? fail("cannot clear %s: %s (" CHOOSE_ANOTHER ")", run, strerror(-error)) : 0;
}
