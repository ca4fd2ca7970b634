#include "launcher/runs/clearing.h"

#include "common/files.h"
#include "formats/trace/deletion.h"
#include "launcher/runs/runs.h"
#include "report/database/tables.h"
#include "report/database/translation.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define SHORTEST_BUILD_ID 16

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

static void remove_binaries(const char *run)
{
    char *path OWNED = format("%s/" BINARIES_DIRECTORY, run);
    int fd = file_open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    for (struct dirent *file; listing && (file = readdir(listing));)
        if (strlen(file->d_name) >= SHORTEST_BUILD_ID &&
            !file->d_name[strspn(file->d_name, "0123456789abcdef")])
            unlinkat(fd, file->d_name, 0);
    if (listing) {
        closedir(listing);
        rmdir(path);
    }
}

/* The parts of a shared translation are of no use without the files that they were made from. */
static bool is_removable(const char *run, const char *name)
{
    return span_matches_any(span_of(name), DATABASE_FILE ".part-*") ||
           (run_is_raw_file(run, name) && strcmp(name, CONTROL_FILE) != 0);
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
    remove_tables(directory);
    file_close(directory);
    return error ? fail("cannot clear %s: %s (" CHOOSE_ANOTHER ")", run, strerror(-error)) : 0;
}
