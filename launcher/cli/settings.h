/* The variables that calltap shares with IBM's hybrid tools, and where each setting came from. */
#ifndef CALLTAP_LAUNCHER_CLI_SETTINGS_H
#define CALLTAP_LAUNCHER_CLI_SETTINGS_H

#include "launcher/cli/options.h"

#define SETTINGS_FILE "PERF_TOOLS_USR_ENV"
#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789"

enum variable_kind { VARIABLE_SHARED, VARIABLE_SYSTEM, VARIABLE_JOB, VARIABLE_INTERNAL };

struct variable {
    enum variable_kind kind;
    const char *name, *help;
};

/* Those of variables.def, until one with no name. */
extern const struct variable known_variables[];

#define EACH_VARIABLE_OF(item, wanted) \
    for (const struct variable *item = known_variables; item->name; item++) \
        if (item->kind == (wanted))

/* ---- settings.c ---- */

/* Sources the user's file, and prepares the environment for the command. 0, or -1 after a message.
 */
int settings_load(const struct command *command);

/* setenv, which remembers what asked for it. */
void setting_change(const char *name, const char *value, const char *origin);

/* What changed the variable, which may be given as NAME=value, or NULL where it is as inherited. */
const char *setting_origin(const char *variable);

/* ---- listenv.c ---- */

bool settings_are_asked_for(const struct command *command, const struct arguments *arguments);

/* Returns an exit status. */
int settings_list(const struct command *command, struct arguments *arguments);

/* Warns of a name in the file at `path` that looks like one of calltap's settings, but is none. */
void setting_check_name(const char *name, const char *path);

#endif
