/* calltap collect */
#include "launcher/commands/collect.h"

#include "common/clock.h"
#include "common/files.h"
#include "formats/trace/flush.h"
#include "formats/trace/loading.h"
#include "launcher/gpu/gpu_sampler.h"
#include "launcher/hosts/hosts.h"
#include "launcher/record/cl_agents.h"
#include "launcher/record/recording.h"
#include "launcher/record/supervisor.h"
#include "launcher/runs/runs.h"
#include "launcher/sampler/attach.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

struct collector {
    const char *run, *path;
    char **arguments;
    enum target_kind target;
    struct control *control;
    struct plan plan;
    struct sampler *sampler;
    struct gpu_samplers *gpu_samplers;
    struct journal_subject launch;
    struct entry entry;
    uint8_t memory[20000];
};

static struct entry *begin(struct collector *collector, enum entry_kind kind, pid_t pid)
{
    struct journal_subject subject = {(uint64_t)pid, collector->launch.pid_namespace,
                                      kind == JOURNAL_LAUNCH ? collector->launch.when
                                                             : clock_anchor()};
    journal_begin(&collector->entry, collector->memory, sizeof collector->memory, kind, &subject);
    return &collector->entry;
}

static void write_entry(struct collector *collector)
{
    if (run_append_entry(collector->run, &collector->entry))
        __atomic_fetch_add(&collector->control->unwritten_entries, 1, __ATOMIC_RELAXED);
}

static void write_launch(struct collector *collector)
{
    struct entry *entry = begin(collector, JOURNAL_LAUNCH, (pid_t)collector->launch.pid);
    entry_text(entry, collector->path);
    entry_words(entry, collector->arguments);
    write_entry(collector);
}

static void on_start(void *context, pid_t pid)
{
    struct collector *collector = context;
    if (collector->plan.has_gpu_counters)
        collector->gpu_samplers =
            gpu_samplers_start(collector->run, collector->control, collector->plan.max_size);
    /* A machine's first perf event takes milliseconds to open, which are not the program's. */
    collector->sampler = sampler_start(&collector->plan, collector->run, collector->control, pid);
    collector->launch =
        (struct journal_subject){(uint64_t)pid, namespace_id("/proc/self/ns/pid"), clock_anchor()};
    write_launch(collector);
    if (!target_note(collector->target))
        return;
    journal_untraced(begin(collector, JOURNAL_START_UNTRACED, pid), (uint64_t)getpid(),
                     target_note(collector->target), collector->path, collector->arguments);
    write_entry(collector);
}

static void on_reaped(void *context, pid_t pid, int status)
{
    entry_number(begin(context, JOURNAL_REAPED, pid), (uint64_t)status);
    write_entry(context);
}

static int refuse_program(const char *name, const char *reason, int status)
{
    fail("cannot run %s: %s", name, reason);
    return status;
}

int program_find(const char *name, char path[PATH_MAX], enum target_kind *target)
{
    struct stat status;
    char found[PATH_MAX - 2], first_line[256];
    if (!name) {
        fail("no program is named (write `calltap profile PROGRAM [ARGS]`)");
        return EXIT_OWN_FAILURE;
    }
    if (!target_search(name, getenv("PATH"), found, sizeof found) &&
        !target_search(name, "", found, sizeof found) &&
        (size_t)snprintf(found, sizeof found, "%s", name) >= sizeof found)
        return refuse_program("the program", strerror(ENAMETOOLONG), EXIT_NOT_FOUND);
    stpcpy(stpcpy(path, strchr(found, '/') ? "" : "./"), found);
    if (!*name || stat(path, &status) != 0)
        return refuse_program(
            name,
            strchr(name, '/')
                ? errno == EACCES ? strerror(errno) : "no such file (check the path)"
                : "not found on PATH or in this directory (check the name, or give its path)",
            errno == EACCES ? EXIT_NOT_EXECUTABLE : EXIT_NOT_FOUND);
    if (!S_ISREG(status.st_mode))
        return refuse_program(name, "it is not a file (name a program or a script)",
                              EXIT_NOT_EXECUTABLE);
    if (access(path, X_OK) != 0)
        return refuse_program(name, "it is not executable (try `chmod +x`)", EXIT_NOT_EXECUTABLE);
    *target = target_inspect(path);
    if (*target != TARGET_MISSING)
        return 0;
    file_read_line(path, first_line, sizeof first_line);
    return refuse_program(
        name,
        strchr(first_line, '\r')
            ? "its #! line ends in a carriage return (save it with Unix line endings)"
            : "the interpreter on its #! line does not exist (install it, or correct the line)",
        EXIT_NOT_FOUND);
}

static int find_process(struct collector *collector, struct arguments *arguments)
{
    collector->arguments = attach_command(arguments, collector->plan.pid);
    collector->path = collector->arguments ? collector->arguments[0] : NULL;
    return collector->path ? 0 : EXIT_OWN_FAILURE;
}

/* If the program removed the run's directory, this makes a new one that notes the loss. */
static void notice_removal(struct collector *collector, int control_fd, int program_status)
{
    struct stat status;
    if (file_status(control_fd, &status) != 0 || status.st_nlink > 0)
        return;
    char *path OWNED = format("%s/" CONTROL_FILE, collector->run);
    if (make_directory(collector->run, "the run was removed while the program ran") ||
        control_map(path, &(struct settings){0}, collector->control->job, &collector->control) < 0)
        return;
    write_launch(collector);
    entry_text(begin(collector, JOURNAL_LOSS, 0),
               "the run's directory was removed while the program ran, with all that was recorded "
               "by then");
    write_entry(collector);
    entry_number(begin(collector, JOURNAL_REAPED, (pid_t)collector->launch.pid),
                 (uint64_t)program_status);
    if (program_status != STILL_RUNNING)
        write_entry(collector);
}

int collect(struct arguments *arguments, struct collected *collected)
{
    char path[PATH_MAX];
    struct collector collector = {.path = path, .arguments = arguments->operands};
    struct recording recording;
    struct run_hold hold;
    if (recording_prepare(&recording, arguments) ||
        sampler_prepare(&collector.plan, arguments, &recording))
        return EXIT_OWN_FAILURE;
    /* This comes first, so that a mistyped program costs no earlier run. */
    int status = collector.plan.pid ? find_process(&collector, arguments)
                                    : program_find(arguments->operands[0], path, &collector.target);
    if (status)
        return status;
    const struct settings *settings = &recording.settings;
    if ((settings->buffer_directory &&
         make_directory(settings->buffer_directory, "choose another --buffer-dir")) ||
        !(collector.run = run_create(arguments, settings, &hold)))
        return EXIT_OWN_FAILURE;
    collector.control = hold.control;
    cl_agents_check();

    struct supervision supervision = {
        .path = path,
        .arguments = arguments->operands,
        .environment =
            recording_environment(&recording, arguments, collector.run, environ, collector.target),
        .waits_for_descendants = !arguments->values[OPTION_NO_WAIT],
        .quiet = arguments->values[OPTION_QUIET],
        .deadline_ns = settings->duration_ns ? collector.control->until_ns : 0,
        .watched_ns = &collector.control->watched_ns,
        .watch_period_ns = hold.member.job && !hold.has_created ? WATCH_PERIOD_NS : 0,
        .context = &collector,
        .started = on_start,
        .reaped = on_reaped,
    };
    if (!collector.plan.pid)
        hosts_follow_program(arguments, &supervision);
    status = collector.plan.pid ? attach(&supervision, collector.plan.pid, &collector.sampler)
                                : supervise(&supervision);
    sampler_stop(collector.sampler);
    gpu_samplers_stop(collector.gpu_samplers);
    if (status)
        return EXIT_OWN_FAILURE;
    if (supervision.exec_error)
        return refuse_program(
            path,
            supervision.exec_error == ENOENT ? "the loader that it names does not exist"
                                             : strerror(supervision.exec_error),
            supervision.exec_error == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE);
    notice_removal(&collector, hold.fd, supervision.status);
    entry_number(begin(&collector, JOURNAL_FINISH, (pid_t)collector.launch.pid),
                 (uint32_t)supervision.status + 1U);
    write_entry(&collector);
    /* The last launcher of each host flushes whatever is left. */
    if (hold.is_on_roster)
        run_flush_program(collector.run, collector.launch.pid);
    if (supervision.status == STILL_RUNNING && !supervision.quiet)
        say("recording has ended; the program runs on as pid %llu",
            (unsigned long long)collector.launch.pid);
    *collected = (struct collected){collector.run, supervision.status,
                                    job_leave(arguments, collector.run, &hold)};
    return 0;
}

void say_unmeasured(const char *directory)
{
    struct run run = {.directory = directory};
    if (journals_load(&run) == 0)
        EACH (missing, run.unmeasured) {
            const struct unmeasured *first = run.unmeasured.items;
            while (strcmp(first->event, missing->event) != 0)
                first++;
            if (missing->requested && first == missing)
                say("%s was not counted: %s", missing->event, missing->reason);
        }
    run_close(&run);
}

static int run_collect(struct arguments *arguments)
{
    struct collected collected;
    int status = collect(arguments, &collected);
    if (status)
        return status;
    if (collected.is_last && (arguments->values[OPTION_COUNT] || arguments->values[OPTION_CALL]))
        say_unmeasured(collected.run);
    if (collected.is_last && !arguments->values[OPTION_QUIET] &&
        !arguments->values[OPTION_RUN_OUTPUT])
        say("recorded in %s (read it with `calltap report`)", collected.run);
    return end_like(collected.status);
}

const struct command collect_command = {
    "collect",
    "[--] PROGRAM [ARGS]",
    "Record a program and its children, and no more\n"
    "The program keeps stdin, stdout and the terminal. calltap forwards signals, waits for "
    "every descendant, and ends with the program's status or signal. Its own failures are 125, "
    "126 (not executable) and 127 (not found). All this holds for `profile` too.",
    "    calltap collect -o run ./program\n"
    "    calltap collect -o run --start-paused ./server\n",
    RECORD_OPTIONS | LAUNCH_OPTIONS,
    run_collect,
};
