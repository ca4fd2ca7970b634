/* The work directory, its logs, and the commands that are run for it. */
#include "common/clock.h"
#include "common/files.h"
#include "common/system.h"
#include "formats/output/stream.h"
#include "launcher/optimize/optimize.h"
#include "launcher/record/recording.h"
#include "launcher/record/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define SECOND 1000000000ULL

/* Past this, a run is taken to hang. Instrumented threads contend for their counters. */
#define LIMIT_NS(first_ns) (60 * SECOND + 50 * (first_ns))

static sigset_t awaited, earlier_mask;
static int stop_signal;

/* ---- The directory ---- */

static void hold_signals(void)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    struct sigaction action;
    signal(SIGCHLD, SIG_DFL);
    sigaddset(&awaited, SIGCHLD);
    for (size_t i = 0; i < LENGTH(endings); i++)
        if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&awaited, endings[i]);
    sigprocmask(SIG_BLOCK, &awaited, &earlier_mask);
}

int work_begin(struct work *work, const char *output, const char *id)
{
    char *whole OWNED = absolute_path(output + (strncmp(output, "./", 2) ? 0 : 2));
    char *directory = pool_adopt(work->pool, format("%s.work-%s", whole, id ? id : "XXXXXX"));
    hold_signals();
    if (id ? mkdir(directory, 0700) != 0 : !mkdtemp(directory))
        return fail("cannot create %s: %s (%s)", directory, strerror(errno),
                    errno == EEXIST ? "remove it, or give another --runid"
                                    : "choose another path with --output");
    work->directory = directory;
    work->trial = pool_adopt(work->pool, format("%s.trial", directory));
    work->log = -1;
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *position)
{
    (void)status, (void)type, (void)position;
    return remove(path);
}

void work_end(struct work *work, bool kept)
{
    file_close(work->log);
    work_shelve(work, "rejected");
    if (kept)
        say("the log of each phase is in %s", work->directory);
    else
        nftw(work->directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    if (stop_signal)
        end_like(W_EXITCODE(0, stop_signal));
    sigprocmask(SIG_SETMASK, &earlier_mask, NULL);
}

const char *work_path(struct work *work, const char *pattern, ...)
{
    struct text path = {0};
    va_list arguments;
    text_printf(&path, "%s/", work->directory);
    va_start(arguments, pattern);
    text_vprintf(&path, pattern, arguments);
    va_end(arguments);
    return pool_adopt(work->pool, text_take(&path));
}

const char *work_stream(struct work *work, const char *run, int stream)
{
    return work_path(work, "%s.%s", run, stream ? "stderr" : "stdout");
}

void work_shelve(struct work *work, const char *name)
{
    if (rename(work->trial, work_path(work, "%s", name)) != 0)
        unlink(work->trial);
}

void work_phase(struct work *work, const char *name, const char *doing)
{
    file_close(work->log);
    work->log_path = work_path(work, "%u-%s.log", ++work->phases, name);
    work->log = file_open_private(work->log_path, O_WRONLY | O_CREAT | O_APPEND);
    if (!work->quiet)
        say("%s", doing);
}

void work_log(struct work *work, const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    vdprintf(work->log, pattern, arguments);
    va_end(arguments);
    write_all(work->log, span_of("\n"));
}

/* ---- Commands ---- */

static uint64_t nanoseconds(struct timeval time)
{
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_usec * 1000;
}

/* The first signal is passed on, and a second one kills. */
static void await(pid_t child, uint64_t deadline_ns, struct outcome *outcome)
{
    struct rusage usage = {0};
    while (wait4(child, &outcome->status, WNOHANG, &usage) == 0) {
        int number = sigtimedwait(&awaited, NULL, &(struct timespec){1, 0});
        if (number > 0 && number != SIGCHLD) {
            kill(child, stop_signal ? SIGKILL : number);
            stop_signal = number;
        } else if (number < 0 && clock_ns(CLOCK_MONOTONIC) > deadline_ns) {
            kill(child, SIGKILL);
            outcome->timed_out = true;
        }
    }
    outcome->cpu_ns = nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime);
}

/* Ctrl-C reaches the child too, which may be seen to end first. */
static bool is_stopped(void)
{
    for (int number; (number = sigtimedwait(&awaited, NULL, &(struct timespec){0})) > 0;)
        stop_signal = number == SIGCHLD ? stop_signal : number;
    return stop_signal != 0;
}

static void log_command(struct work *work, const char *path, char *const *words)
{
    struct text line = {0};
    text_add_shell_word(&line, span_of(path));
    while (*++words) {
        text_add_char(&line, ' ');
        text_add_shell_word(&line, span_of(*words));
    }
    work_log(work, "$ %s", text_string(&line));
    text_free(&line);
}

/* It closes the three descriptors. `limit_ns` is 0 for none. */
static int execute(struct work *work, const char *path, char *const *words, const int fds[3],
                   uint64_t limit_ns, struct outcome *outcome)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    pid_t child;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &earlier_mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int error = 0;
    for (int i = 0; i < 3 && !error; i++)
        error = fds[i] < 0 ? -fds[i] : posix_spawn_file_actions_adddup2(&actions, fds[i], i);
    log_command(work, path, words);
    *outcome = (struct outcome){0};
    uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    if (!error && !(error = posix_spawn(&child, path, &actions, &attributes, words, environ)))
        await(child, limit_ns ? start_ns + limit_ns : UINT64_MAX, outcome);
    outcome->wall_ns = clock_ns(CLOCK_MONOTONIC) - start_ns;
    for (int i = 0; i < 3; i++)
        file_close(fds[i]);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    if (error) {
        work_log(work, "It could not be started: %s", strerror(error));
        return fail("cannot run %s: %s", path, strerror(error));
    }
    work_log(work, "It %s after %s, and %s of CPU time.", outcome_text(work, outcome),
             brief_duration((double)outcome->wall_ns).text,
             brief_duration((double)outcome->cpu_ns).text);
    return is_stopped() ? fail("stopped by SIG%s", signal_name(stop_signal)) : 0;
}

const char *outcome_text(struct work *work, const struct outcome *outcome)
{
    if (outcome->timed_out)
        return "seemed to hang, and was killed";
    const char *name = WIFSIGNALED(outcome->status) ? signal_name(WTERMSIG(outcome->status)) : "";
    return pool_adopt(work->pool, WIFSIGNALED(outcome->status)
                                      ? format("was killed by SIG%s", name ? name : "RT")
                                      : format("exited with %d", WEXITSTATUS(outcome->status)));
}

int work_tool(struct work *work, const char *const *words, struct outcome *outcome)
{
    int fds[3] = {file_open("/dev/null", O_RDONLY), file_open(work->log_path, O_WRONLY | O_APPEND),
                  file_open(work->log_path, O_WRONLY | O_APPEND)};
    return execute(work, words[0], (char *const *)words, fds, 0, outcome);
}

static int run_with_input(struct work *work, const char *run, const char *path, char *const *words,
                          int input, struct outcome *outcome)
{
    int fds[3] = {input};
    for (int stream = 0; stream < STREAMS; stream++)
        fds[1 + stream] =
            file_open_private(work_stream(work, run, stream), O_WRONLY | O_CREAT | O_TRUNC);
    work_log(work, "Its output goes to %s.stdout and %s.stderr.", run, run);
    return execute(work, path, words, fds, work->first_ns ? LIMIT_NS(work->first_ns) : 0, outcome);
}

/* ---- Standard input ---- */

static int open_input(const struct work *work)
{
    if (work->input)
        return file_open(work->input, O_RDONLY);
    lseek(STDIN_FILENO, work->input_offset, SEEK_SET);
    return fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3);
}

int work_run(struct work *work, const char *run, const char *path, char *const *words,
             struct outcome *outcome)
{
    return run_with_input(work, run, path, words, open_input(work), outcome);
}

/* A pipe may never end, so it is kept only as far as the program reads. Ends with an errno. */
static void relay(int copy, int pipe)
{
    static char buffer[65536];
    int error = 0;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (ssize_t size; (size = read(STDIN_FILENO, buffer, sizeof buffer)) > 0;) {
        struct span bytes = {buffer, (size_t)size};
        if ((error = write_all(copy, bytes)) || write_all(pipe, bytes))
            break;
    }
    _exit(-error);
}

static int run_with_relay(struct work *work, struct outcome *outcome)
{
    int ends[2], status = 0;
    work->input = work_path(work, "stdin");
    int copy = file_open_private(work->input, O_WRONLY | O_CREAT);
    pid_t relayer = copy < 0 || pipe2(ends, O_CLOEXEC) != 0 ? -1 : fork();
    if (relayer < 0)
        return fail("cannot keep standard input in %s: %s", work->input, strerror(errno));
    if (relayer == 0) {
        close(ends[0]);
        relay(copy, ends[1]);
    }
    close(copy);
    close(ends[1]);
    int result =
        run_with_input(work, "first", work->program.path, work->arguments, ends[0], outcome);
    kill(relayer, SIGKILL);
    waitpid(relayer, &status, 0);
    if (result == 0 && WIFEXITED(status) && WEXITSTATUS(status))
        return fail("cannot keep standard input in %s: %s (give it from a file)", work->input,
                    strerror(WEXITSTATUS(status)));
    return result;
}

int work_run_first(struct work *work)
{
    struct outcome outcome = {0};
    work->input_offset = lseek(STDIN_FILENO, 0, SEEK_CUR);
    /* A closed stream has a stand-in that the program must not find. */
    if (isatty(STDIN_FILENO) || fcntl(STDIN_FILENO, F_GETFD) & FD_CLOEXEC)
        work->input = "/dev/null";
    if (work->input || work->input_offset >= 0
            ? work_run(work, "first", work->program.path, work->arguments, &outcome)
            : run_with_relay(work, &outcome))
        return -1;
    work->status = outcome.status;
    work->first_ns = outcome.wall_ns;
    if (WIFSIGNALED(outcome.status))
        return fail("%s %s before anything was changed (give it a workload that it finishes)",
                    work->program.path, outcome_text(work, &outcome));
    if (outcome.status)
        say("warning: %s %s (check that this is the workload that it should be fast on)",
            work->program.path, outcome_text(work, &outcome));
    return 0;
}
