#include "launcher/sampler/plan.h"

#include "common/files.h"
#include "common/units.h"
#include "launcher/record/recording.h"

#include <ctype.h>
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <strings.h>

#include <linux/perf_event.h>

#define DEFAULT_FREQUENCY 1000
#define QUIET_FREQUENCY 250
#define QUIET_SAMPLES_PER_SECOND 8000  /* of all CPUs together, which one thread unwinds */
#define LARGEST_STACK_SIZE (63 << 10)  /* a sample's whole size is 16 bits */
#define SHORTEST_CLOCK_PERIOD_NS 10000 /* the kernel would lengthen a shorter one unseen */
#define SHORTEST_INTERVAL_NS 1000000
#define EVENT_FORM "write NAME[:COUNT[:UMASK[:KERNEL[:USER]]]], such as page-faults:100"

enum event_field { FIELD_COUNT, FIELD_UMASK, FIELD_KERNEL, FIELD_USER, FIELD_TOTAL };

static bool is_field(const char *text)
{
    char *end;
    strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    return *text == '-' || (end != text && (!*end || *end == ':'));
}

static bool is_event(const char *text, size_t length)
{
    return event_resolve((struct span){text, length}, &(struct event_code){0}) == 0;
}

/*
 * libpfm4's names have colons of their own, and what follows one may start with a digit, or be a
 * number: that is then a part of the name only where the name needs it.
 */
static size_t name_length(const char *text)
{
    const char *end = strchrnul(text, ':');
    while (*end && !is_field(end + 1))
        end = strchrnul(end + 1, ':');
    size_t length = (size_t)(end - text);
    size_t longer = *end ? (size_t)(strchrnul(end + 1, ':') - text) : length;
    if (longer > length && !is_event(text, length) && is_event(text, longer))
        return longer;
    /* What is neither a field nor a part of a name is told as a bad field. */
    const char *last = memrchr(text, ':', length);
    return last && isdigit((unsigned char)last[1]) && !is_event(text, length) &&
                   is_event(text, (size_t)(last - text))
               ? (size_t)(last - text)
               : length;
}

static bool parse_fields(const char *text, uint64_t fields[FIELD_TOTAL])
{
    for (int field = 0; *text; field++) {
        char *end;
        if (field == FIELD_TOTAL || *text != ':' || !isdigit((unsigned char)text[1]))
            return false;
        fields[field] = strtoull(text + 1, &end, strncasecmp(text + 1, "0x", 2) == 0 ? 16 : 10);
        text = end;
    }
    return fields[FIELD_COUNT] <= INT64_MAX && fields[FIELD_UMASK] <= 0xFF &&
           fields[FIELD_KERNEL] <= 1 && fields[FIELD_USER] <= 1;
}

static uint64_t default_period(const struct plan *plan, const struct event_code *code)
{
    if (event_is_clock(code))
        return 1000000000 / plan->frequency;
    /* Faults and switches come in bursts, which a period that adapts would misweigh. */
    return code->type == PERF_TYPE_SOFTWARE || code->type == PERF_TYPE_TRACEPOINT ? 1 : 0;
}

static int apply_fields(const struct plan *plan, struct planned_event *event, const char *text)
{
    uint64_t fields[FIELD_TOTAL] = {default_period(plan, &event->code), 0, 1, 1};
    const char *rest = text + strlen(event->name);
    if (!parse_fields(rest, fields) || (*rest && fields[FIELD_COUNT] == 0))
        return fail("cannot sample '%s' (" EVENT_FORM ")", text);
    if (fields[FIELD_UMASK] && event->code.type != PERF_TYPE_RAW)
        return fail("cannot sample '%s': %s takes no unit mask (write 0 there)", text, event->name);
    if (event_is_clock(&event->code) && fields[FIELD_COUNT] < SHORTEST_CLOCK_PERIOD_NS)
        return fail("cannot sample '%s': a clock counts nanoseconds (give at least %d)", text,
                    SHORTEST_CLOCK_PERIOD_NS);
    event->period = fields[FIELD_COUNT];
    if (fields[FIELD_UMASK])
        event->code.config = (event->code.config & ~0xFF00ULL) | fields[FIELD_UMASK] << 8;
    event->code.exclusions |=
        (fields[FIELD_KERNEL] ? 0 : EXCLUDE_KERNEL) | (fields[FIELD_USER] ? 0 : EXCLUDE_USER);
    if (event->code.exclusions == (EXCLUDE_KERNEL | EXCLUDE_USER))
        return fail("cannot sample '%s' in neither kernel nor user code (set one of them to 1)",
                    text);
    return 0;
}

static int add_event(struct plan *plan, struct span item)
{
    char *text OWNED = must(strndup(item.data, item.size));
    struct span name = {text, name_length(text)};
    if (plan->event_count == MAX_SAMPLED_EVENTS)
        return fail("--event takes at most %d events (sample the others in a second run)",
                    MAX_SAMPLED_EVENTS);
    struct planned_event *event = &plan->events[plan->event_count++];
    int error = event_resolve(name, &event->code);
    if (error)
        return refuse_event(name, error);
    snprintf(event->name, sizeof event->name, "%.*s", (int)name.size, name.data);
    for (const struct planned_event *other = plan->events; other < event; other++)
        if (span_is_keyword(name, other->name))
            return fail("--event names %s twice (give it one count)", event->name);
    return apply_fields(plan, event, text);
}

static uint64_t quiet_frequency(void)
{
    cpu_set_t cpus;
    int count = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : CPU_SETSIZE;
    return count * QUIET_FREQUENCY > QUIET_SAMPLES_PER_SECOND
               ? QUIET_SAMPLES_PER_SECOND / (uint64_t)count
               : QUIET_FREQUENCY;
}

static int read_frequency(struct plan *plan, const struct arguments *arguments)
{
    char line[32];
    int64_t frequency = DEFAULT_FREQUENCY, highest = 1000000000 / SHORTEST_CLOCK_PERIOD_NS;
    plan->frequency = plan->by_default ? quiet_frequency() : DEFAULT_FREQUENCY;
    if (!arguments->values[OPTION_FREQUENCY])
        return 0;
    if (option_number(arguments, OPTION_FREQUENCY, 1, &frequency))
        return -1;
    if (frequency > highest)
        return fail("--frequency takes at most %lld (lower it)", (long long)highest);
    file_read_line("/proc/sys/kernel/perf_event_max_sample_rate", line, sizeof line);
    if (*line && frequency > strtoll(line, NULL, 10))
        return fail("--frequency takes at most %s here (lower it, or raise the sysctl "
                    "kernel.perf_event_max_sample_rate)",
                    line);
    plan->frequency = (uint64_t)frequency;
    return 0;
}

static int read_stack_size(struct plan *plan, const struct arguments *arguments)
{
    const char *text = arguments->values[OPTION_STACK_SIZE];
    uint64_t size = DEFAULT_STACK_SIZE;
    if (text && (!parse_size(text, &size) || size < 1024 || size > LARGEST_STACK_SIZE))
        return fail("--stack-size takes 1K to 63K, and not '%s'", text);
    bool has_stacks = arguments->values[OPTION_STACKS] || plan->by_default;
    if (text && !has_stacks)
        return fail("--stack-size is for stacks (add -g)");
    plan->stack_size = has_stacks ? (uint32_t)size & ~7U : 0;
    return 0;
}

static int read_interval(struct plan *plan, const struct arguments *arguments)
{
    if (option_duration(arguments, OPTION_INTERVAL, &plan->interval_ns))
        return -1;
    if (arguments->values[OPTION_INTERVAL] && plan->interval_ns < SHORTEST_INTERVAL_NS)
        return fail("--interval takes at least 1ms, and not '%s'",
                    arguments->values[OPTION_INTERVAL]);
    plan->counters = arguments->values[OPTION_COUNT];
    if (plan->interval_ns && span_is_keyword(span_of(plan->counters), "none"))
        return fail("--interval has nothing to read with --count none (drop one of them)");
    return 0;
}

int plan_read(struct plan *plan, const struct arguments *arguments)
{
    const char *const *values = arguments->values;
    int64_t pid = 0;
    bool asked = values[OPTION_SAMPLE] || values[OPTION_FREQUENCY] || values[OPTION_EVENT] ||
                 values[OPTION_PID];
    plan->by_default = !asked && span_is(span_of(values[OPTION_NO_SAMPLE]), SAMPLE_BY_DEFAULT);
    if (read_frequency(plan, arguments) || read_stack_size(plan, arguments) ||
        read_interval(plan, arguments) || option_number(arguments, OPTION_PID, 1, &pid))
        return -1;
    if (pid > INT32_MAX)
        return fail("cannot sample pid %s: there is no such process", values[OPTION_PID]);
    plan->pid = (pid_t)pid;
    plan->has_gpu_counters = values[OPTION_GPU_COUNTERS];
    if (plan->has_gpu_counters && pid)
        return fail("--gpu-counters needs the program's launches, which --pid does not record "
                    "(start the program under calltap)");

    struct span list = span_of(values[OPTION_EVENT]        ? values[OPTION_EVENT]
                               : asked || plan->by_default ? "cpu-clock"
                                                           : NULL),
                item;
    while (span_next(&list, ",", &item))
        if (add_event(plan, item))
            return -1;
    return values[OPTION_EVENT] && !plan->event_count ? fail("--event names none (" EVENT_FORM ")")
                                                      : 0;
}
