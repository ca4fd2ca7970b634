/* Calls and commands that failed, by call site and error. */
#include "analysis/device/steps.h"

/* A program that looks for devices expects the first, and failed builds are counted apart. */
#define IGNORED_ERRORS "CL_DEVICE_NOT_FOUND,CL_*_PROGRAM_FAILURE"

bool function_probes(const struct function *function)
{
    return span_matches_any(span_of(function->name), "clGetExtensionFunctionAddress*");
}

static struct failure *count_failure(struct device_analysis *analysis,
                                     const struct call_site *call_site, const char *error,
                                     bool on_device)
{
    char *key OWNED = format("%p %d %s", (const void *)call_site, on_device, error);
    struct failure *failure = dictionary_value(&analysis->failures, span_of(key), sizeof *failure);
    if (failure->count++ == 0) {
        failure->call_site = call_site;
        failure->error = device_keep(analysis, error);
        failure->on_device = on_device;
    }
    return failure;
}

void failure_of_call(struct device_analysis *analysis, const struct event *event)
{
    const struct function *function = event->site->function;
    int error_at = function_parameter(function, "errcode_ret");
    struct text error = {0};
    if (error_at >= 0)
        text_add_parameter(&error, analysis->process, function, (unsigned)error_at,
                           event->values[error_at]);
    else
        text_add_result(&error, analysis->process, function, event->result);
    if (selection_has_call(analysis->selection, analysis->process, event) &&
        !span_matches_any(span_of(text_string(&error)), IGNORED_ERRORS) &&
        !function_probes(function)) {
        struct failure *failure =
            count_failure(analysis, call_site_of(analysis, event), text_string(&error), false);
        failure->cost_ns = sum_of(failure->cost_ns, event->duration_ns);
    }
    text_free(&error);
}

void failure_of_command(struct device_analysis *analysis, const struct command *command)
{
    if (command->status && selection_has_time(analysis->selection, command->call_ns))
        count_failure(analysis, command->call_site, command->status, true)->is_kernel =
            command->shape;
}
