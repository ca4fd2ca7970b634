/* calltap timechart */
#include "common/clock.h"
#include "common/files.h"
#include "formats/output/stream.h"
#include "launcher/commands/collect.h"
#include "launcher/commands/timechart/gauges.h"
#include "launcher/runs/reading.h"
#include "launcher/runs/runs.h"
#include "launcher/sampler/attach.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define SHORTEST_INTERVAL_NS 10000000 /* the unit of /proc/stat */
#define NARROWEST_COLUMN 6

enum { TEXT, CSV, NO_TABLE };
static const char *const formats[] = {"text", "csv", NULL};

struct chart {
    struct gauges gauges;
    uint64_t interval_ns, duration_ns;
    VECTOR(const char *) columns;
    VECTOR(struct sink *) sinks; /* of CSV */
    int text_fd;                 /* or -1 */
    int error;                   /* in writing there */
    int stop_fd;                 /* readable once the chart is to end */
    pthread_t thread;
    bool has_thread;
};

static struct cell cell_of(const struct gauge *gauge)
{
    if (!isfinite(gauge->value))
        return integer_cell(INT64_MIN);
    if (gauge->kind == GAUGE_MEMORY || gauge->kind == GAUGE_FREQUENCY)
        return integer_cell((int64_t)(gauge->value + 0.5));
    return real_cell((double)(int64_t)(gauge->value * 10 + (gauge->value < 0 ? -0.5 : 0.5)) / 10);
}

/* For people, `cpu_percent` is `cpu%`, and sizes have their own units. */
static char *heading_of(const struct gauge *gauge)
{
    int subject = (int)(strrchr(gauge->name, '_') - gauge->name);
    if (gauge->kind == GAUGE_MEMORY)
        return format("%9.*s", subject, gauge->name);
    return gauge->kind == GAUGE_CPU ? format("%*.*s%%", NARROWEST_COLUMN - 1, subject, gauge->name)
                                    : format("%s", gauge->name);
}

/* The headings, for a `time_ns` of 0. */
static void write_text(struct chart *chart, uint64_t time_ns)
{
    struct text line = {0};
    if (time_ns)
        text_printf(&line, "%8.2f", (double)time_ns / 1e9);
    else
        text_printf(&line, "%8s", "seconds");
    EACH (gauge, chart->gauges.list) {
        char *heading OWNED = heading_of(gauge);
        int width = (int)strlen(heading) + 2;
        if (!time_ns || !isfinite(gauge->value))
            text_printf(&line, "%*s", width, time_ns ? "" : heading);
        else if (gauge->kind == GAUGE_MEMORY)
            text_printf(&line, "%*s", width, brief_bytes(gauge->value).text);
        else
            text_printf(&line, "%*.*f", width, gauge->kind != GAUGE_FREQUENCY, gauge->value);
    }
    text_add_char(&line, '\n');
    if (chart->text_fd >= 0 && !chart->error)
        chart->error = write_all(chart->text_fd, (struct span){line.data, line.size});
    text_free(&line);
}

/* Each row is written at once, for those who follow the file. False when nobody takes them. */
static bool write_row(struct chart *chart, uint64_t time_ns)
{
    VECTOR(struct cell) cells = {0};
    *PUSH(cells) = integer_cell((int64_t)time_ns);
    EACH (gauge, chart->gauges.list)
        *PUSH(cells) = cell_of(gauge);
    write_text(chart, time_ns);
    bool taken = chart->text_fd >= 0 && !chart->error;
    EACH (sink, chart->sinks) {
        (*sink)->row(*sink, cells.items);
        stream_flush((struct stream *)*sink);
        taken |= !((struct stream *)*sink)->error;
    }
    free(cells.items);
    return taken;
}

static void *draw(void *argument)
{
    struct chart *chart = argument;
    uint64_t start_ns = chart->gauges.read_ns;
    write_text(chart, 0);
    for (bool goes_on = true; goes_on;) {
        uint64_t now_ns = clock_ns(CLOCK_MONOTONIC) - start_ns;
        uint64_t next_ns = (now_ns / chart->interval_ns + 1) * chart->interval_ns;
        next_ns = next_ns < chart->duration_ns ? next_ns : chart->duration_ns;
        uint64_t wait_ns = next_ns > now_ns ? next_ns - now_ns : 0;
        struct timespec wait = {(time_t)(wait_ns / 1000000000), (long)(wait_ns % 1000000000)};
        goes_on = ppoll(&(struct pollfd){chart->stop_fd, POLLIN, 0}, 1, &wait, NULL) <= 0;
        gauges_read(&chart->gauges);
        now_ns = chart->gauges.read_ns - start_ns;
        goes_on &= write_row(chart, now_ns) && now_ns < chart->duration_ns;
    }
    return NULL;
}

static int draw_alone(struct chart *chart)
{
    sigset_t ending = ending_signals();
    sigprocmask(SIG_BLOCK, &ending, NULL);
    signal(SIGPIPE, SIG_IGN);
    chart->stop_fd = signalfd(-1, &ending, SFD_CLOEXEC);
    draw(chart);
    return 0;
}

/* The thread inherits the supervisor's mask, so signals stay the supervisor's. */
static void on_start(void *context, pid_t pid)
{
    struct chart *chart = context;
    (void)pid;
    gauges_read(&chart->gauges);
    chart->has_thread = pthread_create(&chart->thread, NULL, draw, chart) == 0;
    if (!chart->has_thread)
        say("cannot start a thread, so there is no chart (raise `ulimit -u`)");
}

static void on_reaped(void *context, pid_t pid, int status)
{
    (void)context, (void)pid, (void)status;
}

/* Returns a status as wait gives it. */
static int draw_beside(struct chart *chart, char **words, const char *path)
{
    struct supervision supervision = {
        .path = path,
        .arguments = words,
        .environment = environ,
        .watched_ns = &(uint64_t){0},
        .context = chart,
        .started = on_start,
        .reaped = on_reaped,
    };
    chart->stop_fd = eventfd(0, EFD_CLOEXEC);
    int result = supervise(&supervision);
    eventfd_write(chart->stop_fd, 1);
    if (chart->has_thread)
        pthread_join(chart->thread, NULL);
    if (supervision.exec_error)
        fail("cannot run %s: %s", path, strerror(supervision.exec_error));
    return result ? W_EXITCODE(EXIT_OWN_FAILURE, 0) : supervision.status;
}

/* Returns the live table's format, or -1 after a message. */
static int read_options(struct chart *chart, const struct arguments *arguments)
{
    const char *const *values = arguments->values;
    if (option_duration(arguments, OPTION_CHART_INTERVAL, &chart->interval_ns) ||
        option_duration(arguments, OPTION_CHART_DURATION, &chart->duration_ns))
        return -1;
    if (chart->interval_ns < SHORTEST_INTERVAL_NS || chart->duration_ns < SHORTEST_INTERVAL_NS)
        return fail("--interval and --duration take at least 10ms, in which the kernel counts CPU "
                    "use (lengthen them)");
    if (values[OPTION_CHART_QUIET])
        return values[OPTION_CHART_OUTPUT] || values[OPTION_CHART_ID]
                   ? NO_TABLE
                   : fail("--quiet would leave no chart at all (name a file with -o FILE)");
    return values[OPTION_CHART_FORMAT]
               ? keyword_index("format", span_of(values[OPTION_CHART_FORMAT]), formats)
               : TEXT;
}

/* --runid stands for a file in that run's directory. 0, or -1 after a message. */
static int choose_file_in_run(struct arguments *arguments)
{
    const char **values = arguments->values;
    if (!values[OPTION_CHART_ID] || values[OPTION_CHART_OUTPUT])
        return 0;
    values[OPTION_NEW_RUNID] = values[OPTION_CHART_ID];
    const char *run = run_name(arguments);
    if (!run || make_directory(run, "choose another file with -o"))
        return -1;
    values[OPTION_CHART_OUTPUT] = pool_adopt(&arguments->pool, format("%s/timechart.csv", run));
    return 0;
}

static void begin_csv(struct chart *chart, int fd, const struct csv_style *style)
{
    struct sink *sink = *PUSH(chart->sinks) = csv_sink(fd, style);
    sink->begin_table(sink, "timechart", chart->columns.items, chart->columns.count);
}

/* Frees the chart, and closes its file if it has one. 0, or -1 after a message. */
static int finish(struct chart *chart, int fd)
{
    int error = chart->error == -EPIPE ? 0 : chart->error;
    EACH (sink, chart->sinks) {
        (*sink)->end_table(*sink);
        int own = (*sink)->finish(*sink);
        error = own && own != -EPIPE ? own : error;
    }
    if (fd >= 0 && close(fd) != 0 && !error)
        error = -errno;
    free(chart->sinks.items);
    free(chart->columns.items);
    gauges_free(&chart->gauges);
    return error
               ? fail("cannot write the chart: %s (choose another path with -o)", strerror(-error))
               : 0;
}

static int run_timechart(struct arguments *arguments)
{
    struct chart chart = {.interval_ns = 1000000000, .duration_ns = UINT64_MAX};
    bool has_program = arguments->operand_count > 0;
    struct csv_style style;
    char path[PATH_MAX];
    int live = read_options(&chart, arguments);
    if (live < 0 || csv_style_read(arguments, &style) || choose_file_in_run(arguments))
        return has_program ? EXIT_OWN_FAILURE : EXIT_USAGE;
    int status =
        has_program ? program_find(arguments->operands[0], path, &(enum target_kind){0}) : 0;
    if (status)
        return status;
    const char *file = arguments->values[OPTION_CHART_OUTPUT];
    int fd = file ? open(file, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666) : -1;
    if (file && fd < 0) {
        fail("cannot write %s: %s (choose another path)", file, strerror(errno));
        return has_program ? EXIT_OWN_FAILURE : EXIT_FAILURE;
    }
    gauges_find(&chart.gauges, arguments->values[OPTION_PER_CPU]);
    if (chart.gauges.missing.size > 0 && live == TEXT)
        say("this machine does not give its %s", text_string(&chart.gauges.missing));
    *PUSH(chart.columns) = "time_ns";
    EACH (gauge, chart.gauges.list)
        *PUSH(chart.columns) = gauge->name;
    /* stdout is the program's. */
    int live_fd = has_program ? STDERR_FILENO : STDOUT_FILENO;
    chart.text_fd = live == TEXT ? live_fd : -1;
    if (live == CSV)
        begin_csv(&chart, live_fd, &style);
    if (file)
        begin_csv(&chart, fd, &style);
    status = has_program ? draw_beside(&chart, arguments->operands, path) : draw_alone(&chart);
    return finish(&chart, fd) && !has_program ? EXIT_FAILURE : end_like(status);
}

const struct command timechart_command = {
    "timechart",
    "[-- PROGRAM [ARGS]]",
    "Show the machine's CPU use, memory, frequency, temperature and power over time\n"
    "Each row has the machine's CPU use, memory and swap. With a program, the chart ends when "
    "that does, and the live table goes to stderr. Further columns appear where the machine has "
    "them:\n"
    "- `cpu_mhz` is the mean over all CPUs, from cpufreq.\n"
    "- `NAME_celsius` is the hottest sensor of a hwmon chip or a thermal zone.\n"
    "- `NAME_watts` is from a hwmon power sensor or from powercap's `energy_uj`, which by "
    "default only root may read.",
    "    calltap timechart\n"
    "    calltap timechart --interval 100ms -o chart.csv -- ./program\n",
    TIMECHART_OPTIONS | CSV_OPTIONS,
    run_timechart,
};
