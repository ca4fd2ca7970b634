/*
 * Following children: each way to start a program puts our variables back, and says in the journal
 * what cannot be traced. The caller may be a child of vfork, so nothing here allocates.
 */
#include "preload/children.h"

#include "common/pages.h"
#include "preload/runtime.h"
#include "preload/unseen.h"

#include <alloca.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* One call of the exec or spawn family. */
struct launch {
    enum { BY_PATH, BY_SEARCH, BY_DESCRIPTOR, AT_DIRECTORY } way;
    const char *file;
    char *const *arguments;
    char *const *environment;
    int fd, flags;
    /* For posix_spawn and pidfd_spawn, which are chosen by a `child`: a pid, or a descriptor. */
    int *child;
    bool gives_descriptor;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
};

/* This came with glibc 2.34, and the others with 2.39. */
int execveat(int fd, const char *path, char *const argv[], char *const envp[], int flags);
__typeof__(posix_spawn) pidfd_spawn, pidfd_spawnp;
pid_t pidfd_getpid(int fd);

bool is_for_another_run(char *const *environment)
{
    const char *output = environment_get(environment, "CALLTAP_OUTPUT");
    return output && *output && !span_is(span_of(runtime.settings.output), output) &&
           !span_is(span_of(runtime.given_output), output) &&
           !span_is(span_of(environment_get(runtime.injection.settings, "CALLTAP_ORIGIN")), output);
}

bool can_read_agents(void)
{
    size_t size = strcspn(runtime.injection.libraries, ":");
    char path[size + 1];
    *(char *)mempcpy(path, runtime.injection.libraries, size) = '\0';
    return file_accessible(path, R_OK);
}

/* What is known of the program that a launch would run. */
struct target {
    const struct launch *launch;
    char *path;
    size_t path_size;
    enum target_kind kind;
    struct journal_subject subject; /* the process that runs it */
    pid_t parent;
};

/* Fills in a target's path and kind. A section. */
static void inspect(void *context)
{
    struct target *target = context;
    const struct launch *launch = target->launch;
    char *path = target->path;
    size_t size = target->path_size;
    bool found = true;
    if (launch->way == BY_SEARCH)
        found = target_search(launch->file, environment_get(environ, "PATH"), path, size);
    else if (launch->way == BY_PATH || launch->file[0] == '/' || launch->fd == AT_FDCWD)
        snprintf(path, size, "%s", launch->file);
    else
        snprintf(path, size, "/proc/self/fd/%d%s%s", launch->fd, *launch->file ? "/" : "",
                 launch->file);
    target->kind = found ? target_inspect(path) : TARGET_MISSING;
    /* After chroot, or for another user, the loader would complain on the program's stderr. */
    if (target->kind != TARGET_MISSING && !can_read_agents())
        target->kind = TARGET_OUT_OF_REACH;
}

/*
 * A program that takes no agent gets its row from whoever starts it. Any other is announced, so
 * that it is missed if no agent starts in it after all. A section.
 */
static void write_child(void *context)
{
    const struct target *target = context;
    const char *note = target_note(target->kind);
    uint8_t memory[JOURNAL_ENTRY_SIZE];
    struct entry entry;
    journal_begin(&entry, memory, sizeof memory, note ? JOURNAL_START_UNTRACED : JOURNAL_SPAWNED,
                  &target->subject);
    if (note) {
        journal_untraced(&entry, (uint64_t)target->parent, note, target->path,
                         target->launch->arguments);
    } else {
        entry_number(&entry, (uint64_t)target->parent);
        entry_text(&entry, span_base_name(span_of(target->path)).data);
    }
    journal_write(&entry);
}

static void write_exec_failed(void *unused)
{
    (void)unused;
    uint8_t memory[256];
    struct entry entry;
    struct journal_subject self = journal_self();
    journal_begin(&entry, memory, sizeof memory, JOURNAL_EXEC_FAILED, &self);
    journal_write(&entry);
}

static int spawn_real(const struct launch *launch, char *const *environment)
{
    bool searches = launch->way == BY_SEARCH;
    __typeof__(posix_spawn) *real = launch->gives_descriptor
                                        ? (searches ? NEXT(pidfd_spawnp) : NEXT(pidfd_spawn))
                                        : (searches ? NEXT(posix_spawnp) : NEXT(posix_spawn));
    /* A weak reference finds the wrapper with any libc. This is the answer for an old kernel. */
    return real ? real(launch->child, launch->file, launch->actions, launch->attributes,
                       launch->arguments, environment)
                : ENOSYS;
}

static int call_real(const struct launch *launch, char *const *environment)
{
    if (launch->child)
        return spawn_real(launch, environment);
    switch (launch->way) {
    case BY_SEARCH:
        return NEXT(execvpe)(launch->file, launch->arguments, environment);
    case BY_DESCRIPTOR:
        return NEXT(fexecve)(launch->fd, launch->arguments, environment);
    case AT_DIRECTORY:
        /* libc has had a function for it only since 2.34. */
        return (int)NEXT(syscall)(SYS_execveat, launch->fd, launch->file, launch->arguments,
                                  environment, launch->flags);
    default:
        return NEXT(execve)(launch->file, launch->arguments, environment);
    }
}

static void before_exec(struct target *target, bool ours)
{
    bool untraced = target_note(target->kind) != NULL;
    process_end_by_exec(ours && !untraced ? target->path : NULL);
    if (!ours || (!untraced && process_is_own()))
        return;
    target->subject = journal_self();
    target->parent = getppid();
    calltap_section(write_child, target);
}

static void after_spawn(struct target *target)
{
    const struct launch *launch = target->launch;
    int saved_errno = errno;
    pid_t child = launch->gives_descriptor ? NEXT(pidfd_getpid)(*launch->child) : *launch->child;
    errno = saved_errno;
    target->subject.pid = (uint64_t)child;
    target->parent = getpid();
    if (child > 0)
        calltap_section(write_child, target);
    else if (target_note(target->kind))
        calltap_unseen(CATEGORY_ALL, "a child that pidfd_spawn started took no agent");
}

static int start(const struct launch *launch)
{
    if (!launch->file || !process_start())
        return call_real(launch, launch->environment);
    int saved_errno = errno;
    size_t size = strlen(launch->file) + 32 +
                  (launch->way == BY_SEARCH ? span_of(environment_get(environ, "PATH")).size : 0);
    char path[size < PATH_MAX ? size : PATH_MAX];
    struct target target = {launch, path, sizeof path, .subject = journal_self()};
    calltap_section(inspect, &target);

    char *const *environment = launch->environment;
    bool ours = !is_for_another_run(environment);
    if (ours)
        environment = injection_apply(&runtime.injection, environment, target.kind,
                                      alloca(injection_size(&runtime.injection, environment)));
    struct launch real = *launch;
    size_t remote = ours && target.kind == TARGET_DYNAMIC ? remote_size(path, real.arguments) : 0;
    char **words = remote ? remote_arguments(path, real.arguments, alloca(remote), remote) : NULL;
    if (words) {
        real.way = BY_PATH;
        real.file = target.path = words[0];
        real.arguments = words;
    }

    bool replacing = !launch->child && target.kind != TARGET_MISSING;
    if (replacing)
        before_exec(&target, ours);
    errno = saved_errno;
    int result = call_real(&real, environment);
    if (replacing)
        calltap_section(write_exec_failed, NULL);
    else if (launch->child && result == 0 && ours)
        after_spawn(&target);
    return result;
}

static int replace(int way, const char *file, char *const *arguments, char *const *environment)
{
    return start(&(struct launch){
        .way = way, .file = file, .arguments = arguments, .environment = environment});
}

EXPORT int execve(const char *path, char *const argv[], char *const envp[])
{
    return replace(BY_PATH, path, argv, envp);
}

EXPORT int execv(const char *path, char *const argv[])
{
    return replace(BY_PATH, path, argv, environ);
}

EXPORT int execvp(const char *file, char *const argv[])
{
    return replace(BY_SEARCH, file, argv, environ);
}

EXPORT int execvpe(const char *file, char *const argv[], char *const envp[])
{
    return replace(BY_SEARCH, file, argv, envp);
}

EXPORT int fexecve(int fd, char *const argv[], char *const envp[])
{
    return start(&(struct launch){BY_DESCRIPTOR, "", argv, envp, .fd = fd});
}

EXPORT int execveat(int fd, const char *path, char *const argv[], char *const envp[], int flags)
{
    return start(&(struct launch){AT_DIRECTORY, path, argv, envp, .fd = fd, .flags = flags});
}

long children_exec_by_number(long number, const word *arguments)
{
    const word *rest = arguments + (number == SYS_execveat);
    struct launch launch = {.way = BY_PATH,
                            .file = (const char *)rest[0],
                            .arguments = (char *const *)rest[1],
                            .environment = (char *const *)rest[2]};
    if (number == SYS_execveat) {
        launch.way = AT_DIRECTORY;
        launch.fd = (int)arguments[0];
        launch.flags = (int)rest[3];
    }
    /* Programs pass bad pointers to learn whether the kernel has the call. */
    if (!page_is_readable(rest[0]) || (rest[1] && !page_is_readable(rest[1])) ||
        (rest[2] && !page_is_readable(rest[2])))
        return call_real(&launch, launch.environment);
    return start(&launch);
}

static int replace_listed(int way, const char *file, const char *first, va_list list,
                          bool has_environment)
{
    va_list counting;
    size_t count = 1;
    va_copy(counting, list);
    for (const char *next = first; next; next = va_arg(counting, const char *))
        count++;
    va_end(counting);
    char *arguments[count];
    for (size_t i = 0; i < count; i++)
        arguments[i] = i ? va_arg(list, char *) : (char *)first;
    return replace(way, file, arguments, has_environment ? va_arg(list, char **) : environ);
}

#define LISTED_WRAPPER(name, way, has_environment) \
    EXPORT int name(const char *file, const char *arg, ...) \
    { \
        va_list list; \
        va_start(list, arg); \
        int result = replace_listed(way, file, arg, list, has_environment); \
        va_end(list); \
        return result; \
    }

LISTED_WRAPPER(execl, BY_PATH, false)
LISTED_WRAPPER(execle, BY_PATH, true)
LISTED_WRAPPER(execlp, BY_SEARCH, false)

#define SPAWN_WRAPPER(name, way, descriptor) \
    EXPORT int name(pid_t *restrict pid, const char *restrict file, \
                    const posix_spawn_file_actions_t *actions, \
                    const posix_spawnattr_t *restrict attributes, char *const argv[restrict], \
                    char *const envp[restrict]) \
    { \
        pid_t unwanted; \
        return start(&(struct launch){way, file, argv, envp, .child = pid ? pid : &unwanted, \
                                      .gives_descriptor = (descriptor), .actions = actions, \
                                      .attributes = attributes}); \
    }

SPAWN_WRAPPER(posix_spawn, BY_PATH, false)
SPAWN_WRAPPER(posix_spawnp, BY_SEARCH, false)
SPAWN_WRAPPER(pidfd_spawn, BY_PATH, true)
SPAWN_WRAPPER(pidfd_spawnp, BY_SEARCH, true)

/* ---- clone. A child with memory of its own finds the runtime wiped, and starts it afresh. ---- */

static void before_clone(uint64_t flags)
{
    static bool reported;
    if ((flags & (CLONE_VM | CLONE_VFORK)) == CLONE_VM &&
        !__atomic_exchange_n(&reported, true, __ATOMIC_RELAXED))
        calltap_unseen(CATEGORY_ALL, "a child that shares its memory (clone with CLONE_VM) cannot "
                                     "be told from it until it calls exec");
}

void children_before_clone(long number, word first)
{
    /* The flags are the first field of clone3's arguments. */
    if (number == SYS_clone)
        before_clone(first);
    else if (first % sizeof first == 0 && page_is_readable(first))
        before_clone(*(const uint64_t *)first);
}

WRAPPER(wrap_clone, "clone", 7)
{
    before_clone(a2);
    return ((word(*)(WORDS(7, word)))(void *)NEXT(clone))(WORDS(7, ));
}
