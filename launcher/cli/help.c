#include "launcher/cli/help.h"

#define FORM_WIDTH 24

struct span help_first_line(const char *help)
{
    return (struct span){help, strcspn(help, "\n")};
}

const char *help_rest(const char *help)
{
    const char *end = strchr(help, '\n');
    return end ? end + 1 : "";
}

struct span command_brief(const struct command *command)
{
    struct span line = help_first_line(command->summary);
    const char *end = memmem(line.data, line.size, ". ", 2);
    return end ? (struct span){line.data, (size_t)(end - line.data)} : line;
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

void help_add_usage(const struct command *command, struct text *text)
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
    struct span summary = help_first_line(command->summary);
    text_add(text, "Usage: ");
    help_add_usage(command, text);
    text_printf(text, "\n\n%.*s.\n\nOptions:\n", (int)summary.size, summary.data);
    EACH_OPTION_OF (option, command) {
        struct span brief = help_first_line(option->help);
        char *form OWNED = option_form(option);
        if (strlen(form) > FORM_WIDTH)
            text_printf(text, "  %s\n", form);
        text_printf(text, "  %-*s %.*s\n", FORM_WIDTH, strlen(form) > FORM_WIDTH ? "" : form,
                    (int)brief.size, brief.data);
    }
    text_printf(text,
                "\nExamples:\n%s\nFor more, see `man calltap-%s` or `calltap info --commands`.\n",
                command->examples, command->name);
}
