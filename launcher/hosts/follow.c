/*
 * Following a program's ssh. The agent starts this in ssh's place. It makes sure, on a connection
 * of its own, that the host can record, and then becomes the ssh that was asked for: with the
 * remote command under calltap if so, and exactly as it was if not.
 */
#include "common/files.h"
#include "launcher/hosts/hosts.h"
#include "launcher/hosts/link.h"
#include "launcher/hosts/sides.h"
#include "launcher/hosts/ssh.h"
#include "support/directories.h"

#include <errno.h>
#include <unistd.h>

/* The remote command is one argument of a shell, and Linux takes 128 KiB. */
#define LONGEST_COMMAND 130000

static void record_unfollowed(const char *run, const char *name, const char *why)
{
    char *text OWNED = format("what ssh started on %s was not traced: %s", name, why);
    record_problem(run, "follow", name, text);
}

static void start_recording(struct link *link, struct contact *contact)
{
    struct control control = {0};
    run_read_control(link->run, &control);
    struct text line = line_of("start");
    line_add_number(&line, control.created_ns);
    link_add_window(link, &line);
    if (!link_ask(link, &line))
        return;
    contact->program = link->program;
    contact->directory = channel_word(&link->channel, 1);
    int error = contact_store(link->run, contact);
    if (error) {
        link_fail(link, "cannot note how to reach it again: %s (name another directory in TMPDIR)",
                  strerror(-error));
    } else if (!channel_says(&link->channel, "shared")) {
        char *text OWNED =
            format("the files of %s are still there (`calltap fetch` brings them)", contact->name);
        record_problem(link->run, "files", contact->name, text);
    }
}

static void introduce(const char *run, struct contact *contact)
{
    struct pool pool = {0};
    struct link link;
    contact_lock(run, contact, true);
    if (!contact_load(run, contact, &pool)) {
        if (link_open(&link, run, contact))
            start_recording(&link, contact);
        if (link.problem) {
            record_unfollowed(run, contact->name, link.problem);
            contact_forget(run, contact);
        }
        link_close(&link);
    }
    pool_free(&pool);
}

static char *remote_command(const struct contact *contact, char *const *command)
{
    struct text line = {0}, joined = {0};
    char *output OWNED = format("CALLTAP_OUTPUT=%s", contact->directory);
    text_add(&line, "exec ");
    text_add_shell_word(&line, span_of(contact->program));
    text_add(&line, " remote -- run");
    line_add(&line, output);
    sides_add_settings(&line);
    for (char *const *word = command; *word; word++)
        text_printf(&joined, "%s%s", word == command ? "" : " ", *word);
    line_add(&line, text_string(&joined));
    text_free(&joined);
    return text_take(&line);
}

static bool is_listed(const struct ssh_command *ssh)
{
    const char *hosts = getenv("CALLTAP_HOSTS");
    char *short_name OWNED = must(strndup(ssh->host, strcspn(ssh->host, ".")));
    return hosts && (span_matches_any(span_of(ssh->host), hosts) ||
                     span_matches_any(span_of(ssh->destination), hosts) ||
                     span_matches_any(span_of(short_name), hosts));
}

/* The words to run instead, or NULL. */
static char **rewrite(const char *run, const char *program, char **words, bool any_host,
                      struct pool *pool)
{
    struct ssh_command ssh;
    if (!ssh_parse(words, pool, &ssh) || ssh.runs_nothing || !(any_host || is_listed(&ssh)))
        return NULL;
    sides_name_origin(run);
    if (side_setting("TMPDIR"))
        setenv("TMPDIR", side_setting("TMPDIR"), 1);
    struct contact contact = contact_new(ssh.host, ssh_transport(program, &ssh, pool), pool);
    visit_all(run, (contact_list){&contact, 1, 1}, introduce);
    if (!contact_load(run, &contact, pool))
        return NULL;
    char *command = pool_adopt(pool, remote_command(&contact, words + ssh.command_at));
    if (strlen(command) > LONGEST_COMMAND) {
        record_unfollowed(run, ssh.host, "the command is too long to wrap (put it in a script)");
        return NULL;
    }
    char **changed = pool_adopt(pool, allocate((ssh.command_at + 3) * sizeof *changed)), **at;
    at = mempcpy(changed, words, sizeof *words);
    /* A login gets a terminal, and a command only if it asks for one. */
    if (!words[ssh.command_at] && !ssh.chooses_terminal && isatty(STDIN_FILENO))
        *at++ = "-t";
    at = mempcpy(at, words + 1, (ssh.command_at - 1) * sizeof *words);
    *at = command;
    return changed;
}

void hosts_follow_program(struct arguments *arguments, struct supervision *supervision)
{
    if (!arguments->values[OPTION_HOSTS] ||
        !span_is(span_base_name(span_of(supervision->path)), "ssh"))
        return;
    const char *front[] = {"calltap", "remote", "--", "ssh", "listed", supervision->path};
    size_t size = arguments->operand_count * sizeof *arguments->operands;
    char **words = pool_adopt(&arguments->pool, allocate(sizeof front + size + sizeof *words));
    memcpy(mempcpy(words, front, sizeof front), arguments->operands, size);
    supervision->path = pool_adopt(&arguments->pool, must(own_program()));
    supervision->arguments = words;
}

int remote_follow(char **words)
{
    struct pool pool = {0};
    size_t count = 0;
    while (environ[count])
        count++;
    /* ssh gets the environment that the program gave it. */
    char **given = pool_adopt(&pool, allocate((count + 1) * sizeof *given));
    memcpy(given, environ, count * sizeof *given);
    const char *run = getenv("CALLTAP_OUTPUT"), *program = words[1];
    char **changed =
        run ? rewrite(run, program, words + 2, strcmp(words[0], "any") == 0, &pool) : NULL;
    execvpe(program, changed ? changed : words + 2, given);
    fail("cannot run %s: %s", program, strerror(errno));
    pool_free(&pool);
    return EXIT_NOT_EXECUTABLE;
}
