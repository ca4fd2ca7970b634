#include "launcher/record/recording.h"

#include "common/call_codes.h"
#include "common/events.h"
#include "common/files.h"
#include "common/hash.h"
#include "common/units.h"
#include "launcher/hosts/sides.h"
#include "launcher/record/tracing/tracing.h"
#include "support/directories.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

/* All settings together must fit the runtime's own copy of them. */
#define LONGEST_SETTING 4096

#define AGENT_NAME(name, category) #name,
const char *const trace_names[] = {AGENTS(AGENT_NAME) "none", NULL};

char *absolute_path(const char *path)
{
    char absolute[PATH_MAX];
    return format("%s", path_absolute(path, absolute, sizeof absolute) ? absolute : path);
}

char *library_directory(void)
{
    char *program OWNED = realpath("/proc/self/exe", NULL);
    for (int level = 0; program && level < 2 && strrchr(program, '/'); level++)
        *strrchr(program, '/') = '\0';
    return format("%s/lib/calltap", program ? program : "");
}

static bool leads_to(const char *link, const char *real)
{
    char *target OWNED = realpath(link, NULL);
    errno = EEXIST;
    return span_is(span_of(target), real);
}

/* LD_PRELOAD splits at blanks and colons, and expands $, so such a path gets a link. */
static char *plain_library_directory(void)
{
    char *real OWNED = library_directory();
    if (!strpbrk(real, " \t\n:;$"))
        return format("%s", real);
    /* A program that changes its user must still get through. */
    char *links OWNED = private_directory("-links", 0711);
    if (!links)
        return NULL;
    char *link = format("%s/%016llx", links, (unsigned long long)hash_text(real));
    if (strpbrk(link, " \t\n:;$"))
        say("LD_PRELOAD cannot name %s (install calltap, or set TMPDIR, where the path has no "
            "blank or colon)",
            real);
    else if (symlink(real, link) != 0 && (errno != EEXIST || !leads_to(link, real)))
        say("cannot create %s: %s (name another directory in TMPDIR)", link, strerror(errno));
    else
        return link;
    free(link);
    return NULL;
}

static int find_libraries(struct recording *recording, struct arguments *arguments)
{
    char *directory = plain_library_directory();
    if (!directory)
        return -1;
    recording->library_directory = pool_adopt(&arguments->pool, directory);
    uint32_t agents = recording->settings.agents;
    bool whole = (agents & DEFAULT_AGENTS) == DEFAULT_AGENTS;
    /* The pthread agent tells of new threads, also when its calls are not recorded. */
    agents |= agents & (AGENT_BIT(os) | AGENT_BIT(openmp)) ? AGENT_BIT(pthread) : 0;
    char *first = pool_adopt(&arguments->pool,
                             format("%s/" LIBRARY_PREFIX "%s.so", directory, whole ? "" : "-core"));
    if (access(first, R_OK) != 0)
        return fail("cannot read %s: %s (keep bin/ and lib/ together when you move calltap)", first,
                    strerror(errno));

    struct text list = {0};
    text_add(&list, first);
    for (size_t i = 0; i < AGENT_COUNT; i++) {
        char *own = pool_adopt(&arguments->pool,
                               format("%s/" LIBRARY_PREFIX "-%s.so", directory, trace_names[i]));
        bool built = access(own, R_OK) == 0;
        if (!(agents >> i & 1) || (!built && !arguments->values[OPTION_TRACE]))
            continue;
        if (!built) {
            text_free(&list);
            return fail("this calltap was built without the %s agent (see `calltap info`)",
                        trace_names[i]);
        }
        if (!whole || !(DEFAULT_AGENTS >> i & 1))
            text_printf(&list, ":%s", own);
        if (i == AGENT_INDEX_opencl)
            recording->injection.layer = whole ? first : own;
    }
    if (environment_get(recording->injection.settings, CALL_CODES_VARIABLE))
        text_printf(&list, ":%s/" LIBRARY_PREFIX "-call.so", directory);
    recording->injection.libraries = pool_adopt(&arguments->pool, text_take(&list));
    return 0;
}

static void consider_event(const char *unit, const char *name, const char *description,
                           void *suggestion)
{
    (void)unit, (void)description;
    suggestion_consider(suggestion, name);
}

int refuse_event(struct span name, int error)
{
    struct suggestion suggestion = {.typed = name};
    struct span defaults = span_of(DEFAULT_EVENTS), item;
    if (error != -ENOENT)
        return fail("cannot count '%.*s': %s", (int)name.size, name.data, event_problem(error));
    while (span_next(&defaults, ",", &item)) {
        char *text OWNED = must(strndup(item.data, item.size));
        suggestion_consider(&suggestion, text);
    }
    events_list(consider_event, &suggestion);
    return fail("unknown event '%.*s' (%s)", (int)name.size, name.data,
                suggestion_text(&suggestion, "", "`calltap info --events` lists them"));
}

/* Names are resolved here, once, and not in every process. */
static int resolve_events(const char *names, struct text *codes)
{
    struct span list = span_of(names), name;
    for (int count = 1; span_next(&list, ",", &name); count++) {
        struct event_code code;
        if (span_is_keyword(name, "none"))
            continue;
        if (count > MAX_COUNTERS)
            return fail("--count takes at most %d events (count the others in a second run)",
                        MAX_COUNTERS);
        int error = event_resolve(name, &code);
        if (error)
            return refuse_event(name, error);
        text_separate(codes, ",");
        text_printf(codes, "%.*s=%llx:%llx:%llx:%llx:%llx", (int)name.size, name.data,
                    (unsigned long long)code.type, (unsigned long long)code.config,
                    (unsigned long long)code.config1, (unsigned long long)code.config2,
                    (unsigned long long)code.exclusions);
    }
    return 0;
}

static int take_variables(struct arguments *arguments)
{
    for (enum option_id id = 0; id < OPTION_TOTAL; id++) {
        if (options[id].groups & (RECORD_OPTIONS | LAUNCH_OPTIONS) &&
            option_take_variable(arguments, id))
            return -1;
        if (options[id].groups & RECORD_OPTIONS && id != OPTION_CALL &&
            span_of(arguments->values[id]).size >= LONGEST_SETTING)
            return fail("--%s takes under %d bytes (shorten it)", options[id].name,
                        LONGEST_SETTING);
    }
    return 0;
}

static int check_values(const struct arguments *arguments)
{
    const char *const *values = arguments->values;
    struct span list = span_of(values[OPTION_TRACE]), name;
    uint64_t number, duration = 1;
    while (span_next(&list, ",", &name))
        if (keyword_index("agent", name, trace_names) < 0)
            return -1;
    if (values[OPTION_MAX_SIZE] && !parse_size(values[OPTION_MAX_SIZE], &number))
        return fail("--max-size takes a size, and not '%s' (write it as 500M or 2G)",
                    values[OPTION_MAX_SIZE]);
    if (option_duration(arguments, OPTION_THRESHOLD, &number) ||
        option_duration(arguments, OPTION_START_DELAY, &number) ||
        option_duration(arguments, OPTION_DURATION, &duration))
        return -1;
    if (duration == 0)
        return fail("--duration 0 would record nothing (use --start-paused)");
    if (values[OPTION_START_PAUSED] && (values[OPTION_START_DELAY] || values[OPTION_DURATION]))
        return fail("--start-paused leaves the times to `calltap resume --duration D` (drop "
                    "--start-delay and --duration)");
    return 0;
}

static void set_variable(struct recording *recording, struct arguments *arguments, const char *name,
                         const char *value)
{
    *PUSH(recording->variables) = pool_adopt(&arguments->pool, format("%s=%s", name, value));
}

int recording_prepare(struct recording *recording, struct arguments *arguments)
{
    struct text codes = {0};
    *recording = (struct recording){0};
    int result = take_variables(arguments) || check_values(arguments) || config_apply(arguments) ||
                 resolve_events(arguments->values[OPTION_COUNT], &codes);
    /* The first variable names the run, and is set by recording_environment. */
    set_variable(recording, arguments, "CALLTAP_OUTPUT", "");
    for (enum option_id id = 0; !result && id < OPTION_TOTAL; id++) {
        char *name OWNED = option_variable(id);
        const char *value = arguments->values[id];
        if (id == OPTION_BUFFER_DIR && value)
            value = pool_adopt(&arguments->pool, absolute_path(value));
        if (options[id].groups & RECORD_OPTIONS && value && id != OPTION_RUN_OUTPUT &&
            id != OPTION_NEW_RUNID && id != OPTION_CALL && id != OPTION_CONFIG)
            set_variable(recording, arguments, name, value);
    }
    if (codes.size > 0)
        set_variable(recording, arguments, "CALLTAP_COUNT_CODES", text_string(&codes));
    codes.size = 0;
    result = result || calls_compile(arguments, &codes);
    if (codes.size == 0)
        text_add(&codes, side_forwarded(CALL_CODES_VARIABLE));
    if (codes.size > 0)
        set_variable(recording, arguments, CALL_CODES_VARIABLE, text_string(&codes));
    text_free(&codes);
    *PUSH(recording->variables) = NULL;
    sides_choose_events(arguments);
    recording->injection.settings = pool_adopt(&arguments->pool, recording->variables.items);
    settings_read(recording->injection.settings, &recording->settings);
    return result ? -1 : find_libraries(recording, arguments);
}

char **recording_environment(struct recording *recording, struct arguments *arguments,
                             const char *run, char *const *base, enum target_kind target)
{
    char *absolute OWNED = absolute_path(run);
    recording->variables.items[0] =
        pool_adopt(&arguments->pool, format("CALLTAP_OUTPUT=%s", absolute));
    return injection_apply(
        &recording->injection, base, target,
        pool_adopt(&arguments->pool, allocate(injection_size(&recording->injection, base))));
}
