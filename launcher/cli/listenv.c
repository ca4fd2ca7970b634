/* --listenv */
#include "common/events.h"
#include "common/units.h"
#include "launcher/cli/settings.h"
#include "launcher/record/recording.h"
#include "launcher/runs/runs.h"

#define WIDEST_VALUE 40

static const char *const shared_names[] = {SETTINGS_FILE,
                                           "PERF_DATA_ROOT",
                                           "PDT_TRACE_OUTPUT",
                                           "PDT_CONFIG_FILE",
                                           "HOST_APP_PATH",
                                           "HOST_APP_LD_LIBRARY_PATH",
                                           "ACCEL_APP_PATH",
                                           "ACCEL_APP_LD_LIBRARY_PATH",
                                           "DACS_START_ENV_LIST",
                                           "CALLTAP_CLOCK",
                                           "CALLTAP_LOGDIR",
                                           "AMDUPROF_LOGDIR",
                                           "TMPDIR"};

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
    return id == OPTION_TRACE      ? "opencl,mpi,pthread,user"
           : id == OPTION_COUNT    ? DEFAULT_EVENTS
           : id == OPTION_MAX_SIZE ? "4G"
                                   : NULL;
}

/* What names the place of a run that no option or variable of calltap's own does. */
static const char *place_origin(void)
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
        add_row(listing, name, run_name(arguments), place_origin());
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
        add_row(&listing, "runs", runs_root(arguments), place_origin());
    else if (add_options(&listing, command, arguments))
        status = command->groups & LAUNCH_OPTIONS ? EXIT_OWN_FAILURE : EXIT_USAGE;
    for (size_t i = 0; i < LENGTH(shared_names); i++)
        add_variable(&listing, shared_names[i]);
    if (setting_origin("PATH"))
        add_variable(&listing, "PATH");
    if (setting_origin("LD_LIBRARY_PATH"))
        add_variable(&listing, "LD_LIBRARY_PATH");
    status = status ? status : print_rows(&listing);
    free(listing.rows.items);
    return status;
}
