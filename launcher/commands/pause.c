/* calltap pause and calltap resume */
#include "common/clock.h"
#include "formats/trace/run.h"
#include "launcher/hosts/hosts.h"
#include "launcher/runs/runs.h"

static int set_window(struct arguments *arguments, uint64_t from_ns, uint64_t duration_ns)
{
    const char *run;
    struct control *control;
    int status = run_find_one(arguments, &run);
    if (status)
        return status;
    char *path OWNED = format("%s/" CONTROL_FILE, run);
    int error = control_map(path, NULL, 0, &control);
    if (error < 0) {
        fail("cannot change %s: %s (do it as the user who records)", path, strerror(-error));
        return EXIT_FAILURE;
    }
    if (!run_is_running(run)) {
        fail("no program of %s is running (start one with `calltap collect --start-paused`)", run);
        return EXIT_FAILURE;
    }
    control_set_window(control, from_ns,
                       duration_ns ? clock_ns(CLOCK_REALTIME) + duration_ns : CONTROL_NEVER);
    return hosts_share_window(run) ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run_pause(struct arguments *arguments)
{
    return set_window(arguments, CONTROL_NEVER, 0);
}

static int run_resume(struct arguments *arguments)
{
    uint64_t duration_ns = 0;
    if (option_duration(arguments, OPTION_RESUME_DURATION, &duration_ns))
        return EXIT_USAGE;
    return set_window(arguments, 0,
                      arguments->values[OPTION_RESUME_DURATION] && !duration_ns ? 1 : duration_ns);
}

const struct command pause_command = {
    "pause",     "[RUN]",   "Stop recording a program that is running", "    calltap pause run\n",
    RUN_OPTIONS, run_pause,
};

const struct command resume_command = {
    "resume",
    "[RUN]",
    "Record a paused program again",
    "    calltap resume run --duration 10s\n",
    RUN_OPTIONS | RESUME_OPTIONS,
    run_resume,
};
