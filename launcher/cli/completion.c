/* Completion, for the scripts in packaging/. */
#include "analysis/records/selection.h"
#include "launcher/cli/help.h"
#include "launcher/record/recording.h"
#include "report/database/tables.h"

struct offer {
    struct text *text;
    struct span before; /* of the word: `--table=calls,` */
    const char *typed;  /* the rest of it */
};

static void offer(const struct offer *to, const char *prefix, struct span name)
{
    char *candidate OWNED = format("%s%.*s", prefix, (int)name.size, name.data);
    if (strncmp(candidate, to->typed, strlen(to->typed)) == 0)
        text_printf(to->text, "%.*s%s\n", (int)to->before.size, to->before.data, candidate);
}

static void offer_values(const struct option *option, const char *word, const char *value,
                         struct text *text)
{
    const char *comma = option->is_list ? strrchr(value, ',') : NULL;
    const char *typed = comma ? comma + 1 : value;
    struct offer to = {text, {word, (size_t)(typed - word)}, typed};
    struct span keywords = span_of(option->argument), keyword;
    if (span_matches_any(keywords, "FILE,PATH,DIR"))
        text_add(text, span_is(keywords, "DIR") ? ":directories\n" : ":files\n");
    while (strchr(option->argument, '|') && span_next(&keywords, "|", &keyword))
        offer(&to, "", keyword);
    if (strcmp(option->name, "table") == 0)
        EACH_TABLE (table)
            offer(&to, "", span_of(table->name));
    for (size_t i = 0; option == &options[OPTION_CATEGORY] && category_names[i].name; i++)
        offer(&to, "", span_of(category_names[i].name));
    for (size_t i = 0; option == &options[OPTION_TRACE] && trace_names[i]; i++)
        offer(&to, "", span_of(trace_names[i]));
}

/* The option that `word` is, if that takes a value. */
static const struct option *option_with_value(const struct command *command, struct span word)
{
    EACH_OPTION_OF (option, command) {
        char *name OWNED = format("--%s", option->name), letter[] = {'-', option->letter, '\0'};
        if (option->argument && (span_is(word, name) || (option->letter && span_is(word, letter))))
            return option;
    }
    return NULL;
}

static void complete_command(const struct command *command, char *const *words, struct text *text)
{
    const struct option *option = NULL;
    bool takes_program = strstr(command->operands, "PROGRAM"), only_operands = false;
    size_t index = 1;
    for (; words[index + 1]; index++) {
        if (takes_program && !option && (only_operands || words[index][0] != '-'))
            break;
        only_operands |= !option && strcmp(words[index], "--") == 0;
        option = option ? NULL : option_with_value(command, span_of(words[index]));
    }
    const char *word = words[index], *equals = strchr(word, '=');
    if (option) {
        offer_values(option, word, word, text);
    } else if (word[0] != '-' || only_operands) {
        if (takes_program)
            text_printf(text, ":program %zu\n", index + 1);
        else if (*command->operands)
            text_add(text, ":directories\n");
    } else if (!equals) {
        EACH_OPTION_OF (each, command)
            offer(&(struct offer){text, {"", 0}, word}, "--", span_of(each->name));
    } else if ((option =
                    option_with_value(command, (struct span){word, (size_t)(equals - word)}))) {
        offer_values(option, word, equals + 1, text);
    }
}

void completion_list(char *const *words, struct text *text)
{
    EACH_COMMAND (command) {
        if (!words[0] || !words[1])
            offer(&(struct offer){text, {"", 0}, words[0] ? words[0] : ""}, "",
                  span_of(command->name));
        else if (span_is_keyword(span_of(words[0]), command->name))
            complete_command(command, words, text);
    }
}
