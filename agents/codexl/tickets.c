/*
 * Getting a process's files written, however it ends. A ticket is an empty file, PID-TIME in a
 * temporary directory, that says they are still to be written. The process starts a `calltap
 * codexl` that waits for its end. At an orderly exit it runs another and waits for that, so the
 * files are there when the program returns. Whichever comes first writes them, and removes the
 * ticket.
 */
#include "agents/codexl/codexl.h"
#include "common/clock.h"
#include "common/files.h"
#include "common/span.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char directory[PATH_MAX - NAME_MAX];
static pid_t ticket_pid;
static char *words[7], *variables[3];

const char *tickets_open(void)
{
    static char run[PATH_MAX];
    const char *temporary = secure_getenv("TMPDIR");
    snprintf(directory, sizeof directory, "%s/" CODEXL_TICKETS "XXXXXX",
             temporary && *temporary == '/' ? temporary : "/tmp");
    if (!mkdtemp(directory))
        return NULL;
    snprintf(run, sizeof run, "%s/run", directory);
    return run;
}

static void touch(const char *path)
{
    file_close(file_open_private(path, O_WRONLY | O_CREAT));
}

void tickets_want(const char *suffix)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", directory, suffix);
    touch(path);
}

static void run_writer(bool after_end)
{
    words[5] = after_end ? "--after-end" : NULL;
    spawn_unseen(words, variables, after_end);
}

static void at_exit(int status, void *unused)
{
    (void)status, (void)unused;
    if (ticket_pid == getpid())
        run_writer(false);
}

static void keep_variables(void)
{
    size_t count = 0;
    for (char **variable = environ; variable && *variable && count < 2; variable++)
        if (span_matches_any(span_of(*variable), "HOME=*,TMPDIR=*"))
            variables[count++] = strdup(*variable);
}

void ticket_create(const char *calltap, const char *run)
{
    static char ticket[PATH_MAX];
    if (ticket_pid == getpid())
        return;
    if (!ticket_pid) {
        words[0] = strdup(calltap);
        words[1] = "codexl";
        words[2] = (char *)run;
        words[3] = "--ticket";
        words[4] = ticket;
        keep_variables();
        on_exit(at_exit, NULL);
    }
    ticket_pid = getpid();
    snprintf(ticket, sizeof ticket, "%s/%d-%llu", directory, ticket_pid,
             (unsigned long long)clock_ns(CLOCK_REALTIME));
    touch(ticket);
    run_writer(true);
}
