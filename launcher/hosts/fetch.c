/* Going back to the other hosts: for their files, and to pause and resume them. calltap fetch. */
#include "common/files.h"
#include "formats/trace/deletion.h"
#include "formats/trace/loading.h"
#include "launcher/hosts/hosts.h"
#include "launcher/hosts/sides.h"
#include "launcher/hosts/slurm.h"
#include "launcher/hosts/ssh.h"
#include "launcher/hosts/transfer.h"
#include "support/temporary.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#define CLOCK_SLACK_NS 1000000000
#define SRUN_TASKS "of srun"

struct lost_counts {
    uint64_t calls, entries;
};

static void add_lost_counts(const char *run, struct lost_counts lost)
{
    char *path OWNED = format("%s/" CONTROL_FILE, run);
    struct control *control;
    if ((lost.calls || lost.entries) && control_map(path, NULL, 0, &control) >= 0) {
        __atomic_fetch_add(&control->unwritten_calls, lost.calls, __ATOMIC_RELAXED);
        __atomic_fetch_add(&control->unwritten_entries, lost.entries, __ATOMIC_RELAXED);
    }
}

/* Returns what is still to be said of the host, or NULL. */
static char *receive_run(struct link *link, const struct control *control)
{
    const struct channel *channel = &link->channel;
    const struct contact *contact = link->contact;
    binary_list binaries = {0};
    struct text line = line_of("files");
    line_add_number(&line, control->created_ns);
    line_add(&line, contact->directory);
    line_add_number(&line, control->job);
    line_add_number(&line, control->created_ns + (uint64_t)link->ahead_ns - CLOCK_SLACK_NS);
    for (bool more = link_ask(link, &line); more; more = link_receive(link)) {
        if (channel_says(channel, "file"))
            transfer_receive_file(link);
        else if (channel_says(channel, "module"))
            transfer_consider_module(link, &binaries);
        else
            break;
    }
    bool ended = channel_says(channel, "end"), running = channel_says(channel, "running");
    struct lost_counts lost = {channel_number(channel, 1), channel_number(channel, 2)};
    transfer_receive_binaries(link, &binaries);
    /* The files are on disk, but their names may not be yet. */
    int error = ended ? sync_path(link->run) : 0;
    if (error)
        link_fail(link, "cannot write to %s: %s", link->run, strerror(-error));
    if (ended) {
        line = line_of("remove");
        /* Until they are removed there, another fetch would bring the counts again. */
        if (link_ask(link, &line))
            add_lost_counts(link->run, lost);
    }
    if (link->problem)
        return format(
            "the files of %s were not brought back: %s; try again with `calltap fetch%s%s`",
            contact->name, link->problem, contact->is_a_guess ? " --hosts " : "",
            contact->is_a_guess ? contact->name : "");
    return running ? format("a program still runs on %s (`calltap fetch` brings what it has "
                            "recorded since)",
                            contact->name)
                   : NULL;
}

static bool has_journal(const char *run, const char *host)
{
    char *path OWNED = format("%s/%s" JOURNAL_SUFFIX, run, host);
    return access(path, F_OK) == 0;
}

static void fetch_from(const char *run, struct contact *contact)
{
    struct control control = {0};
    struct link link;
    run_read_control(run, &control);
    link_open(&link, run, contact);
    char *problem OWNED = receive_run(&link, &control);
    /* Two names, or two ways, may lead to one host, so finding nothing there need not be a loss. */
    if (!problem && !contact->is_a_guess && !has_journal(run, link.host))
        problem = format("nothing was recorded on %s, or its files in %s are gone", contact->name,
                         contact->directory);
    record_problem(run, "files", contact->name, problem);
    link_close(&link);
}

/* Hosts may have followed each other in a ring, so a contact that is in use is passed over. */
static void fetch_followed(const char *run, struct contact *contact)
{
    struct pool pool = {0};
    if (contact_lock(run, contact, false) >= 0 && contact_load(run, contact, &pool))
        fetch_from(run, contact);
    pool_free(&pool);
}

int hosts_fetch_followed(const char *run)
{
    struct pool pool = {0};
    contact_list contacts = contacts_of(run, &pool);
    int error = visit_all(run, contacts, fetch_followed);
    free(contacts.items);
    pool_free(&pool);
    return error;
}

static bool was_reached(const struct run *run, const char *name)
{
    char *topic OWNED = format("follow %s,files %s", name, name);
    bool reached = false;
    EACH (problem, run->hosts.problems)
        reached |= span_matches_any(span_of(problem->topic), topic);
    return reached;
}

static void add_guess(contact_list *guesses, const char *name, name_list transport,
                      struct pool *pool)
{
    struct contact contact = contact_new(name, transport, pool);
    contact.is_a_guess = true;
    *PUSH(*guesses) = contact;
}

/* The hosts that may have a part of the run though no ssh was followed there. */
static contact_list guess_hosts(const char *names, struct run *run, bool insist)
{
    contact_list guesses = {0};
    struct span list = span_of(names), item;
    while (span_next(&list, ",", &item)) {
        struct ssh_command ssh = {.destination =
                                      pool_adopt(&run->pool, strndup(item.data, item.size))};
        const char *host =
            strrchr(ssh.destination, '@') ? strrchr(ssh.destination, '@') + 1 : ssh.destination;
        if (!strpbrk(host, "*?") &&
            (insist || !(was_reached(run, host) || has_journal(run->directory, host))))
            add_guess(&guesses, host, ssh_transport("ssh", &ssh, &run->pool), &run->pool);
    }
    name_list nodes = names ? (name_list){0} : slurm_other_nodes(run);
    EACH (node, nodes)
        if (!has_journal(run->directory, *node))
            add_guess(&guesses, *node, slurm_transport(*node, &run->pool), &run->pool);
    free(nodes.items);
    return guesses;
}

static bool is_waiting(const struct run *run, const char *name)
{
    char *topic OWNED = format("files %s", name);
    bool waiting = false;
    EACH (problem, run->hosts.problems)
        waiting |= problem->text && strcmp(problem->topic, topic) == 0;
    return waiting;
}

/* Says each problem under these topics. -1 if there is any. */
static int say_problems(const struct run *run, const char *topics)
{
    int result = 0;
    EACH (problem, run->hosts.problems)
        if (problem->text && span_matches_any(span_of(problem->topic), topics))
            result = fail("%s", problem->text);
    return result;
}

static void load_journals(struct run *run, const char *directory)
{
    run_close(run);
    *run = (struct run){.directory = directory};
    journals_load(run);
}

static void forget_settled(struct run *run)
{
    contact_list contacts = contacts_of(run->directory, &run->pool);
    EACH (contact, contacts)
        if (!is_waiting(run, contact->name))
            contact_forget(run->directory, contact);
    free(contacts.items);
}

/* An srun that made its own allocation has given it back, and only a new job could reach it. */
static void check_srun(struct run *run)
{
    bool missing = slurm_tasks_are_missing(run);
    if (missing == is_waiting(run, SRUN_TASKS))
        return;
    record_problem(run->directory, "files", SRUN_TASKS,
                   missing ? "nothing that srun started is in the run (record on a shared file "
                             "system, or inside salloc or sbatch; `calltap fetch --hosts NODES` "
                             "brings what is left on the nodes)"
                           : NULL);
    load_journals(run, run->directory);
}

static int fetch(const char *directory, const char *names, bool by_hand)
{
    struct run run = {0};
    int error = hosts_fetch_followed(directory);
    load_journals(&run, directory);
    contact_list guesses = guess_hosts(names, &run, by_hand);
    int guessing_error = visit_all(directory, guesses, fetch_from);
    error = error ? error : guessing_error;
    if (guesses.count > 0)
        load_journals(&run, directory);
    free(guesses.items);
    check_srun(&run);
    if (!error && (!by_hand || !run_is_running(directory)))
        forget_settled(&run);
    int result = say_problems(&run, by_hand ? "files *" : "files *,follow *");
    if (error)
        result = fail("cannot note in %s what came from other hosts: %s (files may be left there: "
                      "try again with `calltap fetch`)",
                      directory, strerror(-error));
    run_close(&run);
    return result;
}

int hosts_fetch(const struct arguments *arguments, const char *run)
{
    return fetch(run, arguments->values[OPTION_HOSTS], false);
}

static void share_window(const char *run, struct contact *contact)
{
    struct pool pool = {0};
    struct control control = {0};
    struct link link;
    if (contact_lock(run, contact, false) < 0 || !contact_load(run, contact, &pool))
        return;
    run_read_control(run, &control);
    link_open(&link, run, contact);
    struct text line = line_of("window");
    line_add_number(&line, control.created_ns);
    line_add(&line, contact->directory);
    link_add_window(&link, &line);
    char *problem OWNED = link_ask(&link, &line) ? NULL
                                                 : format("%s was not paused or resumed: %s",
                                                          contact->name, link.problem);
    record_problem(run, "window", contact->name, problem);
    link_close(&link);
    pool_free(&pool);
}

int hosts_share_window(const char *directory)
{
    struct run run = {0};
    struct pool pool = {0};
    contact_list contacts = contacts_of(directory, &pool);
    visit_all(directory, contacts, share_window);
    if (contacts.count > 0)
        load_journals(&run, directory);
    int result = say_problems(&run, "window *");
    run_close(&run);
    free(contacts.items);
    pool_free(&pool);
    return result;
}

static int run_fetch(struct arguments *arguments)
{
    const char *run;
    int status = run_find_one(arguments, &run);
    if (status)
        return status;
    if (run_was_deleted(run))
        status = fail("the raw data of %s was deleted, so nothing can be added to it", run);
    else if (access(run, W_OK) != 0)
        status = fail("cannot write to %s (fetch as the user who recorded it)", run);
    else
        status = fetch(run, arguments->values[OPTION_FETCH_HOSTS], true);
    return status ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command fetch_command = {
    "fetch",
    "[RUN]",
    "Bring back what a run has left on other hosts. `profile` and `collect` do so as they end\n"
    "It fetches from up to 32 hosts at a time, and may be repeated. Binaries that this host "
    "lacks come too, into `RUN/binaries`. A host keeps its part in `$TMPDIR/calltap-UID-runs`, "
    "and removes it only after this host's copy is on disk.\n"
    "calltap waits 10 s for a connection, unless ssh's command line has a `ConnectTimeout`, and "
    "60 s for an answer.",
    "    calltap fetch run\n"
    "    calltap fetch run --hosts node1,node2\n",
    RUN_OPTIONS | FETCH_OPTIONS,
    run_fetch,
};
