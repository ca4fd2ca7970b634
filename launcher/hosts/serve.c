/* calltap remote serve: the far end of a link. It ends, with a message, at whatever fails. */
#include "common/clock.h"
#include "common/files.h"
#include "formats/trace/flush.h"
#include "formats/trace/loading.h"
#include "launcher/hosts/hosts.h"
#include "launcher/hosts/sides.h"
#include "launcher/hosts/transfer.h"
#include "launcher/record/recording.h"
#include "launcher/runs/clearing.h"
#include "launcher/runs/turns.h"
#include "launcher/sampler/plan.h"
#include "support/directories.h"

#include <unistd.h>

/* Daemons of a job end a moment after its launcher. */
#define STRAGGLERS_NS 3000000000
#define STRAGGLERS_POLL_US 20000

struct server {
    struct channel channel;
    struct arguments arguments;
    const char *sent; /* the run whose files have all been sent, and may be removed */
    uint64_t sent_fingerprint;
    struct turn turn;
};

static const char *keep(struct server *server, char *text)
{
    return text ? pool_adopt(&server->arguments.pool, text) : NULL;
}

static int reply(struct server *server, const char *verb, const char *word)
{
    struct text line = line_of(verb);
    line_add(&line, word);
    channel_send(&server->channel, &line);
    return 0;
}

static int tell_clock(struct server *server)
{
    struct text line = line_of("clock");
    line_add_number(&line, clock_ns(CLOCK_REALTIME));
    channel_send(&server->channel, &line);
    return 0;
}

static int take_settings(struct server *server)
{
    sides_prepare_accelerator(server->channel.words.items + 1, server->channel.words.count - 1);
    return reply(server, "done", "");
}

static bool was_created_at(const char *run, uint64_t created_ns)
{
    struct control control;
    return run && run_read_control(run, &control) && control.created_ns == created_ns;
}

static uint64_t origin_id(void)
{
    const char *id = getenv(ORIGIN_ID);
    return id ? strtoull(id, NULL, 10) : 0;
}

/* Where this host keeps its part of a run that it cannot see. NULL after a message. */
static const char *own_directory(struct server *server)
{
    char *parent OWNED = private_directory("-runs", 0700);
    return parent ? keep(server, format("%s/%llu", parent, (unsigned long long)origin_id())) : NULL;
}

/* Whether the asker, or else the launching host, sees this same directory. */
static bool is_shared(const char *run, uint64_t askers_id)
{
    return was_created_at(run, askers_id) || was_created_at(run, origin_id());
}

static int set_window(const char *run, const struct settings *settings, uint64_t from_ns,
                      uint64_t until_ns)
{
    char *path OWNED = format("%s/" CONTROL_FILE, run);
    struct control *control;
    int result = control_map(path, settings, 0, &control);
    if (result < 0)
        return fail("cannot write %s: %s (name another TMPDIR in " START_LIST ")", path,
                    strerror(-result));
    control_set_window(control, from_ns, until_ns);
    return 0;
}

/* Files are for their owner alone, so the launcher could not read those that root put there. */
static bool is_own_to_write(const char *run)
{
    char *path OWNED = format("%s/" CONTROL_FILE, run);
    struct stat status;
    return access(run, W_OK | X_OK) == 0 && stat(path, &status) == 0 && status.st_uid == geteuid();
}

/* start ASKER FROM UNTIL. What would fail here must not be found out under the program's ssh. */
static int start(struct server *server)
{
    const struct channel *request = &server->channel;
    struct recording recording;
    const char *run = getenv(ORIGIN_PATH);
    if (recording_prepare(&recording, &server->arguments) ||
        plan_read(&(struct plan){0}, &server->arguments))
        return -1;
    if (!was_created_at(run, origin_id()) || !is_own_to_write(run))
        run = own_directory(server);
    if (!run || make_directory(run, "name another TMPDIR in " START_LIST))
        return -1;
    if (is_shared(run, channel_number(request, 1)))
        return reply(server, "shared", run);
    return set_window(run, &recording.settings, channel_number(request, 2),
                      channel_number(request, 3))
               ? -1
               : reply(server, "started", run);
}

/* window ASKER RUN FROM UNTIL */
static int change_window(struct server *server)
{
    const struct channel *request = &server->channel;
    const char *run = channel_word(request, 2);
    if (!is_shared(run, channel_number(request, 1)) &&
        set_window(run, NULL, channel_number(request, 3), channel_number(request, 4)))
        return -1;
    hosts_share_window(run);
    return reply(server, "done", "");
}

/* Processes that only had the variables, as under srun, made a run here that has no launcher. */
static bool is_stray_part(const char *directory, uint64_t since_ns)
{
    struct run run = {.directory = directory};
    bool stray = run_read_control(directory, &run.control) && !run.control.job &&
                 run.control.created_ns >= since_ns && journals_load(&run) == 0 &&
                 run.launches.count == 0;
    run_close(&run);
    return stray;
}

/* This host's part of a run that was not followed to it, or NULL. Other runs are left alone. */
static const char *find_part(struct server *server, uint64_t job, uint64_t since_ns)
{
    const char *own = own_directory(server), *path = getenv(ORIGIN_PATH);
    if (own && run_exists(own))
        return own;
    if (!path)
        return NULL;
    if (was_created_at(path, origin_id()) || is_stray_part(path, since_ns))
        return path;
    return job ? run_of_job_near(&server->arguments, path, job) : NULL;
}

static void send_end(struct server *server, const struct run *run, bool running)
{
    struct text line = line_of(running ? "running" : "end");
    uint64_t unwritten = run->control.unwritten_calls;
    for (size_t i = 0; i < CONTROL_UNFILED; i++)
        unwritten += run->control.unfiled[i].calls;
    line_add_number(&line, unwritten);
    line_add_number(&line, run->control.unwritten_entries);
    channel_send(&server->channel, &line);
}

static int send_run(struct server *server, const char *directory)
{
    struct run run;
    uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + STRAGGLERS_NS;
    while (run_is_in_use(directory) && clock_ns(CLOCK_MONOTONIC) < deadline_ns)
        usleep(STRAGGLERS_POLL_US);
    int error = hosts_fetch_followed(directory);
    if (error)
        return fail("cannot note in %s what came from other hosts: %s", directory,
                    strerror(-error));
    /* This keeps out, to the end, new launchers and the hosts that share the directory. */
    turn_end(&server->turn);
    server->turn = turn_take(directory);
    bool running = run_is_in_use(directory);
    if (!run_exists(directory))
        return reply(server, "none", "");
    run_flush(directory);
    server->sent_fingerprint = run_fingerprint(directory);
    int result = run_open(&run, directory) || transfer_send_run(&server->channel, &run) ? -1 : 0;
    running |= run.running;
    if (!result)
        send_end(server, &run, running);
    server->sent = result || running ? NULL : directory;
    run_close(&run);
    return result;
}

/* files ASKER RUN JOB SINCE, where RUN is empty for a host that was not followed. */
static int send_files(struct server *server)
{
    const struct channel *request = &server->channel;
    const char *run = keep(server, format("%s", channel_word(request, 2)));
    if (!*run)
        run = find_part(server, channel_number(request, 3), channel_number(request, 4));
    if (!run || !run_exists(run))
        return reply(server, "none", "");
    if (!is_shared(run, channel_number(request, 1)))
        return send_run(server, run);
    hosts_fetch_followed(run);
    run_flush(run);
    return reply(server, "shared", run);
}

static int send_binary(struct server *server)
{
    return transfer_send_binary(&server->channel, channel_word(&server->channel, 1));
}

static int remove_files(struct server *server)
{
    /* The turn keeps launchers out, but not a process that only has the variables. */
    if (server->sent &&
        (run_is_in_use(server->sent) || run_fingerprint(server->sent) != server->sent_fingerprint))
        return fail("more has been recorded in %s meanwhile", server->sent);
    if (server->sent && run_clear(server->sent))
        return -1;
    if (server->sent) {
        turn_drop_claim(&server->turn);
        rmdir(server->sent);
    }
    return reply(server, "done", "");
}

static int serve_request(struct server *server)
{
    static const struct {
        const char *verb;
        int (*serve)(struct server *server);
    } requests[] = {{"clock", tell_clock},     {"settings", take_settings}, {"start", start},
                    {"window", change_window}, {"files", send_files},       {"binary", send_binary},
                    {"remove", remove_files}};
    for (size_t i = 0; i < LENGTH(requests); i++)
        if (channel_says(&server->channel, requests[i].verb))
            return requests[i].serve(server);
    return fail("unknown request '%s' (install one version of calltap on all hosts)",
                channel_word(&server->channel, 0));
}

int remote_serve(void)
{
    struct server server = {.channel = {.in = stdin, .out = stdout}};
    char host[HOST_NAME_SIZE];
    char *own OWNED = own_program();
    struct text line = line_of(GREETING);
    host_name(host);
    line_add_number(&line, PROTOCOL_VERSION);
    line_add(&line, host);
    line_add(&line, own ? own : "calltap");
    putchar('\n');
    channel_send(&server.channel, &line);
    int result = 0;
    while (!result && channel_receive(&server.channel))
        result = serve_request(&server);
    turn_end(&server.turn);
    channel_close(&server.channel);
    pool_free(&server.arguments.pool);
    return result ? EXIT_FAILURE : EXIT_SUCCESS;
}
