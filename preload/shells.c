/* system, popen and wordexp, which start a shell with `environ` and reach no other wrapper. */
#include "preload/blocking.h"
#include "preload/children.h"
#include "preload/runtime.h"
#include "preload/unseen.h"

#include <alloca.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <wordexp.h>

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
    bool ours = command && process_start() && !is_for_another_run(environ);
    if (ours && !can_read_agents()) {
        calltap_unseen(CATEGORY_ALL, "a shell that it started was not followed: calltap's "
                                     "libraries cannot be read there");
    } else if (ours) {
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
    struct stopwatch watch = stopwatch_start();
    int status = (int)(intptr_t)run_shell(command, NULL);
    if (stopwatch_counts(&watch, ORIGIN, false))
        calltap_blocked(&watch, ORIGIN, "system", BLOCKED_ON_CHILD, 0);
    return status;
}

EXPORT FILE *popen(const char *command, const char *modes)
{
    return run_shell(command, modes);
}

/* Its commands cannot be given other variables without changing what the words expand to. */
static bool is_shell_followed(void)
{
    char **wanted = injection_apply(&runtime.injection, environ, TARGET_DYNAMIC,
                                    alloca(injection_size(&runtime.injection, environ)));
    return can_read_agents() && write_command(NULL, wanted, "") == 0;
}

EXPORT int wordexp(const char *restrict words, wordexp_t *restrict pwordexp, int flags)
{
    int saved_errno = errno;
    if (!(flags & WRDE_NOCMD) && (strstr(words, "$(") || strchr(words, '`')) && process_start() &&
        !is_for_another_run(environ) && !is_shell_followed())
        calltap_unseen(CATEGORY_ALL, "a command that wordexp ran was not followed: the program has "
                                     "removed calltap's variables");
    errno = saved_errno;
    return NEXT(wordexp)(words, pwordexp, flags);
}
