#include "launcher/cli/options.h"

#include "common/settings.h"
#include "common/units.h"
#include "formats/output/stream.h"

#include <ctype.h>
#include <errno.h>
#include <unistd.h>

const struct option options[OPTION_TOTAL] = {
#define OPTION(id, ...) [OPTION_##id] = {__VA_ARGS__},
#include "launcher/cli/options.def"
#undef OPTION
};

struct parser {
    struct arguments *arguments;
    const struct command *command;
    char **next;
};

/* `value` is what was joined to the option, or NULL. */
static int take(struct parser *parser, const struct option *option, const char *value)
{
    struct arguments *arguments = parser->arguments;
    const char **stored = &arguments->values[option - options];
    if (!option->argument && value)
        return fail("--%s takes no value (leave out '=%s')", option->name, value);
    if (option->argument && !value && *parser->next)
        value = *parser->next++;
    if (option->argument && (!value || !*value))
        return fail("--%s needs a value (write --%s %s)", option->name, option->name,
                    option->argument);
    if (!*stored)
        arguments->operands_before[option - options] = arguments->operand_count;
    /* Prototypes have commas of their own. */
    char separator = option == &options[OPTION_CALL] ? '\n' : ',';
    if (option->is_list && *stored)
        value = pool_adopt(&arguments->pool, format("%s%c%s", *stored, separator, value));
    *stored = option->argument ? value : "1";
    return 0;
}

static int parse_long(struct parser *parser, const char *word)
{
    struct span name = {word, strcspn(word, "=")};
    struct suggestion suggestion = {.typed = name};
    for (const struct option *option = options; option < options + OPTION_TOTAL; option++) {
        if (!(option->groups & parser->command->groups))
            continue;
        if (span_is_keyword(name, option->name))
            return take(parser, option, word[name.size] ? word + name.size + 1 : NULL);
        suggestion_consider(&suggestion, option->name);
    }
    char *otherwise OWNED = format("see `calltap %s --help`", parser->command->name);
    return fail("%s has no option --%.*s (%s)", parser->command->name, (int)name.size, name.data,
                suggestion_text(&suggestion, "--", otherwise));
}

static int parse_letters(struct parser *parser, const char *letters)
{
    for (; *letters; letters++) {
        const struct option *option = options;
        while (option < options + OPTION_TOTAL &&
               !(option->letter == *letters && option->groups & parser->command->groups))
            option++;
        if (option == options + OPTION_TOTAL)
            return fail("%s has no option -%c (see `calltap %s --help`)", parser->command->name,
                        *letters, parser->command->name);
        if (option->argument)
            return take(parser, option, letters[1] ? letters + 1 + (letters[1] == '=') : NULL);
        take(parser, option, NULL);
    }
    return 0;
}

int arguments_parse(struct arguments *arguments, const struct command *command, char **words)
{
    struct parser parser = {arguments, command, words};
    bool only_operands = false;
    /* The operands move up over the options, in the caller's own list. */
    *arguments = (struct arguments){.operands = words};
    while (*parser.next) {
        char *word = *parser.next++;
        if (only_operands || word[0] != '-' || !word[1]) {
            words[arguments->operand_count++] = word;
            only_operands |= (command->groups & (LAUNCH_OPTIONS | OPTIMIZE_OPTIONS)) != 0;
        } else if (strcmp(word, "--") == 0) {
            only_operands = true;
        } else if (word[1] == '-' ? parse_long(&parser, word + 2)
                                  : parse_letters(&parser, word + 1)) {
            return -1;
        }
    }
    words[arguments->operand_count] = NULL;
    if (arguments->operand_count > 0 && !*command->operands)
        return fail("%s takes only options, and not '%s' (see `calltap %s --help`)", command->name,
                    words[0], command->name);
    return 0;
}

char *option_variable(enum option_id id)
{
    char *name = format(SETTING_PREFIX "%s", options[id].name);
    for (char *letter = name; *letter; letter++)
        *letter = (char)(*letter == '-' ? '_' : toupper(*letter));
    return name;
}

int option_take_variable(struct arguments *arguments, enum option_id id)
{
    char *name OWNED = option_variable(id);
    const char *value = getenv(name);
    bool on = true;
    if (!value || !*value || arguments->values[id])
        return 0;
    if (!options[id].argument && !parse_switch(value, &on))
        return fail("%s takes 1 or 0, and not '%s'", name, value);
    arguments->values[id] = on ? value : NULL;
    return 0;
}

int option_duration(const struct arguments *arguments, enum option_id id, uint64_t *nanoseconds)
{
    const char *value = arguments->values[id];
    if (value && !parse_duration(value, nanoseconds))
        return fail("--%s takes a duration, and not '%s' (write it as 250us, 1.5s or 2m)",
                    options[id].name, value);
    return 0;
}

int option_number(const struct arguments *arguments, enum option_id id, int64_t lowest,
                  int64_t *number)
{
    const char *value = arguments->values[id];
    char *end;
    if (!value)
        return 0;
    errno = 0;
    *number = strtoll(value, &end, 10);
    if (errno || end == value || *end || *number < lowest)
        return fail("--%s takes a whole number from %lld up, and not '%s'", options[id].name,
                    (long long)lowest, value);
    return 0;
}

int keyword_index(const char *what, struct span word, const char *const *keywords)
{
    struct suggestion suggestion = {.typed = word};
    struct text all = {0};
    for (int index = 0; keywords[index]; index++)
        if (span_is_keyword(word, keywords[index]))
            return index;
    for (; *keywords; keywords++) {
        suggestion_consider(&suggestion, *keywords);
        text_printf(&all, "%s%s", all.size ? ", " : "choose from ", *keywords);
    }
    fail("unknown %s '%.*s' (%s)", what, (int)word.size, word.data,
         suggestion_text(&suggestion, "", text_string(&all)));
    text_free(&all);
    return -1;
}

int print_text(struct text *text)
{
    int error = write_all(STDOUT_FILENO, (struct span){text->data, text->size});
    text_free(text);
    if (error && error != -EPIPE)
        fail("cannot write to stdout: %s", strerror(-error));
    return error && error != -EPIPE ? EXIT_FAILURE : EXIT_SUCCESS;
}
