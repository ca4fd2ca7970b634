#include "launcher/hosts/sides.h"

#include "common/injection.h"
#include "common/settings.h"
#include "launcher/cli/settings.h"
#include "launcher/hosts/channel.h"
#include "launcher/record/recording.h"
#include "support/directories.h"

#include <unistd.h>

#define LONGEST_COPY 4096

/* What the launcher there settles for itself, and files that this one has read for it. */
#define NOT_FORWARDED \
    "CALLTAP_OUTPUT=*,CALLTAP_RUNID=*,CALLTAP_FORCE=*,CALLTAP_COUNT_CODES=*,CALLTAP_TMPDIR=*," \
    "CALLTAP_START_DELAY=*,CALLTAP_DURATION=*,CALLTAP_START_PAUSED=*,CALLTAP_PID=*," \
    "CALLTAP_HOST_EVENT=*,CALLTAP_LISTENV=*,CALLTAP_CALL=*,CALLTAP_CONFIG=*," \
    "CALLTAP_TIMER_SAMPLES=*"

const char *side_setting(const char *name)
{
    char *copy OWNED = format(SETTING_PREFIX "%s", name);
    const char *value = getenv(copy) ? getenv(copy) : getenv(name);
    return value && *value ? value : NULL;
}

const char *side_forwarded(const char *name)
{
    return getenv(ORIGIN_ID) ? getenv(name) : NULL;
}

static void put_in_front(const char *name, const char *front, const char *origin)
{
    const char *old = getenv(name);
    if (!front || !*front)
        return;
    char *joined OWNED = format("%s:", front);
    /* A calltap that a calltap has started finds it done. */
    if (old && (strcmp(old, front) == 0 || strncmp(old, joined, strlen(joined)) == 0))
        return;
    char *value OWNED = format("%s%s", old && *old ? joined : front, old ? old : "");
    setting_change(name, value, origin);
}

static bool starts_with_name(const char *text)
{
    size_t length = strspn(text, NAME_LETTERS);
    return length > 0 && text[length] == '=' && (*text < '0' || *text > '9');
}

/* Items end at `;` or a line's end. In a list with neither, they also end at a blank before NAME=.
 */
static char *next_assignment(const char **list, bool blanks_separate)
{
    const char *start = *list + strspn(*list, "; \t\r\n"), *end = start;
    while (*end && !strchr(";\r\n", *end) &&
           !(blanks_separate && strchr(" \t", *end) && starts_with_name(end + 1)))
        end++;
    *list = end;
    while (end > start && strchr(" \t", end[-1]))
        end--;
    return end > start ? must(strndup(start, (size_t)(end - start))) : NULL;
}

static int walk_start_list(const char *list, bool apply)
{
    bool blanks_separate = list && !strpbrk(list, ";\n");
    while (list) {
        char *item OWNED = next_assignment(&list, blanks_separate);
        if (!item)
            break;
        if (!starts_with_name(item))
            return fail(START_LIST " holds '%s', which is not NAME=value (write it as A=1;B=2)",
                        item);
        char *value = strchr(item, '=');
        *value++ = '\0';
        if (apply)
            setenv(item, value, 1);
    }
    return 0;
}

int sides_prepare_host(void)
{
    static const char *const copied[] = {ACCEL_PATH, ACCEL_LIBRARY_PATH, START_LIST};
    /* A run that is started here is its own origin. */
    unsetenv(ORIGIN_ID);
    unsetenv(ORIGIN_PATH);
    put_in_front("PATH", getenv("HOST_APP_PATH"), "HOST_APP_PATH");
    put_in_front("LD_LIBRARY_PATH", getenv("HOST_APP_LD_LIBRARY_PATH"), "HOST_APP_LD_LIBRARY_PATH");
    for (size_t i = 0; i < LENGTH(copied); i++) {
        char *copy OWNED = format(SETTING_PREFIX "%s", copied[i]);
        const char *value = getenv(copied[i]);
        if (value && strlen(value) >= LONGEST_COPY)
            return fail("%s takes under %d bytes (shorten it)", copied[i], LONGEST_COPY);
        if (value && *value)
            setting_change(copy, value, copied[i]);
    }
    setenv(SETTING_PREFIX "TMPDIR", temporary_directory(), 1);
    return walk_start_list(getenv(START_LIST), false);
}

void sides_name_origin(const char *run)
{
    struct control control = {0};
    run_read_control(run, &control);
    char *id OWNED = format("%llu", (unsigned long long)control.created_ns);
    char *path OWNED = absolute_path(run);
    setenv(ORIGIN_ID, id, 0);
    setenv(ORIGIN_PATH, path, 0);
}

void sides_add_settings(struct text *line)
{
    for (char **variable = environ; *variable; variable++)
        if (span_matches_any(span_of(*variable), SETTING_PREFIX "*") &&
            !span_matches_any(span_of(*variable), NOT_FORWARDED))
            line_add(line, *variable);
}

void sides_prepare_accelerator(const char *const *settings, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t length = strcspn(settings[i], "=");
        char *name OWNED = must(strndup(settings[i], length));
        if (settings[i][length])
            setenv(name, settings[i] + length + 1, 1);
    }
    walk_start_list(side_setting(START_LIST), true);
    put_in_front("PATH", side_setting(ACCEL_PATH), ACCEL_PATH);
    put_in_front("LD_LIBRARY_PATH", side_setting(ACCEL_LIBRARY_PATH), ACCEL_LIBRARY_PATH);
    setenv(SETTING_PREFIX "TMPDIR", temporary_directory(), 1);
}

static void add_events(struct arguments *arguments, enum option_id id)
{
    const char **events = &arguments->values[OPTION_EVENT], *more = arguments->values[id];
    if (more)
        *events = *events ? pool_adopt(&arguments->pool, format("%s,%s", *events, more)) : more;
}

void sides_choose_events(struct arguments *arguments)
{
    if (!getenv(ORIGIN_ID)) {
        add_events(arguments, OPTION_HOST_EVENT);
        return;
    }
    add_events(arguments, OPTION_ACCEL_EVENT);
    add_events(arguments, OPTION_CELL_EVENT);
}

void sides_leave_run(void)
{
    struct span list = span_of(getenv("LD_PRELOAD")), item;
    struct text others = {0};
    while (span_next(&list, ": ", &item)) {
        if (!injection_is_ours(item)) {
            text_separate(&others, ":");
            text_add_span(&others, item);
        }
    }
    setenv("LD_PRELOAD", text_string(&others), 1);
    text_free(&others);
    for (char **variable = environ; *variable;) {
        char *name OWNED = must(strndup(*variable, strcspn(*variable, "=")));
        if (strncmp(name, SETTING_PREFIX, strlen(SETTING_PREFIX)) != 0 || !strchr(*variable, '='))
            variable++;
        else
            unsetenv(name);
    }
}
