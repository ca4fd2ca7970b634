/* A process that gives up its user or its root directory gets its files first, while it can. */
#include "preload/runtime.h"

#include <unistd.h>

static void keep_descriptors(void *unused)
{
    (void)unused;
    descriptors_keep();
}

static void open_files_now(bool changing)
{
    if (!changing || !process_is_own() || calltap_thread.guard)
        return;
    process_attach();
    calltap_section(keep_descriptors, NULL);
}

static bool is_other_user(uid_t user)
{
    return user != (uid_t)-1 && user != geteuid();
}

EXPORT int setuid(uid_t uid)
{
    open_files_now(is_other_user(uid));
    return NEXT(setuid)(uid);
}

EXPORT int seteuid(uid_t uid)
{
    open_files_now(is_other_user(uid));
    return NEXT(seteuid)(uid);
}

EXPORT int setreuid(uid_t ruid, uid_t euid)
{
    open_files_now(is_other_user(euid));
    return NEXT(setreuid)(ruid, euid);
}

EXPORT int setresuid(uid_t ruid, uid_t euid, uid_t suid)
{
    open_files_now(is_other_user(euid));
    return NEXT(setresuid)(ruid, euid, suid);
}

EXPORT int chroot(const char *path)
{
    open_files_now(true);
    return NEXT(chroot)(path);
}
