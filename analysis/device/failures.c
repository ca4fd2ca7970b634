/* Calls and commands that failed, by place and error. */
#include "common/hash.h"
#include "report/opencl/opencl.h"

/* Answers that a program asks for on purpose, and errors that `builds` tells better. */
#define NOT_NEWS "CL_DEVICE_NOT_FOUND,CL_*_PROGRAM_FAILURE"
#define PROBES "clGetExtensionFunctionAddress*"

struct failure {
    const struct place *place;
    const char *error;
    bool on_device, is_kernel;
    int64_t count, cost_ns;
};

static struct failure *count_failure(struct study *study, const struct place *place,
                                     const char *error, bool on_device)
{
    uint64_t key = hash_text(error) + (uintptr_t)place + on_device;
    struct failure *failure = entry_at(&study->failures_by_key, key, sizeof *failure);
    if (failure->count++ == 0) {
        failure->place = place;
        failure->error = pool_adopt(&study->pool, format("%s", error));
        failure->on_device = on_device;
        *PUSH(study->failures) = failure;
    }
    return failure;
}

void failure_of_call(struct study *study, const struct event *event)
{
    const struct function *function = event->site->function;
    int error_at = function_parameter(function, "errcode_ret");
    struct text error = {0};
    if (error_at >= 0)
        text_add_parameter(&error, study->process, function, (unsigned)error_at,
                           event->values[error_at]);
    else
        text_add_result(&error, study->process, function, event->result);
    if (selection_has_call(study->selection, study->process, event) &&
        !span_matches_any(span_of(text_string(&error)), NOT_NEWS) &&
        !span_matches_any(span_of(function->name), PROBES)) {
        struct failure *failure =
            count_failure(study, place_of(study, event), text_string(&error), false);
        failure->cost_ns = sum_of(failure->cost_ns, event->duration_ns);
    }
    text_free(&error);
}

void failure_of_command(struct study *study, const struct command *command)
{
    if (command->status && selection_has_time(study->selection, command->call_ns))
        count_failure(study, command->place, command->status, true)->is_kernel = command->shape;
}

/* Calls under --threshold or past --max-size are only counted, without their errors. */
static void advise_on_tallies(struct study *study)
{
    EACH (tally, study->process->tallies) {
        const char *name = tally->function ? tally->function->name : "";
        if (tally->errors && selection_has_all_time(study->selection) && *name &&
            strcmp(tally->function->api, "opencl") == 0 &&
            !span_matches_any(span_of(name), PROBES ",clGetDeviceIDs"))
            advise(
                study, "failed_call", format("%s failed", name), UNKNOWN,
                format("%s only counted: record without --threshold or --max-size for the error",
                       counted((int64_t)(tally->errors & INT64_MAX), "failure was", "failures were")
                           .text),
                NULL, "calls");
    }
}

void failures_advise(struct study *study)
{
    EACH (item, study->failures) {
        const struct failure *failure = *item;
        struct brief times = counted(failure->count, "time", "times");
        if (failure->on_device)
            advise(study, "failed_call", format("a command ended with %s", failure->error), UNKNOWN,
                   format("It was enqueued and then failed, %s", times.text), failure->place,
                   failure->is_kernel ? "dispatches" : "transfers");
        else
            advise(study, "failed_call", format("%s: %s", failure->place->function, failure->error),
                   failure->cost_ns, format("It failed with %s, %s", failure->error, times.text),
                   failure->place, "events");
    }
    advise_on_tallies(study);
}
