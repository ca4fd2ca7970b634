/* The reference of commands, options and variables, in Markdown. */
#include "launcher/cli/help.h"
#include "launcher/cli/settings.h"

#define INTRODUCTION \
    "# Commands, options and variables\n\n`calltap info --commands` prints this page. Durations " \
    "and sizes take units, as in `250us`, `1.5s` and `2G`, and a bare duration is seconds. " \
    "Commands that read a run take the newest if none is named. They exit with 0 when done, 1 " \
    "on failure and 2 for wrong usage.\n"

static void add_command(struct text *text, const struct command *command)
{
    struct span summary = help_first_line(command->summary);
    text_printf(text, "\n## %s\n\n`", command->name);
    help_add_usage(command, text);
    text_printf(text, "`\n\n%.*s.\n\n%s", (int)summary.size, summary.data, command->examples);
    text_add_paragraphs(text, help_rest(command->summary));
}

static void add_option(struct text *text, const struct option *option)
{
    char *form OWNED = option_form(option);
    struct span brief = help_first_line(option->help);
    const char *separator = "` | ";
    text_add(text, "| `");
    for (const char *letter = form; *letter; letter++)
        text_printf(text, *letter == '|' ? "\\%c" : "%c", *letter);
    EACH_COMMAND (command)
        if (option->groups & command->groups) {
            text_printf(text, "%s%s", separator, command->name);
            separator = ", ";
        }
    text_printf(text, " | %.*s%s%s |\n", (int)brief.size, brief.data,
                *help_rest(option->help) ? ". " : "", help_rest(option->help));
}

/* Those of the options that are in `group`, and not in `except`. */
static void add_option_variables(struct text *text, unsigned group, unsigned except)
{
    const char *separator = "";
    for (enum option_id id = 0; id < OPTION_HELP; id++)
        if (options[id].groups & group && !(options[id].groups & except)) {
            char *name OWNED = option_variable(id);
            text_printf(text, "%s`%s`", separator, name);
            separator = ", ";
        }
    text_add(text, ".\n");
}

static void add_variables(struct text *text, enum variable_kind kind, const char *introduction)
{
    text_printf(text, "\n%s\n\n", introduction);
    EACH_VARIABLE_OF (variable, kind) {
        if (variable->help)
            text_printf(text, "- `%s`: %s.\n", variable->name, variable->help);
        else
            text_printf(text, "`%s`%s\n", variable->name, variable[1].kind == kind ? "," : ".");
    }
}

void help_reference(struct text *text)
{
    text_add(text, INTRODUCTION);
    EACH_COMMAND (command)
        add_command(text, command);

    text_add(text, "\n## Options\n\n| Option | Of | Meaning |\n|---|---|---|\n");
    for (const struct option *option = options; option < options + OPTION_HELP; option++)
        add_option(text, option);

    text_add(text, "\n## Variables\n\nThese stand for the recording options of the same names, and "
                   "a switch takes `1` or `0`: ");
    add_option_variables(text, RECORD_OPTIONS, 0);
    text_add(text, "\nOnly `profile` and `collect` read these: ");
    add_option_variables(text, LAUNCH_OPTIONS, RECORD_OPTIONS);
    add_variables(text, VARIABLE_SHARED, "These settings have no option of the same name:");
    add_variables(text, VARIABLE_SYSTEM, "calltap also uses these variables of the system:");
    add_variables(text, VARIABLE_JOB,
                  "MPI launchers and batch systems set these. They tell calltap which processes "
                  "are one job, and which is rank 0. For an unknown launcher, it also reads the "
                  "batch system's job id, and a name that ends in `RANK`, `RANKID`, `PROCID` or "
                  "`_PE`, with the size beside it:");
    add_variables(text, VARIABLE_INTERNAL,
                  "calltap passes these to its agents and to other hosts. Do not set them:");
}
