/* calltap env */
#include "launcher/cli/settings.h"
#include "launcher/record/recording.h"
#include "launcher/runs/runs.h"
#include "launcher/sampler/sampler.h"

#include <unistd.h>

enum { SHELL, SYSTEMD, DOCKER };
static const char *const formats[] = {"sh", "systemd", "docker", NULL};

static void add_for_systemd(struct text *text, const char *variable)
{
    text_add(text, "Environment=\"");
    for (; *variable; variable++) {
        if ((uint8_t)*variable < ' ')
            text_printf(text, "\\x%02x", *variable);
        else if (strchr("\"\\%", *variable))
            text_printf(text, "%c%c", *variable == '%' ? '%' : '\\', *variable);
        else
            text_add_char(text, *variable);
    }
    text_add(text, "\"\n");
}

static void add_docker_option(struct text *text, const char *option, const char *value)
{
    text_printf(text, "%s%s ", text->size ? " " : "", option);
    text_add_shell_word(text, span_of(value));
}

static void add_variable(struct text *text, int chosen, const char *variable)
{
    int name = (int)strcspn(variable, "=") + 1;
    if (chosen == SYSTEMD) {
        add_for_systemd(text, variable);
    } else if (chosen == DOCKER) {
        add_docker_option(text, "-e", variable);
    } else {
        text_printf(text, "export %.*s", name, variable);
        text_add_shell_word(text, span_of(variable + name));
        text_add(text, "\n");
    }
}

/* The container sees each directory where the host does. */
static int add_mounts(struct text *text, const struct recording *recording, const char *run)
{
    const char *written[] = {run, recording->settings.buffer_directory};
    char *real OWNED = library_directory();
    char *libraries OWNED = format("%s:%s:ro", real, recording->library_directory);
    add_docker_option(text, "-v", libraries);
    for (size_t i = 0; i < LENGTH(written) && written[i]; i++) {
        char *path OWNED = absolute_path(written[i]);
        char *mount OWNED = format("%s:%s", path, path);
        if (make_directory(written[i], "choose another directory"))
            return -1;
        add_docker_option(text, "-v", mount);
    }
    text_add(text, "\n");
    return 0;
}

static bool is_inherited(const char *variable)
{
    for (char **existing = environ; *existing; existing++)
        if (*existing == variable)
            return true;
    return false;
}

static int run_env(struct arguments *arguments)
{
    struct recording recording;
    struct text text = {0};
    const char *wanted = arguments->values[OPTION_ENV_FORMAT];
    int chosen = wanted ? keyword_index("format", span_of(wanted), formats) : SHELL;
    const char *run =
        chosen < 0 || sampler_refuse(arguments) || recording_prepare(&recording, arguments)
            ? NULL
            : run_name(arguments);
    if (!run)
        return EXIT_USAGE;
    text_add(&text, chosen == SYSTEMD ? "[Service]\n" : "");
    /* Only this shell's own preloads are any of the program's business. */
    for (char **variable = recording_environment(&recording, arguments, run,
                                                 chosen == SHELL ? environ : NULL, TARGET_DYNAMIC);
         *variable; variable++)
        if (!is_inherited(*variable) || setting_origin(*variable))
            add_variable(&text, chosen, *variable);
    if (chosen == DOCKER && add_mounts(&text, &recording, run)) {
        text_free(&text);
        return EXIT_FAILURE;
    }
    return print_text(&text);
}

const struct command env_command = {
    "env",
    "",
    "Print the variables that trace a program without the launcher",
    "    eval \"$(calltap env -o run)\"\n"
    "    calltap env -o /var/tmp/run --start-paused --format systemd\n",
    RECORD_OPTIONS | ENV_OPTIONS,
    run_env,
};
