#include "launcher/cli/help.h"

#define FORM_WIDTH 24

struct span command_brief(const struct command *command)
{
    const char *end = strstr(command->summary, ". ");
    return end ? (struct span){command->summary, (size_t)(end - command->summary)}
               : span_of(command->summary);
}

void help_overview(struct text *text)
{
    text_add(text, "Usage: calltap COMMAND [OPTIONS]\n\ncalltap is " ABOUT ".\n\nCommands:\n");
    EACH_COMMAND (command) {
        struct span brief = command_brief(command);
        text_printf(text, "  %-10s %.*s\n", command->name, (int)brief.size, brief.data);
    }
    text_add(text, "\nExamples:\n    calltap profile ./run.sh\n    calltap report -t kernels\n"
                   "    calltap profile --help\n");
}

static void add_usage(const struct command *command, struct text *text)
{
    text_printf(text, "calltap %s [OPTIONS]%s%s", command->name, *command->operands ? " " : "",
                command->operands);
}

char *option_form(const struct option *option)
{
    char letter[] = {'-', option->letter, ',', ' ', '\0'};
    return format("%s--%s%s%s", option->letter ? letter : "", option->name,
                  option->argument ? " " : "", option->argument ? option->argument : "");
}

void help_command(const struct command *command, struct text *text)
{
    text_add(text, "Usage: ");
    add_usage(command, text);
    text_printf(text, "\n\n%s.\n\nOptions:\n", command->summary);
    EACH_OPTION_OF (option, command) {
        char *form OWNED = option_form(option);
        if (strlen(form) > FORM_WIDTH)
            text_printf(text, "  %s\n", form);
        text_printf(text, "  %-*s %s\n", FORM_WIDTH, strlen(form) > FORM_WIDTH ? "" : form,
                    option->help);
    }
    text_printf(text, "\nExamples:\n%s", command->examples);
}

void help_reference(struct text *text)
{
    text_add(text, "# Commands and options\n\n`calltap info --commands` prints this page.\n");
    EACH_COMMAND (command) {
        text_printf(text, "\n## %s\n\n`", command->name);
        add_usage(command, text);
        text_printf(text, "`\n\n%s.\n\n%s", command->summary, command->examples);
    }
    text_add(text, "\n## Options\n\n| Option | Of | Meaning |\n|---|---|---|\n");
    for (const struct option *option = options; option < options + OPTION_HELP; option++) {
        char *form OWNED = option_form(option);
        struct text users = {0};
        EACH_COMMAND (command)
            if (option->groups & command->groups)
                text_printf(&users, "%s%s", users.size ? ", " : "", command->name);
        text_add(text, "| `");
        for (const char *letter = form; *letter; letter++)
            text_printf(text, *letter == '|' ? "\\%c" : "%c", *letter);
        text_printf(text, "` | %s | %s |\n", text_string(&users), option->help);
        text_free(&users);
    }
}
