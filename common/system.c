#include "common/system.h"

#include "common/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>

void close_from(int first)
{
    if (syscall(SYS_close_range, first, ~0U, 0) == 0)
        return;
    /* Before Linux 5.9. The limit on descriptors may be a billion, so only open ones are tried. */
    _Alignas(struct dirent64) char entries[1024];
    syscall(SYS_close, first);
    int directory = file_open("/proc/self/fd", O_RDONLY | O_DIRECTORY);
    for (ssize_t size; (size = directory_read(directory, entries, sizeof entries)) > 0;) {
        for (ssize_t at = 0; at < size; at += ((const struct dirent64 *)(entries + at))->d_reclen) {
            long fd = strtol(((const struct dirent64 *)(entries + at))->d_name, NULL, 10);
            if (fd >= first && fd != directory)
                file_close((int)fd);
        }
    }
    file_close(directory);
}

#define NAME_SIZE 16

const char *errno_name(int number)
{
    static const char names[][NAME_SIZE] = {
#define ERRNO(name) [name] = #name,
#include "errno_names.def"
#undef ERRNO
    };
    return (size_t)number < sizeof names / NAME_SIZE && *names[number] ? names[number] : NULL;
}

const char *signal_name(int number)
{
#define SIGNAL(name) [SIG##name] = #name
    static const char names[][NAME_SIZE] = {
        SIGNAL(HUP),    SIGNAL(INT),  SIGNAL(QUIT),  SIGNAL(ILL),  SIGNAL(TRAP), SIGNAL(ABRT),
        SIGNAL(BUS),    SIGNAL(FPE),  SIGNAL(KILL),  SIGNAL(USR1), SIGNAL(SEGV), SIGNAL(USR2),
        SIGNAL(PIPE),   SIGNAL(ALRM), SIGNAL(TERM),  SIGNAL(CHLD), SIGNAL(CONT), SIGNAL(STOP),
        SIGNAL(TSTP),   SIGNAL(TTIN), SIGNAL(TTOU),  SIGNAL(URG),  SIGNAL(XCPU), SIGNAL(XFSZ),
        SIGNAL(VTALRM), SIGNAL(PROF), SIGNAL(WINCH), SIGNAL(POLL), SIGNAL(PWR),  SIGNAL(SYS)};
    return (size_t)number < sizeof names / NAME_SIZE && *names[number] ? names[number] : NULL;
}
