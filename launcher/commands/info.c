/* calltap info */
#include "common/clock.h"
#include "common/events.h"
#include "common/files.h"
#include "launcher/cli/help.h"
#include "launcher/commands/devices.h"
#include "launcher/record/recording.h"
#include "launcher/runs/runs.h"
#include "launcher/sampler/sampler.h"
#include "report/database/tables.h"

#include <errno.h>
#include <glob.h>
#include <unistd.h>

static void add_agent(struct text *text, const char *directory, const char *name)
{
    char *path OWNED = format("%s/" LIBRARY_PREFIX "-%s.so", directory, name);
    text_printf(text, "  %-18s %s\n", name,
                access(path, R_OK) == 0
                    ? "yes"
                    : "no: its headers were missing (`make deps` installs them)");
}

static void add_program(struct text *text, const char *name, const char *remedy)
{
    char path[4096];
    text_printf(text, "  %-18s ", name);
    if (target_search(name, getenv("PATH"), path, sizeof path))
        text_add_printable(text, span_of(path));
    else
        text_printf(text, "not on PATH (%s)", remedy);
    text_add(text, "\n");
}

static void add_opencl_drivers(struct text *text)
{
    const char *vendors = getenv("OCL_ICD_VENDORS");
    char *pattern OWNED = format("%s/*.icd", vendors && *vendors ? vendors : "/etc/OpenCL/vendors");
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    text_printf(text, "  %-18s", "OpenCL drivers");
    for (size_t i = 0; i < found.gl_pathc; i++) {
        text_add(text, " ");
        text_add_printable(text, span_base_name(span_of(found.gl_pathv[i])));
    }
    text_add(text, found.gl_pathc ? "\n"
                                  : " none (install your GPU's, or pocl-opencl-icd for the CPU)\n");
    globfree(&found);
}

static void add_counters(struct text *text)
{
    struct span list = span_of(DEFAULT_EVENTS), name;
    while (span_next(&list, ",", &name)) {
        struct event_code code;
        event_resolve(name, &code);
        int fd = event_open(&code);
        file_close(fd);
        text_printf(text, "  %-18.*s ", (int)name.size, name.data);
        if (fd >= 0 ||
            (event_source(&code) != SOURCE_PERF && event_source(&code) != SOURCE_CPU_CLOCK))
            text_add(text, "yes\n");
        else
            text_printf(text, "%s: %s\n",
                        event_source(&code) == SOURCE_PERF
                            ? "no"
                            : "yes, but a dispatch's only to a scheduler tick",
                        event_problem(fd));
    }
}

static void add_event(const char *unit, const char *name, const char *description, void *text)
{
    text_printf(text, "%-40s %-10s %s\n", name, unit, description ? description : "");
}

static void skip_event(const char *unit, const char *name, const char *description, void *unused)
{
    (void)unit, (void)name, (void)description, (void)unused;
}

static void add_machine(struct text *text, const char *next_run)
{
    char *directory OWNED = library_directory();
    char paranoid[16];
    text_add(text, "Agents, in ");
    text_add_printable(text, span_of(directory));
    text_add(text, "\n");
#define AGENT_ROW(name, category) add_agent(text, directory, #name);
    AGENTS(AGENT_ROW)
    text_add(text, "\nOn this machine\n");
    text_printf(text, "  %-18s ", "the next run");
    text_add_printable(text, span_of(next_run));
    text_add(text, "\n");
    add_opencl_drivers(text);
    add_program(text, "mpirun", "install openmpi-bin or mpich");
    text_printf(text, "  %-18s %s\n", "clock",
                clock_choose() == TRACE_CLOCK_TSC
                    ? "the TSC"
                    : "clock_gettime, which makes each call cost more");
    devices_describe(text);
    sampler_describe(text);
    file_read_line("/proc/sys/kernel/perf_event_paranoid", paranoid, sizeof paranoid);
    text_printf(text, "\nCounters, with perf_event_paranoid %s\n",
                *paranoid ? paranoid : "unknown");
    add_counters(text);
    text_printf(text, "  %-18s %s\n", "others",
                events_list(skip_event, NULL) ? "through libpfm4: see `calltap info --events`"
                                              : event_problem(-ELIBACC));
}

static int run_info(struct arguments *arguments)
{
    struct text text = {0};
    if (arguments->values[OPTION_TABLES]) {
        tables_describe(&text);
    } else if (arguments->values[OPTION_COMMANDS]) {
        help_reference(&text);
    } else if (arguments->values[OPTION_MANUAL]) {
        if (manual_page(arguments->values[OPTION_MANUAL], &text))
            return EXIT_USAGE;
    } else if (arguments->values[OPTION_EVENTS]) {
        text_add(&text, "The default counters\n");
        add_counters(&text);
        text_add(&text, "\nThe others\n");
        if (!events_list(add_event, &text))
            text_printf(&text, "  none: %s\n", event_problem(-ELIBACC));
    } else {
        if (option_take_variable(arguments, OPTION_RUN_OUTPUT) ||
            option_take_variable(arguments, OPTION_NEW_RUNID))
            return EXIT_USAGE;
        const char *next_run = run_name(arguments);
        if (!next_run)
            return EXIT_USAGE;
        add_machine(&text, next_run);
    }
    return print_text(&text);
}

const struct command info_command = {
    "info",
    "",
    "Say what works on this machine, and how to get what does not",
    "    calltap info\n    calltap info --events\n",
    INFO_OPTIONS,
    run_info,
};
