/* The calltap command. */
#include "launcher/cli/help.h"
#include "launcher/cli/settings.h"

#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

/* The runtime looks for this, and stays out of calltap itself in a shell that injects it. */
__attribute__((visibility("default"))) const char calltap_launcher[] = VERSION;

static int dispatch(const struct command *command, char **words)
{
    struct arguments arguments;
    struct text text = {0};
    int status;
    if (arguments_parse(&arguments, command, words)) {
        status = command->groups & LAUNCH_OPTIONS ? EXIT_OWN_FAILURE : EXIT_USAGE;
    } else if (arguments.values[OPTION_HELP]) {
        help_command(command, &text);
        status = print_text(&text);
    } else if (settings_load(command)) {
        status = command->groups & LAUNCH_OPTIONS ? EXIT_OWN_FAILURE : EXIT_FAILURE;
    } else if (settings_are_asked_for(command, &arguments)) {
        status = settings_list(command, &arguments);
    } else {
        status = command->run(&arguments);
    }
    pool_free(&arguments.pool);
    return status;
}

/* Keeps calltap's files off the numbers of closed streams. These close again at the program's exec.
 */
static void fill_closed_streams(void)
{
    int fd;
    while ((fd = open("/dev/null", O_RDWR | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
        continue;
    close(fd);
}

static void do_nothing(int number)
{
    (void)number;
}

/* A write past `ulimit -f` then fails like any other. Unlike SIG_IGN, a handler is not inherited.
 */
static void survive_size_limit(void)
{
    struct sigaction earlier;
    if (sigaction(SIGXFSZ, NULL, &earlier) == 0 && earlier.sa_handler == SIG_DFL)
        sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART},
                  NULL);
}

int main(int count, char **words)
{
    fill_closed_streams();
    survive_size_limit();
    /* All text is UTF-8, and no number depends on the user's locale. */
    setlocale(LC_CTYPE, "C.UTF-8");
    struct span word = span_of(count > 1 ? words[1] : NULL);
    struct text text = {0};
    if (span_is(word, "--version")) {
        text_printf(&text, "calltap %s\n", calltap_launcher);
        return print_text(&text);
    }
    if (span_is(word, "--complete")) {
        completion_list(words + 2, &text);
        return print_text(&text);
    }
    if (count < 2 || span_matches_any(word, "-h,--help,help")) {
        help_overview(&text);
        if (count >= 2)
            return print_text(&text);
        fputs(text_string(&text), stderr);
        text_free(&text);
        return EXIT_USAGE;
    }
    const struct command *command = command_named(words[1]);
    return command ? dispatch(command, words + 2) : EXIT_USAGE;
}
