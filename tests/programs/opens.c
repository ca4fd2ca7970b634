/* Opens a file of its own with each of libc's functions, and prints "FUNCTION PATH" for it. */
#include "check.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <sys/mman.h>
#include <sys/stat.h>

static void say(const char *function, int fd)
{
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    CHECK(readlink(link, path, sizeof path - 1) > 0);
    printf("%s %s\n", function, path);
}

#define OPEN(function, ...) say(#function, function(__VA_ARGS__))
#define OPEN_STREAM(function, ...) say(#function, fileno(function(__VA_ARGS__)))
#define TEMPLATE(suffix) ((char[]){"made-XXXXXX" suffix})

int main(void)
{
    char shared[32];
    OPEN(open, "open", O_WRONLY | O_CREAT, 0600);
    OPEN(openat, AT_FDCWD, "openat", O_WRONLY | O_CREAT, 0600);
    OPEN(creat, "creat", 0600);
    OPEN(mkstemp, TEMPLATE(""));
    OPEN(mkstemp64, TEMPLATE(""));
    OPEN(mkostemp, TEMPLATE(""), O_CLOEXEC);
    OPEN(mkostemp64, TEMPLATE(""), O_CLOEXEC);
    OPEN(mkstemps, TEMPLATE(".a"), 2);
    OPEN(mkstemps64, TEMPLATE(".a"), 2);
    OPEN(mkostemps, TEMPLATE(".a"), 2, O_CLOEXEC);
    OPEN(mkostemps64, TEMPLATE(".a"), 2, O_CLOEXEC);
    OPEN(memfd_create, "memory", 0);
    snprintf(shared, sizeof shared, "/calltap-test-%d", getpid());
    OPEN(shm_open, shared, O_RDWR | O_CREAT, 0600);
    CHECK(shm_unlink(shared) == 0);
    OPEN_STREAM(fopen, "fopen", "w");
    OPEN_STREAM(freopen, "freopen", "w", stdin);
    OPEN_STREAM(freopen64, "freopen64", "w", stdin);
    OPEN_STREAM(setmntent, "setmntent", "w");
    OPEN_STREAM(tmpfile, );
    OPEN_STREAM(tmpfile64, );
    CHECK(mkdir("directory", 0700) == 0);
    say("opendir", dirfd(opendir("directory")));
    CHECK(!opendir("missing") && errno == ENOENT);
    CHECK(mkstemp((char[]){"bad"}) == -1 && errno == EINVAL);
    return 0;
}
