#include "launcher/runs/reports.h"

int answers_open(struct answers *answers, struct arguments *arguments, const name_list *runs)
{
    *answers = (struct answers){.items = allocate(runs->count * sizeof *answers->items)};
    if (translation_read(arguments, &answers->translation))
        return EXIT_USAGE;
    EACH (run, *runs) {
        struct translation own = answers->translation;
        if (translation_choose_host(arguments, *run, false, &own))
            return EXIT_USAGE;
        if (answer_open(&answers->items[answers->count++], *run, &own))
            return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}

int answers_close(struct answers *answers, const struct arguments *arguments, unsigned gaps,
                  int status)
{
    bool damaged = false;
    EACH (answer, *answers) {
        damaged |= !status && say_gaps(answer, gaps);
        answer_close(answer);
    }
    filter_free(answers->translation.selection.filter);
    free(answers->items);
    return damaged && arguments->values[OPTION_STRICT] ? EXIT_FAILURE : status;
}

int format_place(const struct arguments *arguments, const char *named, const char *path,
                 const char *const *formats)
{
    const char *const *values = arguments->values;
    const char *suffix = path ? strrchr(path, '.') : NULL;
    if (named)
        return keyword_place("format", span_of(named), formats);
    for (int i = 0; suffix && formats[i]; i++)
        if (span_is_keyword(span_of(suffix + 1), formats[i]))
            return i;
    return values[OPTION_SEPARATOR] || values[OPTION_DECIMAL_COMMA] || values[OPTION_BOM];
}
