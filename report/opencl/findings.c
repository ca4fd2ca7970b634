/* Advice on OpenCL: failures, builds, patterns that leave a device idle, and leaks. */
#include "report/opencl/opencl.h"

#include <stdio.h>

#define SLOW_BUILDS_NS 2000000000
#define SLOW_BUILDS_PERCENT 10 /* of the process's life */
#define MANY_BUILDS 4
#define MUCH_ALLOCATED (1LL << 30)
#define LOG_LINES 3
#define LOG_LINE_WIDTH 200
#define PATTERN_TIMES 10
#define MATTERS_NS 200000
#define MATTERS_PERCENT 2
#define MANY_TRANSFERS 100
#define STARVED_NS 250000000
#define CPU_KERNELS_NS 100000000

/* Such as "1 build" or "1,200 builds". */
static struct brief counted(int64_t count, const char *one, const char *many)
{
    struct brief brief;
    snprintf(brief.text, sizeof brief.text, "%.14s %.16s", brief_count(count).text,
             count == 1 ? one : many);
    return brief;
}

void advise(struct opencl_process *process, const char *rule, char *subject, int64_t cost_ns,
            char *message, const struct call_site *call_site, const char *evidence)
{
    const char *site = call_site ? call_site->site : NULL;
    char *cause OWNED = site ? format("%s in %s", call_site->function, site) : NULL;
    char *whole OWNED = cause ? format("%s; %s", message, cause) : NULL;
    finding_add(process->opencl->report,
                &(struct finding){process->analysis.process->number, rule, subject, cost_ns,
                                  whole ? whole : message, site, evidence, cause});
    free(subject);
    free(message);
}

/* ---- Failures ---- */

/* Calls under --threshold or past --max-size are only counted, without their errors. */
static void advise_on_tallies(struct opencl_process *process)
{
    EACH (tally, process->analysis.process->tallies) {
        const struct function *function = tally->function;
        if (tally->errors && selection_has_all_time(process->analysis.selection) &&
            function_is_opencl(function) && !function_probes(function) &&
            strcmp(function->name, "clGetDeviceIDs") != 0)
            advise(
                process, "failed_call", format("%s failed", function->name), UNKNOWN,
                format("%s only counted: record without --threshold or --max-size for the error",
                       counted((int64_t)(tally->errors & INT64_MAX), "failure was", "failures were")
                           .text),
                NULL, "calls");
    }
}

static void advise_on_failures(struct opencl_process *process)
{
    EACH (item, process->analysis.failures) {
        const struct failure *failure = item->value;
        struct brief times = counted(failure->count, "time", "times");
        if (failure->on_device)
            advise(process, "failed_call", format("a command ended with %s", failure->error),
                   UNKNOWN, format("It was enqueued and then failed, %s", times.text),
                   failure->call_site, failure->is_kernel ? "dispatches" : "transfers");
        else
            advise(process, "failed_call",
                   format("%s: %s", failure->call_site->function, failure->error), failure->cost_ns,
                   format("It failed with %s, %s", failure->error, times.text), failure->call_site,
                   "events");
    }
    advise_on_tallies(process);
}

/* ---- Builds ---- */

/* The lines that name an error, or else the first. A semicolon would start a line of the summary.
 */
static char *log_excerpt(const char *log)
{
    struct text message = {0};
    struct span rest = span_of(log), line;
    bool names_errors = strcasestr(log, "error") != NULL;
    for (int shown = 0; shown < LOG_LINES && span_next(&rest, "\r\n", &line);) {
        if (names_errors && !span_matches_any(line, "*error*"))
            continue;
        line = text_fitting(line, LOG_LINE_WIDTH);
        text_separate(&message, "; ");
        for (size_t i = 0; i < line.size; i++)
            if (line.data[i] == ';')
                text_add(&message, "\xCD\xBE"); /* U+037E, which looks the same */
            else
                text_add_char(&message, line.data[i]);
        shown++;
    }
    if (message.size == 0)
        text_add(&message, "The library gave no log");
    return text_take(&message);
}

static void advise_on_builds(struct opencl_process *process, const struct call_site *call_site)
{
    const struct cost *failed = &call_site->costs[FAILED_BUILDS],
                      *first = &call_site->costs[FIRST_BUILDS],
                      *repeated = &call_site->costs[REPEATED_BUILDS],
                      *binary = &call_site->costs[BINARY_BUILDS];
    if (failed->count)
        advise(process, "failed_build",
               format("%s failed for %s", counted(failed->count, "build", "builds").text,
                      failed->device->name),
               failed->cost_ns, log_excerpt(call_site->first_log), call_site, "builds");
    if (repeated->count)
        advise(process, "repeated_build",
               format("%s of a source already built",
                      counted(repeated->count, "build", "builds").text),
               repeated->cost_ns,
               format("Keep the cl_program, as the source, options and device were the same"),
               call_site, "builds");
    if (binary->count >= MANY_BUILDS)
        advise(process, "repeated_build",
               format("%s from binaries", counted(binary->count, "build", "builds").text),
               binary->cost_ns - binary->cost_ns / binary->count,
               format("If they are of the same program, keep the cl_program"), call_site, "builds");
    if (first->count >= MANY_BUILDS && first->cost_ns >= process->wall_ns / 4)
        advise(process, "repeated_build",
               format("%s of different sources", counted(first->count, "build", "builds").text),
               first->cost_ns - first->cost_ns / first->count,
               format("If they differ only in a constant, build once and pass it as an argument"),
               call_site, "builds");
    else if (first->cost_ns >= SLOW_BUILDS_NS &&
             first->cost_ns >= process->wall_ns / 100 * SLOW_BUILDS_PERCENT)
        advise(
            process, "slow_build",
            format("%s from source", counted(first->count, "build", "builds").text), first->cost_ns,
            format(
                "Save CL_PROGRAM_BINARIES, and load them with clCreateProgramWithBinary next time"),
            call_site, "builds");
}

/* ---- Idle devices ---- */

bool cost_matters(const struct device *device, int64_t cost_ns)
{
    return device && cost_ns >= MATTERS_NS && cost_ns >= device->in_use_ns / 100 * MATTERS_PERCENT;
}

static bool is_frequent(const struct cost *cost, int64_t times)
{
    return cost->count >= times && cost_matters(cost->device, cost->cost_ns);
}

static void advise_on_waits(struct opencl_process *process, const struct call_site *call_site)
{
    const struct cost *finish = &call_site->costs[NEEDLESS_FINISH],
                      *tiny = &call_site->costs[TINY_TRANSFERS],
                      *blocking = &call_site->costs[NEEDLESS_BLOCKING];
    if (process->analysis.has_all_calls && is_frequent(finish, PATTERN_TIMES))
        advise(process, "needless_finish",
               format("%s calls to clFinish with no result to wait for",
                      brief_count(finish->count).text),
               finish->cost_ns,
               format("The queue keeps its commands in order, and the device idles after each: "
                      "drop them"),
               call_site, "dispatches");
    if (process->analysis.has_all_calls && is_frequent(blocking, PATTERN_TIMES))
        advise(process, "needless_blocking",
               format("%s blocking calls with more to enqueue", brief_count(blocking->count).text),
               blocking->cost_ns,
               format("Pass CL_FALSE, but only if the host does not read or change that memory "
                      "until its next wait"),
               call_site, "transfers");
    if (is_frequent(tiny, MANY_TRANSFERS))
        advise(process, "tiny_transfers",
               format("%s transfers under 4 KiB", brief_count(tiny->count).text), tiny->cost_ns,
               format("They moved %s in all: gather them into a few large ones",
                      brief_bytes((double)tiny->bytes).text),
               call_site, "transfers");
}

/* What another finding explains is not said twice. */
static void advise_on_starving(struct opencl_process *process, const struct device *device)
{
    const struct call_site *worst = NULL;
    int64_t unexplained_ns = device->starved_ns;
    EACH (entry, process->analysis.call_sites) {
        const struct call_site *call_site = entry->value;
        const struct cost *costs = call_site->costs;
        if (costs[STARVING].device == device &&
            (!worst || costs[STARVING].cost_ns > worst->costs[STARVING].cost_ns))
            worst = call_site;
        for (int pattern = NEEDLESS_FINISH;
             process->analysis.has_all_calls && pattern <= NEEDLESS_BLOCKING; pattern++)
            if (costs[pattern].device == device && is_frequent(&costs[pattern], PATTERN_TIMES) &&
                unexplained_ns > 0)
                unexplained_ns -= costs[pattern].cost_ns;
    }
    if (unexplained_ns >= STARVED_NS && unexplained_ns >= device->in_use_ns / 2)
        advise(process, "idle_device", format("%s waits for the host", device->name),
               unexplained_ns,
               format("It had no command for %.0f%% of the time from its first to its last; "
                      "Enqueue ahead, or shorten the host's work before this call",
                      100 * (double)device->starved_ns / (double)device->in_use_ns),
               worst, "devices");
}

void advise_on_idle_gpus(struct opencl *opencl)
{
    EACH_ROW (row, opencl->database,
              "SELECT process, device, idle_gpu, kernel_ns, (SELECT site FROM dispatches d WHERE"
              "  d.process = t.process AND d.device = t.device ORDER BY duration_ns DESC LIMIT 1)"
              " FROM device_time t JOIN processes p USING (process) WHERE idle_gpu IS NOT NULL"
              " AND kernel_ns >= %d AND p.host NOT IN (SELECT host FROM device_time JOIN processes"
              "  USING (process) WHERE type = 'GPU')",
              CPU_KERNELS_NS) {
        const char *site = row_text(row, 4);
        char *subject OWNED = format("kernels ran on the CPU, beside %s", row_text(row, 2));
        char *message OWNED =
            format("The cost is their time on %s: ask clGetDeviceIDs for CL_DEVICE_TYPE_GPU%s%s",
                   row_text(row, 1), site ? "; launched in " : "", site ? site : "");
        finding_add(opencl->report,
                    &(struct finding){row_integer(row, 0), "idle_gpu", subject, row_integer(row, 3),
                                      message, site, .evidence = "devices"});
    }
}

/* ---- Allocations and large transfers ---- */

static void advise_on_memory(struct opencl_process *process, const struct call_site *call_site)
{
    const struct cost *made = &call_site->costs[ALLOCATIONS],
                      *large = &call_site->costs[LARGE_TRANSFERS];
    /* A driver that allocates lazily pays in the kernels, where the time cannot be told apart. */
    bool is_cheap_but_large =
        made->bytes >= MUCH_ALLOCATED && made->cost_ns < process->wall_ns / 50;
    if (process->analysis.has_all_calls && made->count >= PATTERN_TIMES &&
        call_site->most_alive * 4 <= made->count)
        advise(
            process, "repeated_allocation",
            format("%s of %s in all, made and released",
                   counted(made->count, "buffer", "buffers").text,
                   brief_bytes((double)made->bytes).text),
            is_cheap_but_large
                ? UNKNOWN
                : made->cost_ns - made->cost_ns / made->count * call_site->most_alive,
            format(
                "Keep the buffers, or take them from a pool, and copy again only what has changed"),
            call_site, "calls");
    if (large->count >= PATTERN_TIMES)
        advise(process, "large_transfers",
               format("%s of %s each", counted(large->count, "transfer", "transfers").text,
                      brief_bytes((double)large->bytes / (double)large->count).text),
               large->cost_ns,
               format("If only a part is needed each time, move that part, or keep the data on the "
                      "device; The saving is the most that this may gain"),
               call_site, "transfers");
}

/* ---- Leaks ---- */

struct kind {
    const char *makers, *one, *many, *release;
};

static const struct kind *kind_made_by(const char *function)
{
    static const struct kind kinds[] = {
        {"clEnqueue*,*Event*", "event", "events", "clReleaseEvent"},
        {"*Context*", "context", "contexts", "clReleaseContext"},
        {"*CommandQueue*", "queue", "queues", "clReleaseCommandQueue"},
        {"*CommandBuffer*", "command buffer", "command buffers", "clReleaseCommandBufferKHR"},
        {"*Program*", "program", "programs", "clReleaseProgram"},
        {"*Kernel", "kernel", "kernels", "clReleaseKernel"},
        {"*Sampler*", "sampler", "samplers", "clReleaseSampler"},
        {"clSVMAlloc", "allocation", "allocations", "clSVMFree"},
        {"*AllocINTEL", "allocation", "allocations", "clMemFreeINTEL"},
        {"*Image*,*Texture*", "image", "images", "clReleaseMemObject"},
        {"*", "buffer", "buffers", "clReleaseMemObject"},
    };
    const struct kind *kind = kinds;
    while (kind < kinds + LENGTH(kinds) - 1 && !span_matches_any(span_of(function), kind->makers))
        kind++;
    return kind;
}

static void advise_on_leaks(struct opencl_process *process, const struct call_site *call_site)
{
    const struct cost *leaked = &call_site->costs[LEAKS];
    if (leaked->count == 0)
        return;
    const struct kind *kind = kind_made_by(call_site->function);
    advise(process, "leak",
           format("%s%s%s never released", counted(leaked->count, kind->one, kind->many).text,
                  leaked->bytes ? " of " : "",
                  leaked->bytes ? brief_bytes((double)leaked->bytes).text : ""),
           UNKNOWN, format("Call %s once for each, and once for each retain", kind->release),
           call_site, "calls");
}

void add_opencl_findings(struct opencl_process *process)
{
    advise_on_failures(process);
    EACH (entry, process->analysis.call_sites)
        advise_on_builds(process, entry->value);
    EACH (entry, process->analysis.call_sites)
        advise_on_waits(process, entry->value);
    EACH (entry, process->analysis.call_sites)
        advise_on_memory(process, entry->value);
    /* Unrecorded commands would look like idle time, and nothing overlaps a synchronous device. */
    EACH (device, process->analysis.devices)
        if (process->analysis.has_all_commands && !device_is_synchronous(*device))
            advise_on_starving(process, *device);
    EACH (entry, process->analysis.call_sites)
        advise_on_leaks(process, entry->value);
}
