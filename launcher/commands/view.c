/* calltap view */
#include "launcher/runs/reports.h"
#include "report/viewer/viewer.h"

#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#define PAGE_FILE "report.html"
#define MAX_RUNS 16

extern const struct command report_command;

static int check_options(const struct arguments *arguments)
{
    for (enum option_id id = 0; id < OPTION_TOTAL; id++)
        if (arguments->values[id] && options[id].groups & (REPORT_OPTIONS | CSV_OPTIONS) &&
            id != OPTION_FILE_OUTPUT && id != OPTION_FILTER && id != OPTION_START_TIME &&
            id != OPTION_END_TIME)
            return fail("--%s is for text and tables, and not for the page (add --cli, or use "
                        "`calltap report`)",
                        options[id].name);
    if (arguments->values[OPTION_SOURCE_PATH] && !arguments->values[OPTION_WITH_SOURCE])
        return fail("--source-path says where the sources are, but a page has none unless asked "
                    "(add --source)");
    if (span_is(span_of(arguments->values[OPTION_FILE_OUTPUT]), "-") && isatty(STDOUT_FILENO))
        return fail("a page is not for a terminal (name a file with -o FILE)");
    return 0;
}

static bool has_display(void)
{
    return span_of(getenv("DISPLAY")).size > 0 || span_of(getenv("WAYLAND_DISPLAY")).size > 0;
}

/* The browser outlives us, and must hold neither our terminal nor a pipe that someone waits on. */
static void open_in_browser(const char *path)
{
    char *absolute OWNED = realpath(path, NULL);
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    int error = posix_spawnp(&(pid_t){0}, "xdg-open", &actions, &attributes,
                             (char *[]){"xdg-open", absolute, NULL}, environ);
    if (error)
        say("cannot run xdg-open: %s (open the file in a browser yourself)", strerror(error));
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
}

static int write_page(const struct arguments *arguments, struct reports *reports)
{
    const char *given = arguments->values[OPTION_FILE_OUTPUT];
    char *path OWNED =
        given ? format("%s", given) : format("%s/" PAGE_FILE, reports->items[0].directory);
    struct output output;
    if (given ? output_open(&output, path) : output_create(&output, path, 0666))
        return EXIT_FAILURE;
    bool is_file = output.temporary;
    progress_begin("making the page");
    int result = viewer_write(reports->items, reports->count,
                              &(struct page_options){arguments->values[OPTION_WITH_SOURCE],
                                                     arguments->values[OPTION_SOURCE_PATH]},
                              &output);
    progress_end();
    if (output_close(&output, result == 0) || result)
        return EXIT_FAILURE;
    if (is_file)
        say("wrote %s", path);
    if (is_file && has_display() && !arguments->values[OPTION_NO_OPEN])
        open_in_browser(path);
    return EXIT_SUCCESS;
}

static int run_view(struct arguments *arguments)
{
    struct reports reports;
    name_list runs = {0};
    if (arguments->values[OPTION_CLI])
        return report_command.run(arguments);
    if (check_options(arguments))
        return EXIT_USAGE;
    if (runs_find(arguments, &runs))
        return EXIT_FAILURE;
    if (runs.count > MAX_RUNS) {
        fail("a page holds at most %d runs, and not %zu (make several, or use `calltap diff`)",
             MAX_RUNS, runs.count);
        return EXIT_USAGE;
    }
    int status = reports_open(&reports, arguments, &runs);
    if (!status)
        status = write_page(arguments, &reports);
    return reports_close(&reports, arguments, ~0U, status);
}

const struct command view_command = {
    "view",
    "[RUN...]",
    "Write runs as one HTML file, and open it in a browser. With --cli, the same as `report`",
    "    calltap view run\n"
    "    calltap view before after -o both.html\n"
    "    calltap view run --time-filter 2:2.5 -o detail.html\n"
    "    calltap view --cli --messageprofile --filter='p2pfilter(sender(0))' -o messages.txt run\n"
    "    calltap view --cli run -c0 -w\n",
    READ_OPTIONS | VIEW_OPTIONS | REPORT_OPTIONS | CSV_OPTIONS,
    run_view,
};
