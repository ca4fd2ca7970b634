/* The names of the settings: listing them for --listenv, and noticing a misspelt one. */
#include "common/events.h"
#include "common/units.h"
#include "launcher/cli/settings.h"
#include "launcher/record/recording.h"
#include "launcher/runs/runs.h"

#define WIDEST_VALUE 40

const struct variable known_variables[] = {
#define VARIABLE(kind, name, help) {VARIABLE_##kind, name, help},
#include "launcher/cli/variables.def"
#undef VARIABLE
    {0},
};

static bool is_internal(const char *name)
{
    EACH_VARIABLE_OF (variable, VARIABLE_INTERNAL)
        if (strcmp(variable->name, name) == 0)
            return true;
    return false;
}

static void consider_name(struct suggestion *suggestion, const char *known)
{
    if (strncmp(known, SETTING_PREFIX, strlen(SETTING_PREFIX)) == 0)
        suggestion_consider(suggestion, known + strlen(SETTING_PREFIX));
}

void setting_check_name(const char *name, const char *path)
{
    const char *rest = strchr(name, '_');
    if (!rest || is_internal(name))
        return;
    struct suggestion prefix = {.typed = {name, (size_t)(rest + 1 - name)}};
    struct suggestion suggestion = {.typed = span_of(rest + 1)};
    suggestion_consider(&prefix, SETTING_PREFIX);
    for (enum option_id id = 0; id < OPTION_TOTAL; id++) {
        char *known OWNED = option_variable(id);
        if (options[id].groups & (RECORD_OPTIONS | LAUNCH_OPTIONS))
            consider_name(&suggestion, known);
    }
    EACH_VARIABLE_OF (variable, VARIABLE_SHARED)
        consider_name(&suggestion, variable->name);
    /* With another prefix, it is taken for a slip only when all else is right. */
    bool is_known = strcmp(suggestion.best, rest + 1) == 0;
    bool has_prefix = span_is(prefix.typed, SETTING_PREFIX);
    if (has_prefix
            ? !is_known
            : *prefix.best && prefix.distance <= 1 && *suggestion.best && !suggestion.distance)
        say("warning: %s sets %s, which is no setting of calltap's (%s)", path, name,
            suggestion_text(&suggestion, SETTING_PREFIX, "`calltap profile --listenv` lists them"));
}

struct row {
    const char *name, *value, *origin;
};

struct listing {
    VECTOR(struct row) rows;
    struct pool *pool;
};

static void add_row(struct listing *listing, const char *name, const char *value,
                    const char *origin)
{
    struct text word = {0}, shown = {0};
    if (value && *value)
        text_add_shell_word(&word, span_of(value));
    text_add_printable(&shown, span_of(text_string(&word)));
    text_free(&word);
    *PUSH(listing->rows) = (struct row){name, pool_adopt(listing->pool, text_take(&shown)),
                                        value && *value ? origin : "not set"};
}

static const char *origin_of(const char *name)
{
    return setting_origin(name) ? setting_origin(name) : "environment";
}

static void add_variable(struct listing *listing, const char *name)
{
    add_row(listing, name, getenv(name), origin_of(name));
}

static const char *default_of(enum option_id id)
{
    return id == OPTION_TRACE      ? "opencl,mpi,openmp,pthread,user,wait"
           : id == OPTION_COUNT    ? DEFAULT_EVENTS
           : id == OPTION_MAX_SIZE ? "4G"
                                   : NULL;
}

/* What chose the directory of runs. */
static const char *runs_origin(void)
{
    return runs_root_variable() ? runs_root_variable() : "default";
}

/* `typed` is the options as they were before their variables were read. */
static void add_option(struct listing *listing, struct arguments *arguments, enum option_id id,
                       const char *const *typed)
{
    const char *name = pool_adopt(listing->pool, option_variable(id));
    const char *value = arguments->values[id], *variable = getenv(name);
    if (typed[id])
        add_row(listing, name, value, pool_adopt(listing->pool, format("--%s", options[id].name)));
    else if (variable && *variable)
        add_row(listing, name, value ? value : variable, origin_of(name));
    else if (value)
        add_row(listing, name, value, "other settings");
    else if (id == OPTION_RUN_OUTPUT)
        add_row(listing, name, run_name(arguments), runs_origin());
    else
        add_row(listing, name, default_of(id), "default");
}

static int add_options(struct listing *listing, const struct command *command,
                       struct arguments *arguments)
{
    struct arguments typed = *arguments;
    struct recording recording;
    if (recording_prepare(&recording, arguments) || !run_name(arguments))
        return -1;
    for (enum option_id id = 0; id < OPTION_TOTAL; id++)
        if (options[id].groups & command->groups & (RECORD_OPTIONS | LAUNCH_OPTIONS) &&
            id != OPTION_HELP && id != OPTION_LISTENV)
            add_option(listing, arguments, id, typed.values);
    return 0;
}

static int print_rows(const struct listing *listing)
{
    struct text text = {0};
    size_t name_width = 0, value_width = 0;
    EACH (row, listing->rows) {
        size_t width = text_width(span_of(row->value));
        name_width = strlen(row->name) > name_width ? strlen(row->name) : name_width;
        value_width = width > value_width && width <= WIDEST_VALUE ? width : value_width;
    }
    EACH (row, listing->rows) {
        size_t width = text_width(span_of(row->value));
        text_printf(&text, "%-*s  %s%*s  ", (int)name_width, row->name, row->value,
                    (int)(width < value_width ? value_width - width : 0), "");
        text_add_printable(&text, span_of(row->origin));
        text_add(&text, "\n");
    }
    return print_text(&text);
}

bool settings_are_asked_for(const struct command *command, const struct arguments *arguments)
{
    const char *variable = getenv("CALLTAP_LISTENV");
    bool on = false;
    return arguments->values[OPTION_LISTENV] ||
           (command->groups & RECORD_OPTIONS && variable && parse_switch(variable, &on) && on);
}

int settings_list(const struct command *command, struct arguments *arguments)
{
    struct listing listing = {.pool = &arguments->pool};
    int status = EXIT_SUCCESS;
    *PUSH(listing.rows) = (struct row){"SETTING", "VALUE", "FROM"};
    if (!(command->groups & RECORD_OPTIONS))
        add_row(&listing, "runs", runs_root(arguments), runs_origin());
    else if (add_options(&listing, command, arguments))
        status = command->groups & LAUNCH_OPTIONS ? EXIT_OWN_FAILURE : EXIT_USAGE;
    EACH_VARIABLE_OF (variable, VARIABLE_SHARED)
        add_variable(&listing, variable->name);
    if (setting_origin("PATH"))
        add_variable(&listing, "PATH");
    if (setting_origin("LD_LIBRARY_PATH"))
        add_variable(&listing, "LD_LIBRARY_PATH");
    status = status ? status : print_rows(&listing);
    free(listing.rows.items);
    return status;
}
