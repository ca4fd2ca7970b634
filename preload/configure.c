/* The settings of this program, copied before it can change its environment. */
#include "common/control.h"
#include "preload/runtime.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#define OUTPUT_VARIABLE "CALLTAP_OUTPUT="
#define TEXTS_SIZE 81920

struct runtime runtime AT_START;

static char *variables[MAX_SETTINGS + 1] AT_START;
static char texts[TEXTS_SIZE + PATH_MAX + START_ENTRY_SIZE];
static size_t texts_used AT_START;

/* Room for `size` bytes, or NULL. */
static char *reserve(size_t size)
{
    if (size > TEXTS_SIZE - texts_used)
        return NULL;
    texts_used += size;
    return texts + texts_used - size;
}

static char *keep(const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = reserve(size);
    return copy ? memcpy(copy, text, size) : NULL;
}

/* Keeps the text that was written at the free end. */
static char *keep_written(void)
{
    return reserve(strlen(texts + texts_used) + 1);
}

/* YYYYmmddHHMMSS in UTC. libc's calendar functions allocate. */
static void format_time(char *text, size_t size, uint64_t seconds)
{
    static const uint8_t month_days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    unsigned day = (unsigned)(seconds / 86400), year = 1970, month = 0;
    for (;;) {
        bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
        unsigned length = month_days[month] + (month == 1 && leap);
        if (day < length)
            break;
        day -= length;
        month = (month + 1) % 12;
        year += month == 0;
    }
    snprintf(text, size, "%u%02u%02u%02u%02u%02u", year, month + 1, day + 1,
             (unsigned)(seconds / 3600 % 24), (unsigned)(seconds / 60 % 60),
             (unsigned)(seconds % 60));
}

/* Keeps `prefix` and the absolute form of `path`, as the program may change its directory. */
static char *keep_absolute(const char *prefix, const char *path)
{
    char *at = stpcpy(texts + texts_used, prefix);
    if (!path_absolute(path, at, PATH_MAX))
        *at = '\0';
    return keep_written();
}

static char *keep_output(void)
{
    char path[sizeof DEFAULT_RUNS_DIRECTORY + NAME_MAX], time[32];
    const char *given = environment_get(environ, "CALLTAP_OUTPUT");
    if (given && *given && strlen(given) < PATH_MAX) {
        runtime.given_output = keep(given);
        return keep_absolute(OUTPUT_VARIABLE, given);
    }
    const char *runid = environment_get(environ, "CALLTAP_RUNID");
    format_time(time, sizeof time, clock_ns(CLOCK_REALTIME) / 1000000000);
    snprintf(path, sizeof path, DEFAULT_RUNS_DIRECTORY "/%s", runid && *runid ? runid : time);
    return keep_absolute(OUTPUT_VARIABLE, path);
}

/* Our libraries, as the loader found them: children get the same, wherever they start. */
static const char *keep_libraries(void)
{
    char *list = texts + texts_used, *at = list;
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
        if (!injection_is_ours(span_of(map->l_name)) || at - list > PATH_MAX)
            continue;
        char *item = at == list ? at : stpcpy(at, ":");
        if (path_absolute(map->l_name, item, PATH_MAX))
            at = item + strlen(item);
    }
    *at = '\0';
    return keep_written();
}

static const char *keep_layer(void)
{
    struct span list = span_of(environment_get(environ, "OPENCL_LAYERS")), item;
    while (span_next(&list, ":", &item)) {
        if (injection_is_ours(item) && item.size < PATH_MAX) {
            *(char *)mempcpy(texts + texts_used, item.data, item.size) = '\0';
            return keep_written();
        }
    }
    return NULL;
}

static void keep_variables(void)
{
    size_t count = 0;
    variables[count++] = keep_output();
    runtime.injection = (struct injection){.libraries = keep_libraries(), .settings = variables};
    runtime.injection.layer = keep_layer();
    if (runtime.injection.layer)
        runtime.injection.layers_given = keep(environment_get(environ, "OPENCL_LAYERS"));
    const char *buffers = environment_get(environ, "CALLTAP_BUFFER_DIR");
    if (buffers && *buffers)
        variables[count++] = keep_absolute("CALLTAP_BUFFER_DIR=", buffers);
    for (char **variable = environ; *variable; variable++) {
        if (strncmp(*variable, SETTING_PREFIX, strlen(SETTING_PREFIX)) != 0 ||
            span_matches_any(span_of(*variable), OUTPUT_VARIABLE "*,CALLTAP_BUFFER_DIR=*"))
            continue;
        variables[count] = count < MAX_SETTINGS ? keep(*variable) : NULL;
        runtime.has_too_many_settings |= !variables[count];
        count += variables[count] != NULL;
    }
}

uint8_t *start_entry_memory(void)
{
    return (uint8_t *)texts + texts_used;
}

/* RUN/name, at the free end. NULL when it is too long. */
static char *run_path(const char *name, const char *suffix)
{
    const char *run = runtime.settings.output;
    if (!run || strlen(run) + strlen(name) + strlen(suffix) + 2 > PATH_MAX)
        return NULL;
    stpcpy(stpcpy(stpcpy(stpcpy(texts + texts_used, run), "/"), name), suffix);
    return texts + texts_used;
}

static void map_control(void)
{
    static struct control unshared;
    const char *path = run_path(CONTROL_FILE, "");
    runtime.control = &unshared;
    if (!path)
        return;
    struct control *control = NULL;
    if (control_map(path, &runtime.settings, 0, &control) == -ENOENT &&
        directory_make_private(variables[0] + strlen(OUTPUT_VARIABLE)) == 0)
        control_map(path, &runtime.settings, 0, &control);
    if (control)
        runtime.control = control;
}

void runtime_configure(void)
{
    keep_variables();
    runtime.bad_setting = settings_read(variables, &runtime.settings);
    host_name(runtime.host);
    map_control();
    runtime.journal_path = run_path(runtime.host, JOURNAL_SUFFIX);
    texts_used += span_of(runtime.journal_path).size + 1;
    runtime.configured = true;
}

/* AddressSanitizer asks for this, and would otherwise refuse to start after another library. */
EXPORT const char *sanitizer_options(void) __asm__("__asan_default_options");
const char *sanitizer_options(void)
{
    return "verify_asan_link_order=0";
}
