/* The registry of commands, in the order of the help. */
#include "launcher/cli/options.h"

#define COMMANDS(COMMAND) \
    COMMAND(profile) \
    COMMAND(collect) \
    COMMAND(translate) \
    COMMAND(report) \
    COMMAND(predict) \
    COMMAND(scaling) \
    COMMAND(view) \
    COMMAND(export) \
    COMMAND(codexl) \
    COMMAND(annotate) \
    COMMAND(diff) \
    COMMAND(pause) \
    COMMAND(resume) \
    COMMAND(optimize) \
    COMMAND(timechart) \
    COMMAND(fetch) \
    COMMAND(remote) \
    COMMAND(info) \
    COMMAND(env)

#define DECLARE(name) extern const struct command name##_command;
#define ADDRESS(name) &name##_command,

COMMANDS(DECLARE)
const struct command *const commands[] = {COMMANDS(ADDRESS) NULL};

const struct command *command_named(const char *name)
{
    const char *names[LENGTH(commands)] = {0};
    for (size_t i = 0; commands[i]; i++)
        names[i] = commands[i]->name;
    int index = keyword_index("command", span_of(name), names);
    return index < 0 ? NULL : commands[index];
}
