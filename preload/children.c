/*
 * Following children: each way to start a program puts our variables back, and says in the journal
 * what cannot be traced. The caller may be a child of vfork, so nothing here allocates.
 */
#include "preload/runtime.h"

#include <alloca.h>
#include <errno.h>
#include <fcntl.h>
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
    /* For posix_spawn, which is chosen by a `child`. */
    pid_t *child;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
};

/* A program that names another run, such as a second calltap, has made its own choice. */
static bool is_for_another_run(char *const *environment)
{
    const char *output = environment_get(environment, "CALLTAP_OUTPUT");
    return output && *output && !span_is(span_of(runtime.settings.output), output) &&
           !span_is(span_of(runtime.given_output), output) &&
           !span_is(span_of(environment_get(runtime.injection.settings, "CALLTAP_ORIGIN")), output);
}

static bool can_read_agents(void)
{
    size_t size = strcspn(runtime.injection.libraries, ":");
    char path[size + 1];
    *(char *)mempcpy(path, runtime.injection.libraries, size) = '\0';
    return file_accessible(path, R_OK);
}

/* Puts the file that would run in `path`. */
static enum target_kind inspect(const struct launch *launch, char *path, size_t size)
{
    bool found = true;
    if (launch->way == BY_SEARCH)
        found = target_search(launch->file, environment_get(environ, "PATH"), path, size);
    else if (launch->way == BY_PATH || launch->file[0] == '/' || launch->fd == AT_FDCWD)
        snprintf(path, size, "%s", launch->file);
    else
        snprintf(path, size, "/proc/self/fd/%d%s%s", launch->fd, *launch->file ? "/" : "",
                 launch->file);
    enum target_kind kind = found ? target_inspect(path) : TARGET_MISSING;
    /* After chroot, or for another user, the loader would complain on the program's stderr. */
    return kind != TARGET_MISSING && !can_read_agents() ? TARGET_OUT_OF_REACH : kind;
}

/* A program with no agent gets its row from whoever starts it. */
static void write_untraced(const struct launch *launch, const char *path, enum target_kind kind,
                           const struct journal_subject *subject, pid_t parent)
{
    uint8_t memory[JOURNAL_ENTRY_SIZE];
    struct entry entry;
    struct section section;
    section_begin(&section);
    journal_begin(&entry, memory, sizeof memory, JOURNAL_START_UNTRACED, subject);
    journal_untraced(&entry, (uint64_t)parent, target_note(kind), path, launch->arguments);
    journal_write(&entry);
    section_end(&section);
}

static void write_exec_failed(void)
{
    uint8_t memory[256];
    struct entry entry;
    struct section section;
    section_begin(&section);
    struct journal_subject self = journal_self();
    journal_begin(&entry, memory, sizeof memory, JOURNAL_EXEC_FAILED, &self);
    journal_write(&entry);
    section_end(&section);
}

static int call_real(const struct launch *launch, char *const *environment)
{
    if (launch->child)
        return (launch->way == BY_SEARCH ? NEXT(posix_spawnp) : NEXT(posix_spawn))(
            launch->child, launch->file, launch->actions, launch->attributes, launch->arguments,
            environment);
    switch (launch->way) {
    case BY_SEARCH:
        return NEXT(execvpe)(launch->file, launch->arguments, environment);
    case BY_DESCRIPTOR:
        return NEXT(fexecve)(launch->fd, launch->arguments, environment);
    case AT_DIRECTORY:
        return NEXT(execveat)(launch->fd, launch->file, launch->arguments, environment,
                              launch->flags);
    default:
        return NEXT(execve)(launch->file, launch->arguments, environment);
    }
}

static int start(const struct launch *launch)
{
    if (!launch->file || !process_start())
        return call_real(launch, launch->environment);
    int saved_errno = errno;
    size_t size = strlen(launch->file) + 32 +
                  (launch->way == BY_SEARCH ? span_of(environment_get(environ, "PATH")).size : 0);
    char path[size < PATH_MAX ? size : PATH_MAX];
    enum target_kind kind = inspect(launch, path, sizeof path);

    char *const *environment = launch->environment;
    bool ours = !is_for_another_run(environment);
    if (ours)
        environment = injection_apply(&runtime.injection, environment, kind,
                                      alloca(injection_size(&runtime.injection, environment)));
    bool untraced = ours && target_note(kind);
    bool replacing = !launch->child && kind != TARGET_MISSING;
    if (replacing)
        process_end(JOURNAL_EXEC, 0);
    struct journal_subject subject = journal_self();
    if (replacing && untraced)
        write_untraced(launch, path, kind, &subject, getppid());

    struct launch real = *launch;
    size_t remote = ours && kind == TARGET_DYNAMIC ? remote_size(path, launch->arguments) : 0;
    char **words = remote ? remote_arguments(path, real.arguments, alloca(remote), remote) : NULL;
    if (words) {
        real.way = BY_PATH;
        real.file = words[0];
        real.arguments = words;
    }

    errno = saved_errno;
    int result = call_real(&real, environment);
    if (replacing) {
        write_exec_failed();
    } else if (launch->child && result == 0 && untraced) {
        subject.pid = (uint64_t)*launch->child;
        write_untraced(launch, path, kind, &subject, getpid());
    }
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

#define SPAWN_WRAPPER(name, way) \
    EXPORT int name(pid_t *restrict pid, const char *restrict file, \
                    const posix_spawn_file_actions_t *actions, \
                    const posix_spawnattr_t *restrict attributes, char *const argv[restrict], \
                    char *const envp[restrict]) \
    { \
        pid_t unwanted; \
        return start(&(struct launch){way, file, argv, envp, .child = pid ? pid : &unwanted, \
                                      .actions = actions, .attributes = attributes}); \
    }

SPAWN_WRAPPER(posix_spawn, BY_PATH)
SPAWN_WRAPPER(posix_spawnp, BY_SEARCH)

/* ---- system and popen, which start a shell with `environ` and reach none of the above ---- */

/* Writes `text` as one word of the shell's, at `at` unless that is NULL, and returns its length. */
static size_t quote(char *at, const char *before, const char *text)
{
    size_t size = strlen(before) + 2;
    for (const char *letter = text; *letter; letter++)
        size += *letter == '\'' ? 4 : 1;
    if (!at)
        return size;
    at = stpcpy(stpcpy(at, before), "'");
    for (; *text; text++)
        at = *text == '\'' ? stpcpy(at, "'\\''") : mempcpy(at, text, 1);
    stpcpy(at, "'");
    return size;
}

static bool is_set(const char *variable)
{
    for (char **existing = environ; existing && *existing; existing++)
        if (strcmp(*existing, variable) == 0)
            return true;
    return false;
}

/*
 * A command that exports what `environ` lacks, and then becomes the shell that was asked for.
 * Changing `environ` itself would race with other threads. Returns the size, or 0 when none lack.
 */
static size_t write_command(char *text, char *const *wanted, const char *command)
{
    size_t size = 0;
    for (; *wanted; wanted++)
        if (!is_set(*wanted))
            size += quote(text ? text + size : NULL, size ? " " : "export ", *wanted);
    if (size == 0)
        return 0;
    size += quote(text ? text + size : NULL, "; exec /bin/sh -c ", command);
    return size + quote(text ? text + size : NULL, " ", "sh") + 1;
}

static void *run_shell(const char *command, const char *mode)
{
    int saved_errno = errno;
    if (command && process_start() && !is_for_another_run(environ) && can_read_agents()) {
        char **wanted = injection_apply(&runtime.injection, environ, TARGET_DYNAMIC,
                                        alloca(injection_size(&runtime.injection, environ)));
        size_t size = write_command(NULL, wanted, command);
        if (size > 0) {
            char *text = alloca(size);
            write_command(text, wanted, command);
            command = text;
        }
    }
    errno = saved_errno;
    return mode ? (void *)NEXT(popen)(command, mode) : (void *)(intptr_t)NEXT(system)(command);
}

EXPORT int system(const char *command)
{
    return (int)(intptr_t)run_shell(command, NULL);
}

EXPORT FILE *popen(const char *command, const char *modes)
{
    return run_shell(command, modes);
}
