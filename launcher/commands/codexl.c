/* calltap codexl, which the CL_AGENT libraries also run: agents/codexl/tickets.c says how. */
#include "report/opencl/codexl.h"
#include "common/cl_agent.h"
#include "common/files.h"
#include "common/system.h"
#include "launcher/cli/options.h"
#include "launcher/record/cl_agents.h"
#include "launcher/runs/runs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#define POLL_MS 100

static const struct {
    const char *suffix;
    void (*write)(struct report *report, const struct process *process, struct output *output);
} kinds[] = {{CODEXL_PROFILE, codexl_write_profile}, {CODEXL_OCCUPANCY, codexl_write_occupancy}};

struct request {
    const char *run, *directory;
    bool wanted[LENGTH(kinds)];
    uint64_t pid, since_ns; /* of the one process, or 0 */
};

static int refuse_directory(const struct request *request, int error)
{
    return fail("cannot create files in %s: %s (write them elsewhere: calltap codexl %s -o DIR)",
                request->directory, strerror(error), request->run);
}

/* Creates all the wanted files of that name, or none. Returns 0, or the errno of the failure. */
static int claim(const struct request *request, const char *stem, size_t kind)
{
    if (kind == LENGTH(kinds))
        return 0;
    if (!request->wanted[kind])
        return claim(request, stem, kind + 1);
    char *path OWNED = format("%s.%s", stem, kinds[kind].suffix);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return errno;
    close(fd);
    int error = claim(request, stem, kind + 1);
    if (error)
        unlink(path);
    return error;
}

/* The first of NAME, NAME-2, NAME-3… that is free. The caller frees it. */
static char *claim_stem(const struct request *request, const struct process *process)
{
    const char *program = process->program && *process->program ? process->program : "program";
    char *first OWNED = format("%s/%s", request->directory, span_base_name(span_of(program)).data);
    for (int number = 1;; number++) {
        char *stem = number == 1 ? format("%s", first) : format("%s-%d", first, number);
        int error = claim(request, stem, 0);
        if (!error)
            return stem;
        free(stem);
        if (error != EEXIST) {
            refuse_directory(request, error);
            return NULL;
        }
    }
}

/* Gives the files the first free name: all of them or, on failure, none. */
static int name_files(const struct request *request, const struct process *process,
                      const struct output *files)
{
    char *paths[LENGTH(kinds)] = {0};
    int error = 0;
    sigset_t mask = signals_hold();
    char *stem OWNED = claim_stem(request, process);
    for (size_t i = 0; stem && i < LENGTH(kinds); i++) {
        paths[i] = request->wanted[i] ? format("%s.%s", stem, kinds[i].suffix) : NULL;
        if (paths[i] && !error)
            error = temporary_rename(files[i].temporary, paths[i]);
    }
    for (size_t i = 0; i < LENGTH(kinds); i++) {
        if (paths[i] && error)
            unlink(paths[i]);
        else if (paths[i] && !request->pid)
            say("wrote %s", paths[i]);
        free(paths[i]);
    }
    signals_release(&mask);
    return error ? refuse_directory(request, -error) : stem ? 0 : -1;
}

static int write_file(const struct request *request, struct report *report,
                      const struct process *process, size_t kind, struct output *file)
{
    file->temporary = temporary_new(request->directory, 0666);
    if (!file->temporary)
        return refuse_directory(request, errno);
    file->fd = file->temporary->fd;
    kinds[kind].write(report, process, file);
    output_flush(file);
    return file->error ? refuse_directory(request, -file->error) : report_check(report);
}

/* Returns how many processes' files it wrote, or -1. */
static int write_process(const struct request *request, struct report *report,
                         const struct process *process)
{
    struct output files[LENGTH(kinds)] = {0};
    int result = 0;
    if (process->chunks.count == 0 || codexl_load(report, process) <= 0)
        return report_check(report);
    for (size_t i = 0; !result && i < LENGTH(kinds); i++)
        result = request->wanted[i] ? write_file(request, report, process, i, &files[i]) : 0;
    if (!result)
        result = name_files(request, process, files);
    for (size_t i = 0; i < LENGTH(kinds); i++)
        output_close(&files[i], false);
    return result ? -1 : 1;
}

/* Pids repeat, and exec keeps them, so it is the last with that pid to start before the ticket. */
static const struct process *process_of_ticket(const struct request *request, const struct run *run)
{
    const struct process *chosen = NULL;
    char host[HOST_NAME_SIZE];
    host_name(host);
    EACH (process, run->processes)
        if ((*process)->pid == request->pid && strcmp((*process)->host, host) == 0 &&
            (*process)->birth.realtime_ns <= request->since_ns)
            chosen = *process;
    return chosen;
}

static int write_run(const struct request *request)
{
    struct report report = {.directory = request->run, .translation.selection = WHOLE_RUN};
    int written = report_open_run(&report);
    const struct process *chosen = request->pid ? process_of_ticket(request, &report.run) : NULL;
    EACH (process, report.run.processes) {
        int result = written >= 0 && (!request->pid || *process == chosen)
                         ? write_process(request, &report, *process)
                         : 0;
        written = result < 0 ? result : written + result;
    }
    report_close(&report);
    return written;
}

static void wait_for_end(pid_t pid)
{
    struct pollfd process = {(int)syscall(SYS_pidfd_open, pid, 0), .events = POLLIN};
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    while (poll(&process, 1, process.fd < 0 ? POLL_MS : -1) <= 0 &&
           (process.fd >= 0 || kill(pid, 0) == 0))
        continue;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static int is_ticket(const struct dirent *entry)
{
    return entry->d_name[0] >= '0' && entry->d_name[0] <= '9';
}

/* A forked child has a ticket of its own, and shares its parent's run. */
static void remove_if_unused(const char *tickets)
{
    struct dirent **left = NULL;
    int count = scandir(tickets, &left, is_ticket, NULL);
    if (count == 0)
        nftw(tickets, remove_one, 8, FTW_DEPTH | FTW_PHYS);
    while (count > 0)
        free(left[--count]);
    free(left);
}

static int write_for_ticket(struct request *request, const char *ticket, bool after_end)
{
    struct span name = span_base_name(span_of(ticket));
    char *tickets OWNED =
        must(strndup(ticket, name.data > ticket ? (size_t)(name.data - ticket - 1) : 0));
    char *end;
    request->pid = strtoull(name.data, &end, 10);
    request->since_ns = *end == '-' ? strtoull(end + 1, NULL, 10) : 0;
    if (!request->pid || !request->since_ns ||
        !span_matches_any(span_base_name(span_of(tickets)), CODEXL_TICKETS "??????"))
        return fail("%s is no ticket of a CL_AGENT library (leave --ticket out)", ticket);
    if (after_end)
        wait_for_end((pid_t)request->pid);
    int lock = file_open(tickets, O_RDONLY | O_DIRECTORY), result = 0;
    flock(lock, LOCK_EX);
    if (lock >= 0 && access(ticket, F_OK) == 0) {
        for (size_t i = 0; i < LENGTH(kinds); i++)
            request->wanted[i] = faccessat(lock, kinds[i].suffix, F_OK, 0) == 0;
        result = write_run(request);
        unlink(ticket);
        /* What could not be written stays in the run. */
        if (result >= 0)
            remove_if_unused(tickets);
    }
    file_close(lock);
    return result;
}

static const char *home(void)
{
    const char *variable = getenv("HOME");
    const struct passwd *user = variable && *variable ? NULL : getpwuid(getuid());
    return user ? user->pw_dir : variable && *variable ? variable : ".";
}

static int run_codexl(struct arguments *arguments)
{
    const char *const *values = arguments->values;
    struct request request = {.directory = values[OPTION_CODEXL_OUTPUT], .wanted = {true, true}};
    if (values[OPTION_CHECK_AGENTS])
        return cl_agents_check() ? EXIT_FAILURE : EXIT_SUCCESS;
    if (values[OPTION_TICKET] && arguments->operand_count == 1) {
        request.run = arguments->operands[0];
        request.directory = home();
        return write_for_ticket(&request, values[OPTION_TICKET], values[OPTION_AFTER_END] != NULL) <
               0;
    }
    int status = run_find_one(arguments, &request.run);
    if (status)
        return status;
    request.directory = request.directory ? request.directory : ".";
    int written = write_run(&request);
    if (written == 0)
        fail("%s has no kernel launches (record with --trace opencl)", request.run);
    return written <= 0;
}

const struct command codexl_command = {
    "codexl",
    "[RUN]",
    "Write each process's launches as CodeXL's PROGRAM.csv and PROGRAM.occupancy. No file is "
    "replaced\n"
    "`PROGRAM.csv` has a row for each launch, with its sizes, `Time` in milliseconds, local "
    "memory, registers and counters. `PROGRAM.occupancy` has the device's limits, the kernel's "
    "needs and its occupancy. `NA` is an unknown value. If the files exist, the next are "
    "`PROGRAM-2.csv` and so on. A process that launched no kernel leaves none.",
    "    calltap codexl run\n    calltap codexl run -o ~\n",
    RUN_OPTIONS | CODEXL_OPTIONS,
    run_codexl,
};
