#include "analysis/symbols/libraries.h"

#include "analysis/symbols/modules.h"
#include "analysis/symbols/own_code.h"

/* A pattern may be any whole part of a path, such as a directory or the file's name. */
static bool matches_path(const char *path, const char *pattern)
{
    char *patterns OWNED = format("%s,*/%s,%s/*,*/%s/*", pattern, pattern, pattern, pattern);
    return path && span_matches_any(span_of(path), patterns);
}

/* `org.example.Solver.step`, by any of its parts too. */
static bool matches_java_name(const char *file, const char *function, const char *pattern)
{
    char *name OWNED =
        format("%.*s%s", (int)(span_base_name(span_of(file)).data - file), file, function);
    char *patterns OWNED = format("%s,*.%s,%s.*,*.%s.*", pattern, pattern, pattern, pattern);
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '.';
    return span_matches_any(span_of(name), patterns);
}

bool is_named_library(const struct code_module *module, const struct code_function *function,
                      const char *file)
{
    struct span list = span_of(module->symbols->options.libraries), item;
    bool found = false;
    while (span_next(&list, ",", &item)) {
        char *pattern OWNED = must(strndup(item.data, item.size));
        if (function_matches(function->name, pattern) || matches_path(file, pattern) ||
            matches_path(module->path, pattern) ||
            (module->is_managed && module->language == LANGUAGE_JAVA &&
             matches_java_name(module->path, function->name, pattern))) {
            dictionary_add(&module->symbols->matched_libraries, item);
            found = true;
        }
    }
    return found;
}

void symbols_note_unmatched(struct symbols *symbols)
{
    struct span list = span_of(symbols->options.libraries), item;
    while (span_next(&list, ",", &item))
        if (dictionary_find(&symbols->matched_libraries, item) == symbols->matched_libraries.count)
            run_add_note(symbols->run,
                         "--library %.*s matches no function, file or module of a site or a "
                         "sample (check its spelling)",
                         (int)item.size, item.data);
}
