/* Handing a program's ssh to calltap, which takes the agents along to the other host. */
#include "preload/runtime.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LAUNCHER_FROM_LIBRARIES "../../bin/calltap"
#define MPI_LAUNCHERS "orterun,orted,prterun,prte,prted,mpirun*,mpiexec*,hydra_*"

static bool is_mpi_launcher(void)
{
    char own[512];
    long size = syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", own, sizeof own);
    return size > 0 &&
           span_matches_any(span_base_name((struct span){own, (size_t)size}), MPI_LAUNCHERS);
}

size_t remote_size(const char *path, char *const *arguments)
{
    size_t count = 0;
    if (!span_is(span_base_name(span_of(path)), "ssh") || !arguments || !arguments[0] ||
        !(environment_get(runtime.injection.settings, "CALLTAP_HOSTS") || is_mpi_launcher()))
        return 0;
    while (arguments[count])
        count++;
    return (count + 7) * sizeof *arguments + strcspn(runtime.injection.libraries, ":") +
           sizeof LAUNCHER_FROM_LIBRARIES;
}

char **remote_arguments(const char *path, char *const *arguments, void *memory, size_t size)
{
    struct span directory = {runtime.injection.libraries,
                             strcspn(runtime.injection.libraries, ":")};
    char **words = memory, **at = words;
    char *launcher = (char *)memory + size - directory.size - sizeof LAUNCHER_FROM_LIBRARIES;
    directory.size -= span_base_name(directory).size;
    stpcpy(mempcpy(launcher, directory.data, directory.size), LAUNCHER_FROM_LIBRARIES);
    if (!file_accessible(path, X_OK) || !file_accessible(launcher, X_OK))
        return NULL;
    *at++ = launcher;
    *at++ = "remote";
    *at++ = "--";
    *at++ = "ssh";
    *at++ = is_mpi_launcher() ? "any" : "listed";
    *at++ = (char *)path;
    while ((*at++ = *arguments++))
        continue;
    return words;
}
