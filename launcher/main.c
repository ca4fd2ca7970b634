/* The calltap command. */
#include "launcher/options.h"

#include <fcntl.h>
#include <locale.h>
#include <stdio.h>
#include <unistd.h>

#define VERSION "0.1.0"
#define READING (NAMING | SELECTING | DETAILING)

/* The runtime looks for this, and stays out of calltap itself in a shell that injects it. */
__attribute__((visibility("default"))) const char calltap_launcher[] = VERSION;

const struct command commands[] = {
    {"profile", "[--] PROGRAM [ARGS]",
     "Record a program and its children, write RUN/csv/TABLE.csv, and say why it is slow",
     "    calltap profile ./run.sh\n"
     "    calltap profile -o solver-run mpirun -n 4 ./solver\n"
     "    calltap profile --trace opencl --count cycles,instructions python3 train.py\n",
     RECORDING | LAUNCHING | DETAILING | STYLING, run_profile},
    {"collect", "[--] PROGRAM [ARGS]", "Record a program and its children, and no more",
     "    calltap collect -o run ./program\n"
     "    calltap collect -o run --start-paused ./server\n",
     RECORDING | LAUNCHING, run_collect},
    {"translate", "[RUN]",
     "Turn a run's chunks into RUN/calltap.db. Without RUN, it is the newest run",
     "    calltap translate run\n"
     "    calltap translate -i run --time-filter 2:5 --agg-interval 100 --retranslate\n",
     READING | TRANSLATING, run_translate},
    {"report", "[RUN...]", "Print the summary or a table. It works while the program runs, too",
     "    calltap report run\n"
     "    calltap report run -t calls --group-by site --sort total_ns --limit 10\n"
     "    calltap report run --sql 'SELECT kernel, max(duration_ns) FROM dispatches GROUP BY 1'\n"
     "    calltap report before after -o both.xlsx\n",
     READING | REPORTING | STYLING, run_report},
    {"view", "--cli [RUN...]",
     "The same as `report`, for the command lines of Intel Trace Analyzer",
     "    calltap view --cli --messageprofile --filter='p2pfilter(sender(0))' -o messages.txt run\n"
     "    calltap view --cli run -c0 -w\n",
     READING | REPORTING | STYLING, run_view},
    {"pause", "[RUN]", "Stop recording a program that is running", "    calltap pause run\n",
     NAMING, run_pause},
    {"resume", "[RUN]", "Record a paused program again", "    calltap resume run --duration 10s\n",
     NAMING | RESUMING, run_resume},
    {"info", "", "Say what works on this machine, and how to get what does not",
     "    calltap info\n    calltap info --events\n", INFORMING, run_info},
    {"env", "", "Print the variables that trace a program without the launcher",
     "    eval \"$(calltap env -o run)\"\n"
     "    calltap env -o /var/tmp/run --start-paused --format systemd\n",
     RECORDING | EXPORTING, run_env},
};

const size_t command_count = LENGTH(commands);

static struct text overview(void)
{
    struct text text = {0};
    text_add(&text,
             "Usage: calltap COMMAND [OPTIONS]\n\n"
             "Profiles the OpenCL, MPI and pthread calls of unmodified programs.\n\nCommands:\n");
    for (const struct command *command = commands; command < commands + command_count; command++)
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
    const char *names[LENGTH(commands) + 1] = {0};
    for (size_t i = 0; i < command_count; i++)
        names[i] = commands[i].name;
    int place = keyword_place("command", word, names);
    return place < 0 ? EXIT_USAGE : dispatch(&commands[place], words + 2);
}
