#include "launcher/runs/reading.h"

#include "common/files.h"
#include "common/units.h"
#include "launcher/record/recording.h"
#include "launcher/runs/runs.h"
#include "report/database/meta.h"
#include "support/directories.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

#define MAX_JOBS 256
#define MAX_WARNINGS 20
#define CONTEXT_BYTES 60

static int read_categories(const char *text, uint32_t *categories)
{
    const char *names[16] = {0};
    struct span list = span_of(text), name;
    for (size_t i = 0; category_names[i].name; i++)
        names[i] = category_names[i].name;
    *categories = text ? 0 : CATEGORY_ALL;
    while (span_next(&list, ",", &name)) {
        int index = keyword_index("category", name, names);
        if (index < 0)
            return -1;
        *categories |= category_names[index].bit;
    }
    return *categories ? 0 : fail("--category names none (write --category mpi,threads)");
}

static bool read_time(struct span text, int64_t *time_ns)
{
    char *copy OWNED = must(strndup(text.data, text.size));
    return text.size == 0 || parse_duration(copy, (uint64_t *)time_ns);
}

static int read_times(const struct arguments *arguments, struct selection *selection)
{
    const char *range = arguments->values[OPTION_TIME_FILTER],
               *colon = range ? strchr(range, ':') : NULL;
    if (range &&
        (!colon || !read_time((struct span){range, (size_t)(colon - range)}, &selection->from_ns) ||
         !read_time(span_of(colon + 1), &selection->until_ns)))
        return fail(
            "--time-filter takes T1:T2 in seconds, and not '%s' (write it as 0.5:2, 10: or :500ms)",
            range);
    if (option_duration(arguments, OPTION_START_TIME, (uint64_t *)&selection->from_ns) ||
        option_duration(arguments, OPTION_END_TIME, (uint64_t *)&selection->until_ns))
        return -1;
    if (selection->from_ns >= selection->until_ns)
        return fail("the time range is empty (its start must come before its end)");
    if (selection->from_ns == 0)
        selection->from_ns = INT64_MIN;
    return 0;
}

static int read_interval(const char *text, int64_t *interval_ns)
{
    char *end;
    if (!text)
        return 0;
    double milliseconds = strtod(text, &end);
    if (end != text && !*end && milliseconds < 1e12) {
        *interval_ns = milliseconds > 0 ? (int64_t)(milliseconds * 1e6 + 0.5) : 0;
        return 0;
    }
    return parse_duration(text, (uint64_t *)interval_ns)
               ? 0
               : fail("--agg-interval takes milliseconds, and not '%s' (write it as 100, or 0 for "
                      "the whole run)",
                      text);
}

static int read_filter(const char *text, struct selection *selection)
{
    struct filter_error error;
    struct text line = {0};
    selection->filter_text = text;
    if (!text || (selection->filter = filter_parse(text, &error)))
        return 0;
    fail("--filter, column %zu: %s", error.column + 1, error.message);
    size_t from = error.column > CONTEXT_BYTES ? error.column - CONTEXT_BYTES : 0;
    text_add_printable(&line, (struct span){text + from, error.column - from});
    size_t indent = text_width(span_of(text_string(&line)));
    text_add_printable(
        &line, (struct span){text + error.column, strnlen(text + error.column, CONTEXT_BYTES)});
    fprintf(stderr, "    %s\n    %*s^\n", text_string(&line), (int)indent, "");
    text_free(&line);
    return -1;
}

/* The database remembers them, so they are made absolute. */
static int read_paths(struct arguments *arguments, enum option_id id, const char **paths)
{
    struct span list = span_of(arguments->values[id]), item;
    struct text text = {0};
    while (span_next(&list, options[id].is_list ? "," : "", &item)) {
        char *given OWNED = must(strndup(item.data, item.size));
        char *real OWNED = realpath(given, NULL);
        if (!real || access(real, R_OK) != 0) {
            text_free(&text);
            return fail("cannot read %s, given to --%s: %s (check the path)", given,
                        options[id].name, strerror(errno));
        }
        text_separate(&text, ",");
        text_add(&text, real);
    }
    *paths = text.size ? pool_adopt(&arguments->pool, text_take(&text)) : NULL;
    return 0;
}

static int open_log(const struct arguments *arguments)
{
    const char *const *values = arguments->values;
    const char *directories[] = {values[OPTION_LOG_PATH], getenv("CALLTAP_LOGDIR"),
                                 getenv("AMDUPROF_LOGDIR"), temporary_directory()},
               **directory = directories;
    if (!values[OPTION_ENABLE_LOG] && !values[OPTION_ENABLE_LOGTS] && !values[OPTION_LOG_PATH])
        return 0;
    while (!*directory || !**directory)
        directory++;
    if (make_directory(*directory, "choose another directory with --log-path"))
        return -1;
    char *path OWNED = format("%s/%s-calltap.log", *directory, user_name());
    int error = log_open(path, values[OPTION_ENABLE_LOGTS]);
    return error ? fail("cannot write %s: %s (choose another directory with --log-path)", path,
                        strerror(-error))
                 : 0;
}

int translation_read(struct arguments *arguments, struct translation *translation)
{
    const char *const *values = arguments->values;
    cpu_set_t cpus;
    int64_t jobs = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus)
                                                                 : sysconf(_SC_NPROCESSORS_ONLN);
    *translation = (struct translation){.selection = WHOLE_RUN,
                                        .interval_ns = UNKNOWN,
                                        .symbols.show_inlining = values[OPTION_INLINE],
                                        .symbols.native_sites = values[OPTION_NATIVE_SITES],
                                        .symbols.libraries = values[OPTION_LIBRARY],
                                        .sampled_event = values[OPTION_SHOWN_EVENT],
                                        .sampled_module = values[OPTION_MODULE],
                                        .again = values[OPTION_RETRANSLATE]};
    if (read_categories(values[OPTION_CATEGORY], &translation->selection.categories) ||
        read_times(arguments, &translation->selection) ||
        read_interval(values[OPTION_AGG_INTERVAL], &translation->interval_ns) ||
        option_number(arguments, OPTION_JOBS, 1, &jobs) ||
        read_paths(arguments, OPTION_BIN_PATH, &translation->symbols.binary_paths) ||
        read_paths(arguments, OPTION_SYMBOL_PATH, &translation->symbols.symbol_paths) ||
        read_paths(arguments, OPTION_KALLSYMS_PATH, &translation->kallsyms_path) ||
        read_paths(arguments, OPTION_VMLINUX_PATH, &translation->vmlinux_path) ||
        open_log(arguments))
        return -1;
    translation->jobs = (unsigned)(jobs < MAX_JOBS ? jobs : MAX_JOBS);
    return read_filter(values[OPTION_FILTER], &translation->selection);
}

int translation_choose_host(struct arguments *arguments, const char *run, bool one_by_default,
                            struct translation *translation)
{
    const char *wanted = arguments->values[OPTION_HOST];
    char here[HOST_NAME_SIZE];
    translation->selection.host = NULL;
    if (wanted ? strcasecmp(wanted, "all") == 0 : !one_by_default)
        return 0;
    const char *const *hosts = run_hosts(run, &arguments->pool);
    int index = 0;
    host_name(here);
    if (wanted && (index = keyword_index("host", span_of(wanted), hosts)) < 0)
        return -1;
    if (!hosts[0] || !hosts[1])
        return 0;
    for (int i = 0; !wanted && hosts[i]; i++)
        index = strcmp(hosts[i], here) == 0 ? i : index;
    translation->selection.host = hosts[index];
    return 0;
}

int csv_style_read(const struct arguments *arguments, struct csv_style *style)
{
    const char *separator = arguments->values[OPTION_SEPARATOR];
    *style = (struct csv_style){.decimal_comma = arguments->values[OPTION_DECIMAL_COMMA],
                                .byte_order_mark = arguments->values[OPTION_BOM]};
    if (!separator)
        separator = style->decimal_comma ? ";" : ",";
    else if (span_matches_any(span_of(separator), "tab,\\t"))
        separator = "\t";
    style->separator = *separator;
    if (separator[1] || (*separator & 0x80) || strchr("\"'\r\n", *separator))
        return fail("--separator takes one ASCII character that is no quote or line end, and not "
                    "'%s' (try ';' or tab)",
                    separator);
    return 0;
}

bool say_gaps(struct report *report, unsigned gaps)
{
    int64_t damage =
        database_integer(&report->database, "SELECT count(*) FROM notes WHERE kind = 'damage'");
    EACH_ROW (row, &report->database, "SELECT text FROM notes WHERE kind = 'damage' LIMIT %d",
              MAX_WARNINGS)
        say("warning: damaged run: %s", row_text(row, 0));
    int error = file_take_passing_error();
    if (error)
        run_add_damage(&report->run, FAILED_READ, strerror(error));
    /* A file that was whole for the translation may have failed when it was read again. */
    for (size_t i = 0; damage == 0 && i < report->run.damage.count && i < MAX_WARNINGS; i++)
        say("warning: damaged run: %s", report->run.damage.items[i]);
    if (damage > MAX_WARNINGS)
        say("warning: and %lld more damaged files", (long long)damage - MAX_WARNINGS);
    EACH_ROW (row, &report->database, "SELECT text FROM notes WHERE gaps & %u", gaps)
        say("warning: this table is partial: %s", row_text(row, 0));
    return damage > 0 || report->run.damage.count > 0;
}
