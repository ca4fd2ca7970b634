#include "support/directories.h"

#include "support/messages.h"

#include <errno.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

const char *temporary_directory(void)
{
    const char *directory = getenv("TMPDIR");
    return directory && *directory ? directory : "/tmp";
}

const char *user_name(void)
{
    const char *name = getenv("USER");
    if (name && *name && !strchr(name, '/'))
        return name;
    const struct passwd *entry = getpwuid(geteuid());
    return entry ? entry->pw_name : "unknown";
}

char *private_directory(const char *suffix, mode_t mode)
{
    char *path OWNED = format("%s/calltap-%u%s", temporary_directory(), geteuid(), suffix);
    struct stat status;
    if (lstat(path, &status) != 0 &&
        ((mkdir(path, mode) != 0 && errno != EEXIST) || lstat(path, &status) != 0))
        say("cannot create %s: %s (name another directory in TMPDIR)", path, strerror(errno));
    else if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || chmod(path, mode) != 0)
        say("cannot use %s: it is not this user's directory (name another directory in TMPDIR)",
            path);
    else
        return realpath(path, NULL);
    return NULL;
}

/* The tarball's launcher is in libexec, and is started by bin/calltap. */
char *own_program(void)
{
    char *path = realpath("/proc/self/exe", NULL);
    if (!span_matches_any(span_of(path), "*/libexec/calltap,*/libexec/calltap-loader"))
        return path;
    for (int level = 0; level < 2; level++)
        *strrchr(path, '/') = '\0';
    char *starter = format("%s/bin/calltap", path);
    free(path);
    return starter;
}
