/* Preloaded into calltap, it stalls the launcher that has closed the roster, until `go` exists. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

int rmdir(const char *path)
{
    const char *name = strrchr(path, '/');
    if (unlinkat(AT_FDCWD, path, AT_REMOVEDIR) != 0)
        return -1;
    if (name && strcmp(name, "/.launchers") == 0)
        for (close(creat("stalled", 0600)); access("go", F_OK) != 0;)
            usleep(1000);
    return 0;
}
