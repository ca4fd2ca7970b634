/* Commands and their options. Parsing and help both follow from the declarations. */
#ifndef CALLTAP_LAUNCHER_CLI_OPTIONS_H
#define CALLTAP_LAUNCHER_CLI_OPTIONS_H

#include "support/messages.h"

enum exit_status {
    EXIT_USAGE = 2,
    EXIT_OWN_FAILURE = 125, /* of the commands that end as their program did */
    EXIT_NOT_EXECUTABLE = 126,
    EXIT_NOT_FOUND = 127,
};

enum option_group {
    RECORD_OPTIONS = 1 << 0, /* each of these has a CALLTAP_ variable, */
    LAUNCH_OPTIONS = 1 << 1, /* and so has each of these */
    ENV_OPTIONS = 1 << 2,
    RUN_OPTIONS = 1 << 3,
    RESUME_OPTIONS = 1 << 4,
    SELECTION_OPTIONS = 1 << 5,
    DATABASE_OPTIONS = 1 << 6,
    TRANSLATE_OPTIONS = 1 << 7,
    REPORT_OPTIONS = 1 << 8,
    CSV_OPTIONS = 1 << 9,
    INFO_OPTIONS = 1 << 10,
    VIEW_OPTIONS = 1 << 11,
    EXPORT_OPTIONS = 1 << 12,
    DIFF_OPTIONS = 1 << 13,
    ANNOTATE_OPTIONS = 1 << 14,
    TIMECHART_OPTIONS = 1 << 15,
    OPTIMIZE_OPTIONS = 1 << 16,
    CODEXL_OPTIONS = 1 << 17,
    FETCH_OPTIONS = 1 << 18,
    REMOTE_OPTIONS = 1 << 19,
    PREDICT_OPTIONS = 1 << 20,
    SCALING_OPTIONS = 1 << 21,
    ANY_COMMAND = (1 << 22) - 1,
    READ_OPTIONS = RUN_OPTIONS | SELECTION_OPTIONS | DATABASE_OPTIONS,
};

enum option_id {
#define OPTION(id, ...) OPTION_##id,
#include "launcher/cli/options.def"
#undef OPTION
    OPTION_TOTAL
};

struct option {
    unsigned groups;
    const char *name;
    char letter;
    const char *argument; /* FILE, DIR and a|b|c tell completion what to offer */
    bool is_list;
    const char *help;
};

extern const struct option options[OPTION_TOTAL];

struct arguments {
    /* NULL when not given. A switch is "1", and the repeats of a list are joined by commas. */
    const char *values[OPTION_TOTAL];
    char **operands; /* NULL-terminated */
    size_t operand_count;
    size_t
        operands_before[OPTION_TOTAL]; /* how many operands came before an option was first given */
    struct pool pool;
};

struct command {
    const char *name, *operands, *summary, *examples;
    unsigned groups;
    int (*run)(struct arguments *arguments);
};

/* Then NULL. Each is declared in its own file, and listed in commands.c. */
extern const struct command *const commands[];

#define EACH_COMMAND(item) \
    for (const struct command *const *item##_at = commands, *item; (item = *item##_at); item##_at++)

#define EACH_OPTION_OF(item, command) \
    for (const struct option *item = options; item < options + OPTION_TOTAL; item++) \
        if (item->groups & (command)->groups)

/* NULL after a message. */
const struct command *command_named(const char *name);

/* Where the first operand is a program, options come only before it. 0, or -1 after a message. */
int arguments_parse(struct arguments *arguments, const struct command *command, char **words);

/* The option's variable, such as CALLTAP_MAX_SIZE. The caller frees it. */
char *option_variable(enum option_id id);

/* Fills in an option that is not given from that variable. 0, or -1 after a message. */
int option_take_variable(struct arguments *arguments, enum option_id id);

/* These leave the result alone when the option is not given. 0, or -1 after a message. */
int option_duration(const struct arguments *arguments, enum option_id id, uint64_t *nanoseconds);
int option_number(const struct arguments *arguments, enum option_id id, int64_t lowest,
                  int64_t *number);

/* The index of `word` among the NULL-terminated keywords, or -1 after a message. */
int keyword_index(const char *what, struct span word, const char *const *keywords);

/* Writes the text to stdout and frees it. Returns an exit status. */
int print_text(struct text *text);

#endif
