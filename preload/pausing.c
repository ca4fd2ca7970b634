/* Whether the process records now: the run's window, and the process's own pause and resume. */
#include "common/control.h"
#include "preload/runtime.h"

/* A forked child inherits it. */
static enum { FOLLOWING, PAUSED, RESUMED } choice;

/* Stands in for the run's control, to take calls off the ordinary path: paused, or with -g. */
static struct control restricting;

bool calltap_is_recording(void)
{
    if (!runtime.control || choice == PAUSED)
        return false;
    return control_is_recording(runtime.control) ||
           (choice == RESUMED && runtime.control->until_ns == CONTROL_NOT_STARTED);
}

bool calltap_records(const struct agent *agent)
{
    return process_start() && agent_is_chosen(agent, &runtime.settings);
}

const struct control *process_control(void)
{
    if (choice != PAUSED && !runtime.settings.stacks)
        return runtime.control;
    restricting.restricted = true;
    return &restricting;
}

void calltap_set_paused(bool paused)
{
    if (!process_start())
        return;
    if (paused && !runtime.control->was_restricted)
        runtime.control->was_restricted = true;
    choice = paused ? PAUSED : RESUMED;
    __atomic_store_n(&calltap_recorder.control, process_control(), __ATOMIC_RELEASE);
}
