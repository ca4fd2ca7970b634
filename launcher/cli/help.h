/* What follows from the declarations of commands and options: help, manual pages and completion. */
#ifndef CALLTAP_LAUNCHER_CLI_HELP_H
#define CALLTAP_LAUNCHER_CLI_HELP_H

#include "launcher/cli/options.h"

#define ABOUT "a profiler for OpenCL, MPI and threaded programs that needs no rebuild"

extern const char calltap_launcher[]; /* the version */

/* ---- help.c ---- */

void help_overview(struct text *text);
void help_command(const struct command *command, struct text *text);
void help_add_usage(const struct command *command, struct text *text);

/*
 * Of a command's summary or an option's help, --help shows the first line. Manual pages and the
 * reference add the rest, which may be empty.
 */
struct span help_first_line(const char *help);
const char *help_rest(const char *help);

/* The first sentence of its summary. */
struct span command_brief(const struct command *command);

/* Such as `-o, --output DIR`. The caller frees it. */
char *option_form(const struct option *option);

/* ---- reference.c ---- */

void help_reference(struct text *text);

/* ---- manual.c ---- */

/* In roff: the page of a command, or for `calltap` the overview. 0, or -1 after a message. */
int manual_page(const char *name, struct text *text);

/* ---- completion.c ---- */

/*
 * What the last of a command line's words may become, one to a line. Or else the shell is asked for
 * `:files`, `:directories`, or `:program N`, where word N from 1 starts a command line of its own.
 */
void completion_list(char *const *words, struct text *text);

#endif
