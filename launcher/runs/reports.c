#include "launcher/runs/reports.h"

int reports_open(struct reports *reports, struct arguments *arguments, const name_list *runs)
{
    *reports = (struct reports){.items = allocate(runs->count * sizeof *reports->items)};
    if (translation_read(arguments, &reports->translation))
        return EXIT_USAGE;
    EACH (run, *runs) {
        struct translation own = reports->translation;
        if (translation_choose_host(arguments, *run, false, &own))
            return EXIT_USAGE;
        if (report_open(&reports->items[reports->count++], *run, &own))
            return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}

int reports_close(struct reports *reports, const struct arguments *arguments, unsigned gaps,
                  int status)
{
    bool damaged = false;
    EACH (report, *reports) {
        damaged |= !status && say_gaps(report, gaps);
        report_close(report);
    }
    filter_free(reports->translation.selection.filter);
    free(reports->items);
    return damaged && arguments->values[OPTION_STRICT] ? EXIT_FAILURE : status;
}

int format_index(const struct arguments *arguments, const char *named, const char *path,
                 const char *const *formats)
{
    const char *const *values = arguments->values;
    const char *suffix = path ? strrchr(path, '.') : NULL;
    if (named)
        return keyword_index("format", span_of(named), formats);
    for (int i = 0; suffix && formats[i]; i++)
        if (span_is_keyword(span_of(suffix + 1), formats[i]))
            return i;
    return values[OPTION_SEPARATOR] || values[OPTION_DECIMAL_COMMA] || values[OPTION_BOM];
}
