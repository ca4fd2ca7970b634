#include "launcher/runs/roster.h"

#include "common/files.h"
#include "support/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#define ROSTER ".launchers"
#define REPORT_DUE ".report-due"
#define MAX_ATTEMPTS 100

/* Containers on one host may have one name, and not see each other's pids. */
static char *host_directory(const char *run)
{
    char host[HOST_NAME_SIZE];
    host_name(host);
    return format("%s/" ROSTER "/%s-%llu", run, host,
                  (unsigned long long)namespace_id("/proc/self/ns/pid"));
}

bool roster_enter(const char *run)
{
    char *roster OWNED = format("%s/" ROSTER, run), *host OWNED = host_directory(run);
    char *own OWNED = format("%s/%d", host, getpid());
    /* One that leaves may remove either directory meanwhile. */
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        if (mkdir(own, 0700) == 0 || errno == EEXIST)
            return true;
        if (errno != ENOENT && errno != ESTALE)
            break;
        if (mkdir(host, 0700) != 0 && errno != EEXIST) {
            mkdir(roster, 0700);
            mkdir(host, 0700);
        }
    }
    return false;
}

bool roster_join(const char *run)
{
    char *due OWNED = format("%s/" REPORT_DUE, run);
    return roster_enter(run) && (mkdir(due, 0700) == 0 || errno == EEXIST);
}

bool roster_take_report(const char *run)
{
    char *due OWNED = format("%s/" REPORT_DUE, run);
    return rmdir(due) == 0;
}

static DIR *open_listing(int parent, const char *path)
{
    int fd = openat(parent, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return fd < 0 ? NULL : fdopendir(fd);
}

/* Removes the entries of dead launchers, and stops with false at the first that lives. */
static bool remove_dead(const char *host)
{
    bool alive = false;
    DIR *listing = open_listing(AT_FDCWD, host);
    for (struct dirent *file; listing && !alive && (file = readdir(listing));) {
        long pid = strtol(file->d_name, NULL, 10);
        alive = pid > 0 && (kill((pid_t)pid, 0) == 0 || errno != ESRCH);
        if (pid > 0 && !alive)
            unlinkat(dirfd(listing), file->d_name, AT_REMOVEDIR);
    }
    if (listing)
        closedir(listing);
    return !alive;
}

bool roster_leave_host(const char *run)
{
    char *host OWNED = host_directory(run);
    char *own OWNED = format("%s/%d", host, getpid());
    rmdir(own);
    return rmdir(host) == 0 || (errno != ENOENT && remove_dead(host) && rmdir(host) == 0);
}

bool roster_close(const char *run)
{
    char *roster OWNED = format("%s/" ROSTER, run);
    return rmdir(roster) == 0;
}

bool roster_exists(const char *run)
{
    char *roster OWNED = format("%s/" ROSTER, run);
    return access(roster, F_OK) == 0;
}

/* It removes only empty directories, and follows no link. */
static void remove_directories(int parent, const char *name, int depth)
{
    DIR *listing = depth > 0 ? open_listing(parent, name) : NULL;
    for (struct dirent *file; listing && (file = readdir(listing));)
        if (file->d_name[0] != '.')
            remove_directories(dirfd(listing), file->d_name, depth - 1);
    if (listing)
        closedir(listing);
    unlinkat(parent, name, AT_REMOVEDIR);
}

void roster_remove(const char *run)
{
    char *roster OWNED = format("%s/" ROSTER, run);
    remove_directories(AT_FDCWD, roster, 2);
    roster_take_report(run);
}
