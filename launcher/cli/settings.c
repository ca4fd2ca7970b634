#include "launcher/cli/settings.h"

#include "common/files.h"
#include "common/settings.h"
#include "formats/output/stream.h"
#include "formats/trace/loading.h"
#include "launcher/hosts/sides.h"
#include "support/contents.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define LARGEST_FILE (1 << 20)
#define SHELLS_OWN "_=*,SHLVL=*,PWD=*,OLDPWD=*"

/* Status 1 is no failure: a false test on the last line leaves it. A syntax error leaves 2, and a
 * missing command 127. */
#define SCRIPT \
    "set -a; . \"$1\" </dev/null >&2; case $? in 0|1) ;; *) exit 2;; esac; exec /usr/bin/env -0"

struct change {
    char *name, *origin;
};

static VECTOR(struct change) changes;

void setting_change(const char *name, const char *value, const char *origin)
{
    *PUSH(changes) = (struct change){format("%s", name), format("%s", origin)};
    if (value)
        setenv(name, value, 1);
    else
        unsetenv(name);
}

const char *setting_origin(const char *variable)
{
    const char *origin = NULL;
    EACH (change, changes)
        if (span_is((struct span){variable, strcspn(variable, "=")}, change->name))
            origin = change->origin;
    return origin;
}

static void read_all(int fd, struct text *text)
{
    for (ssize_t got; (got = pread(fd, text_room(text, 4096), 4096, (off_t)text->size)) > 0;)
        text->size += (size_t)got;
}

static int refuse_file(const char *path, const char *why)
{
    return fail("cannot use %s, which " SETTINGS_FILE " names: %s", path, why);
}

/* `clean` has no byte order mark or carriage return, which a shell would take for part of a word.
 */
static int read_script(const char *path, struct text *clean, bool *was_clean)
{
    struct text raw = {0};
    uint64_t size;
    int fd = open_raw_file(path, &size);
    if (fd < 0)
        return refuse_file(path, fd == -EINVAL ? "it is not a file" : strerror(-fd));
    if (size <= LARGEST_FILE)
        read_all(fd, &raw);
    close(fd);
    bool is_text = strlen(text_string(&raw)) == raw.size;
    text_add_lines(clean, text_string(&raw));
    *was_clean = strcmp(text_string(clean), text_string(&raw)) == 0;
    text_free(&raw);
    if (size > LARGEST_FILE)
        return refuse_file(path, "it is over 1 MiB (name a shell file of NAME=value lines)");
    return is_text ? 0 : refuse_file(path, "it is UTF-16, or not text (save it as UTF-8)");
}

/* Returns a wait status. */
static int run_shell(const char *path, const char *script, int output)
{
    struct sigaction on_child;
    int status = -1;
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &on_child);
    pid_t child = fork();
    if (child == 0) {
        dup2(output, STDOUT_FILENO);
        const char *shell = access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh";
        execl(shell, shell, "-c", SCRIPT, path, script, NULL);
        _exit(EXIT_NOT_FOUND);
    }
    if (child > 0)
        waitpid(child, &status, 0);
    sigaction(SIGCHLD, &on_child, NULL);
    return status;
}

static void take_variable(const char *variable, const char *origin)
{
    char *name OWNED = must(strndup(variable, strcspn(variable, "=")));
    const char *value = variable + strlen(name), *old = getenv(name);
    if (*value && !span_matches_any(span_of(variable), SHELLS_OWN) &&
        (!old || strcmp(old, value + 1) != 0)) {
        setting_check_name(name, origin);
        setting_change(name, value + 1, origin);
    }
}

static void take_environment(const struct text *listing, const char *origin)
{
    VECTOR(char *) variables = {0};
    for (char *at = listing->data; at < listing->data + listing->size; at += strlen(at) + 1) {
        *PUSH(variables) = at;
        take_variable(at, origin);
    }
    *PUSH(variables) = NULL;
    for (char **variable = environ; *variable;) {
        char *name OWNED = must(strndup(*variable, strcspn(*variable, "=")));
        /* A shell also drops the variables whose names it could not spell. */
        if (strchr(*variable, '=') && !environment_get(variables.items, name) && *name &&
            !name[strspn(name, NAME_LETTERS)] && !span_matches_any(span_of(*variable), SHELLS_OWN))
            setting_change(name, NULL, origin);
        else
            variable++;
    }
    free(variables.items);
}

static int source(const char *path, struct span clean, bool was_clean)
{
    struct text listing = {0};
    int copy = was_clean ? -1 : memfd_create("settings", 0);
    int output = memfd_create("environment", MFD_CLOEXEC);
    char *script OWNED = was_clean ? format("%s%s", strchr(path, '/') ? "" : "./", path)
                                   : format("/proc/self/fd/%d", copy);
    int error = output < 0 ? -errno : was_clean ? 0 : write_all(copy, clean);
    int status = error ? 0 : run_shell(path, script, output);
    read_all(output, &listing);
    text_string(&listing);
    if (!error && status == 0 && listing.size > 0)
        take_environment(&listing, path);
    else
        error = refuse_file(path, error    ? strerror(-error)
                                  : status ? "the shell failed in it (correct it, and write "
                                             "NAME=value with no blank around =)"
                                           : "it calls exit (end it with `return`, or nothing)");
    file_close(copy);
    file_close(output);
    text_free(&listing);
    return error;
}

static int load_file(void)
{
    const char *given = getenv(SETTINGS_FILE);
    struct text clean = {0};
    bool was_clean = false;
    if (!given || !*given)
        return 0;
    char *path OWNED = format("%s", given);
    int result = read_script(path, &clean, &was_clean)
                     ? -1
                     : source(path, (struct span){clean.data, clean.size}, was_clean);
    text_free(&clean);
    return result;
}

int settings_load(const struct command *command)
{
    /* The launcher that started it has settled everything. */
    if (command->groups & REMOTE_OPTIONS)
        return 0;
    if (load_file())
        return -1;
    return command->groups & (RECORD_OPTIONS | OPTIMIZE_OPTIONS | TIMECHART_OPTIONS)
               ? sides_prepare_host()
               : 0;
}
