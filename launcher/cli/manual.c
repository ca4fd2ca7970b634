/* Manual pages. */
#include "launcher/cli/help.h"

#include <ctype.h>

/* What stands in backquotes is bold. */
static void add_escaped(struct text *text, struct span words)
{
    bool bold = false;
    for (const char *letter = words.data; letter < words.data + words.size; letter++) {
        if (text->data[text->size - 1] == '\n')
            text_add(text, "\\&");
        if (*letter == '`')
            text_add(text, (bold = !bold) ? "\\fB" : "\\fR");
        else if (*letter == '\\' || *letter == '-' || *letter == '\'')
            text_add(text, *letter == '\\' ? "\\e" : *letter == '-' ? "\\-" : "\\(aq");
        else
            text_add_char(text, *letter);
    }
}

static void add_line(struct text *text, const char *request, char *owned)
{
    text_add(text, request);
    add_escaped(text, span_of(owned));
    text_add(text, text->data[text->size - 1] == '\n' ? "" : "\n");
    free(owned);
}

static void add_head(struct text *text, const char *name, struct span brief)
{
    text_add(text, ".TH ");
    for (const char *letter = name; *letter; letter++)
        text_add_char(text, (char)toupper(*letter));
    text_printf(text, " 1 \"\" \"calltap %s\"\n.ad l\n.nh\n", calltap_launcher);
    add_line(
        text, ".SH NAME\n",
        format("%s - %c%.*s", name, tolower(*brief.data), (int)brief.size - 1, brief.data + 1));
}

static void add_sentence(struct text *text, const char *request, struct span sentence)
{
    add_line(text, request, format("%.*s.", (int)sentence.size, sentence.data));
}

static void add_paragraphs(struct text *text, struct span rest)
{
    for (struct span line; span_next(&rest, "\n", &line);) {
        size_t marker = strncmp(line.data, "- ", 2) == 0 ? 2 : 0;
        add_line(text, marker ? ".IP \\(bu 2\n" : ".PP\n",
                 format("%.*s", (int)(line.size - marker), line.data + marker));
    }
}

static void add_command_page(struct text *text, const struct command *command)
{
    char *name OWNED = format("calltap-%s", command->name);
    add_head(text, name, command_brief(command));
    add_line(text, ".SH SYNOPSIS\n",
             format("`calltap %s` [OPTIONS] %s", command->name, command->operands));
    add_sentence(text, ".SH DESCRIPTION\n", help_first_line(command->summary));
    add_paragraphs(text, span_of(help_rest(command->summary)));
    text_add(text, ".SH OPTIONS\n");
    EACH_OPTION_OF (option, command) {
        char *form OWNED = option_form(option);
        char *variable OWNED = option_variable((enum option_id)(option - options));
        add_line(text, ".TP\n", format("`%s`", form));
        add_sentence(text, "", help_first_line(option->help));
        if (*help_rest(option->help))
            add_sentence(text, "", span_of(help_rest(option->help)));
        if (option->groups & command->groups & (RECORD_OPTIONS | LAUNCH_OPTIONS))
            add_line(text, "", format("Its variable is `%s`.", variable));
    }
    add_line(text, ".SH EXAMPLES\n.nf\n", format("%s", command->examples));
    add_line(text, ".fi\n.SH SEE ALSO\n", format("`calltap`(1)"));
}

static void add_overview_page(struct text *text)
{
    add_head(text, "calltap", span_of(ABOUT));
    add_line(text, ".SH SYNOPSIS\n", format("`calltap` COMMAND [OPTIONS]"));
    add_line(text, ".SH DESCRIPTION\n",
             format("`calltap profile PROGRAM` records a program and all its children into a "
                    "directory, the run, and says why it was slow. The other commands record "
                    "without reporting, or read a run."));
    text_add(text, ".SH COMMANDS\n");
    EACH_COMMAND (command) {
        add_line(text, ".TP\n", format("`calltap-%s`(1)", command->name));
        add_sentence(text, "", help_first_line(command->summary));
    }
    add_line(text, ".SH EXIT STATUS\n",
             format("`profile` and `collect` end as the program did; their own failures are 125, "
                    "126 (not executable) and 127 (not found). Other commands give 0 when done, 1 "
                    "on failure and 2 for wrong usage, and `diff` gives 3 for a regression."));
    add_line(text, ".SH SEE ALSO\n",
             format("`calltap info --tables` describes every table. The whole manual is in "
                    "share/doc/calltap, beside calltap's bin directory."));
}

int manual_page(const char *name, struct text *text)
{
    if (span_is_keyword(span_of(name), "calltap")) {
        add_overview_page(text);
        return 0;
    }
    const struct command *command = command_named(name);
    if (command)
        add_command_page(text, command);
    return command ? 0 : -1;
}
