#include "launcher/hosts/link.h"

#include "common/clock.h"
#include "common/files.h"
#include "common/system.h"
#include "launcher/hosts/sides.h"
#include "launcher/record/recording.h"
#include "support/directories.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE_SECONDS 60
#define CLOCK_ROUNDS 16
#define CLOCK_BUDGET_NS 200000000
#define MAX_VISITS 32
#define NO_CALLTAP "calltap-remote-missing"

/* The errno of a problem that could not be recorded. A visitor's exit status passes it on. */
static int unrecorded;

static void begin_entry(struct entry *entry, void *memory, size_t size, enum entry_kind kind,
                        struct anchor when)
{
    journal_begin(entry, memory, size, kind, &(struct journal_subject){.when = when});
}

void record_problem(const char *run, const char *topic, const char *name, const char *text)
{
    uint8_t memory[4096];
    struct entry entry;
    char *key OWNED = format("%s %s", topic, name);
    begin_entry(&entry, memory, sizeof memory, JOURNAL_HOST, clock_anchor());
    entry_text(&entry, key);
    entry_text(&entry, text ? text : "");
    int error = run_append_entry(run, &entry);
    unrecorded = error ? -error : unrecorded;
}

/* The calltap at this one's path is most likely of its version. Any login shell runs this. */
static char *serving_command(void)
{
    struct text script = {0}, command = {0};
    char *own OWNED = own_program();
    if (side_setting(ACCEL_PATH)) {
        text_add(&script, "PATH=");
        text_add_shell_word(&script, span_of(side_setting(ACCEL_PATH)));
        text_add(&script, ":$PATH; ");
    }
    text_add(&script, "for c in ");
    text_add_shell_word(&script, span_of(own));
    text_add(&script, " calltap; do c=$(command -v \"$c\") && exec \"$c\" remote serve; done; "
                      "echo; echo " NO_CALLTAP);
    text_add(&command, "/bin/sh -c ");
    text_add_shell_word(&command, (struct span){script.data, script.size});
    text_free(&script);
    return text_take(&command);
}

static _Noreturn void become_transport(const struct link *link, int socket)
{
    const struct contact *contact = link->contact;
    name_list words = {0};
    EACH (word, contact->transport)
        *PUSH(words) = *word;
    *PUSH(words) = serving_command();
    *PUSH(words) = NULL;
    dup2(socket, STDIN_FILENO);
    dup2(socket, STDOUT_FILENO);
    dup2(link->errors, STDERR_FILENO);
    if (*contact->agent_socket)
        setenv("SSH_AUTH_SOCK", contact->agent_socket, 1);
    sides_leave_run();
    /* A directory that has gone matters only to options that name files in it. */
    int ignored = chdir(contact->working_directory);
    (void)ignored;
    execvp(words.items[0], (char **)words.items);
    dprintf(STDERR_FILENO, "cannot run %s: %s\n", words.items[0], strerror(errno));
    _exit(EXIT_NOT_FOUND);
}

static bool start_transport(struct link *link)
{
    const struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    int sockets[2];
    if ((link->errors = memfd_create("errors", MFD_CLOEXEC)) < 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0 ||
        (link->transport = fork()) < 0)
        return link_fail(link, "%s", strerror(errno));
    if (link->transport == 0)
        become_transport(link, sockets[1]);
    close(sockets[1]);
    setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(sockets[0], SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    link->channel.in = must(fdopen(sockets[0], "r"));
    link->channel.out = must(fdopen(dup(sockets[0]), "w"));
    return true;
}

bool link_fail(struct link *link, const char *pattern, ...)
{
    struct text text = {0};
    va_list arguments;
    if (link->problem)
        return false;
    va_start(arguments, pattern);
    text_vprintf(&text, pattern, arguments);
    va_end(arguments);
    link->problem = text_take(&text);
    return false;
}

/* The last line that the transport, or the calltap behind it, has written to stderr. */
static bool fail_as_told(struct link *link)
{
    char tail[1024];
    if (ferror(link->channel.in))
        return link_fail(link, "it has not answered for %d s", PATIENCE_SECONDS);
    /* ssh may close its stdout before it says why. */
    for (int tries = 0; tries < 100 && link->transport > 0; tries++, usleep(10000))
        if (waitpid(link->transport, NULL, WNOHANG) != 0)
            link->transport = 0;
    off_t size = lseek(link->errors, 0, SEEK_END);
    ssize_t got = file_read_at(link->errors, tail, sizeof tail,
                               size > (off_t)sizeof tail ? (uint64_t)size - sizeof tail : 0);
    struct span lines = {tail, got > 0 ? (size_t)got : 0}, line;
    struct span last = span_of("the connection was closed");
    while (span_next(&lines, "\r\n", &line))
        last = line;
    bool is_ours = last.size > strlen("calltap: ") && strncmp(last.data, "calltap: ", 9) == 0;
    size_t skipped = is_ours ? strlen("calltap: ") : 0;
    return link_fail(
        link, "%.*s%s", (int)(last.size - skipped), last.data + skipped,
        is_ours || link->host ? "" : " (check that it is up, and lets you in without a prompt)");
}

bool link_receive(struct link *link)
{
    return !link->problem && (channel_receive(&link->channel) || fail_as_told(link));
}

bool link_ask(struct link *link, struct text *line)
{
    if (!link->problem)
        channel_send(&link->channel, line);
    text_free(line);
    return link_receive(link);
}

/* The shell's start-up files may have printed something first. */
static bool await_greeting(struct link *link)
{
    const struct channel *channel = &link->channel;
    while (link_receive(link) && !channel_says(channel, GREETING))
        if (channel_says(channel, NO_CALLTAP))
            return link_fail(link, "it has no calltap (install it there at the same path as here, "
                                   "on PATH or on ACCEL_APP_PATH)");
    if (link->problem)
        return false;
    link->host = format("%s", channel_word(channel, 2));
    link->program = format("%s", channel_word(channel, 3));
    return channel_number(channel, 1) == PROTOCOL_VERSION ||
           link_fail(link, "its %s is of another version (install this one there)", link->program);
}

/* The other clock was read between question and answer, so the quickest round says most. */
static bool compare_clocks(struct link *link)
{
    uint64_t quickest = UINT64_MAX, begun_ns = clock_ns(CLOCK_MONOTONIC);
    struct anchor when = {0};
    for (int round = 0; round < CLOCK_ROUNDS; round++) {
        struct text line = line_of("clock");
        uint64_t asked_ns = clock_ns(CLOCK_REALTIME);
        if (!link_ask(link, &line))
            return false;
        uint64_t took_ns = clock_ns(CLOCK_REALTIME) - asked_ns;
        if (took_ns < quickest) {
            quickest = took_ns;
            when.realtime_ns = asked_ns + took_ns / 2;
            link->ahead_ns = (int64_t)(channel_number(&link->channel, 1) - when.realtime_ns);
        }
        if (round > 0 && clock_ns(CLOCK_MONOTONIC) - begun_ns > CLOCK_BUDGET_NS)
            break;
    }
    uint8_t memory[512];
    struct entry entry;
    begin_entry(&entry, memory, sizeof memory, JOURNAL_CLOCK, when);
    entry_text(&entry, link->host);
    entry_number(&entry, zigzag((uint64_t)link->ahead_ns));
    entry_number(&entry, quickest);
    int error = run_append_entry(link->run, &entry);
    /* A host that was followed has an earlier comparison. */
    return !error || !link->contact->is_a_guess ||
           link_fail(link, "cannot write to %s: %s", link->run, strerror(-error));
}

bool link_open(struct link *link, const char *run, const struct contact *contact)
{
    *link = (struct link){.run = run, .contact = contact, .errors = -1};
    if (!start_transport(link) || !await_greeting(link))
        return false;
    struct text settings = line_of("settings");
    sides_name_origin(run);
    sides_add_settings(&settings);
    return link_ask(link, &settings) && compare_clocks(link);
}

void link_add_window(const struct link *link, struct text *line)
{
    struct control control = {.until_ns = CONTROL_NEVER};
    run_read_control(link->run, &control);
    const uint64_t edges[] = {control.from_ns, control.until_ns};
    for (size_t i = 0; i < LENGTH(edges); i++)
        line_add_number(line, edges[i] == 0 || edges[i] == CONTROL_NEVER
                                  ? edges[i]
                                  : edges[i] + (uint64_t)link->ahead_ns);
}

void link_close(struct link *link)
{
    channel_close(&link->channel);
    if (link->transport > 0 && link->problem)
        kill(link->transport, SIGKILL);
    if (link->transport > 0)
        waitpid(link->transport, NULL, 0);
    file_close(link->errors);
    free(link->host);
    free(link->program);
    free(link->problem);
}

static void leave_files_behind(void)
{
    int null = open("/dev/null", O_RDWR);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    close_from(STDERR_FILENO + 1);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
}

int visit_all(const char *run, contact_list contacts,
              void (*visit)(const char *run, struct contact *contact))
{
    pid_t *visitors OWNED = allocate((contacts.count + 1) * sizeof *visitors);
    int error = 0;
    for (size_t i = 0; i < contacts.count + MAX_VISITS; i++) {
        int status = 0;
        if (i >= MAX_VISITS && visitors[i - MAX_VISITS] > 0)
            waitpid(visitors[i - MAX_VISITS], &status, 0);
        if (status)
            error = WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
        if (i < contacts.count && (visitors[i] = fork()) == 0) {
            leave_files_behind();
            unrecorded = 0;
            visit(run, &contacts.items[i]);
            _exit(unrecorded);
        }
        if (i < contacts.count && visitors[i] < 0)
            error = errno;
    }
    return -error;
}
