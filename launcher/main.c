/* The calltap command. */
#include "launcher/options.h"

#include <fcntl.h>
#include <locale.h>
#include <stdio.h>
#include <unistd.h>

#define VERSION "0.1.0"

/* The runtime looks for this, and stays out of calltap itself in a shell that injects it. */
__attribute__((visibility("default"))) const char calltap_launcher[] = VERSION;

#define COMMANDS(COMMAND) \
    COMMAND(profile) \
    COMMAND(collect) \
    COMMAND(translate) \
    COMMAND(report) \
    COMMAND(view) \
    COMMAND(pause) \
    COMMAND(resume) \
    COMMAND(info) \
    COMMAND(env)

#define DECLARE(name) extern const struct command name##_command;
#define ADDRESS(name) &name##_command,

COMMANDS(DECLARE)
const struct command *const commands[] = {COMMANDS(ADDRESS) NULL};

static struct text overview(void)
{
    struct text text = {0};
    text_add(&text,
             "Usage: calltap COMMAND [OPTIONS]\n\n"
             "Profiles the OpenCL, MPI and pthread calls of unmodified programs.\n\nCommands:\n");
    EACH_COMMAND (command)
        text_printf(&text, "  %-10s %.*s\n", command->name,
                    (int)(strstr(command->summary, ". ")
                              ? strstr(command->summary, ". ") - command->summary
                              : (long)strlen(command->summary)),
                    command->summary);
    text_add(&text, "\nExamples:\n    calltap profile ./run.sh\n    calltap report -t kernels\n"
                    "    calltap profile --help\n");
    return text;
}

static int dispatch(const struct command *command, char **words)
{
    struct arguments arguments;
    struct text text = {0};
    int status;
    if (arguments_parse(&arguments, command, words)) {
        status = command->groups & LAUNCHING ? EXIT_OWN_FAILURE : EXIT_USAGE;
    } else if (arguments.values[OPTION_HELP]) {
        command_help(command, &text);
        status = print_text(&text);
    } else {
        status = command->run(&arguments);
    }
    pool_free(&arguments.pool);
    return status;
}

/* A file of ours must not take the number of a closed stream. The program still finds it closed. */
static void fill_closed_streams(void)
{
    int fd;
    while ((fd = open("/dev/null", O_RDWR | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
        continue;
    close(fd);
}

int main(int count, char **words)
{
    fill_closed_streams();
    /* All text is UTF-8, and no number depends on the user's locale. */
    setlocale(LC_CTYPE, "C.UTF-8");
    struct span word = span_of(count > 1 ? words[1] : NULL);
    if (span_is(word, "--version"))
        return printf("calltap %s\n", calltap_launcher) < 0;
    if (count < 2 || span_matches_any(word, "-h,--help,help")) {
        struct text text = overview();
        if (count >= 2)
            return print_text(&text);
        fputs(text_string(&text), stderr);
        text_free(&text);
        return EXIT_USAGE;
    }
    const char *names[LENGTH(commands)] = {0};
    for (size_t i = 0; commands[i]; i++)
        names[i] = commands[i]->name;
    int place = keyword_place("command", word, names);
    return place < 0 ? EXIT_USAGE : dispatch(commands[place], words + 2);
}
