#include "report/database/meta.h"

#include "report/database/migration.h"

static const char *keep(struct report *report, char *text)
{
    return text ? pool_adopt(&report->pool, text) : NULL;
}

static void add_option(struct text *text, const char *name, const char *value)
{
    if (!value)
        return;
    text_separate(text, " ");
    text_printf(text, "%s ", name);
    text_add_shell_word(text, span_of(value));
}

const char *meta_selection(struct report *report)
{
    const struct selection *selection = &report->translation.selection;
    struct text text = {0}, part = {0};
    add_option(&text, "--host", selection->host);
    for (const struct category_name *category = category_names; category->name; category++) {
        if (selection->categories & category->bit) {
            text_separate(&part, ",");
            text_add(&part, category->name);
        }
    }
    if (selection->categories != CATEGORY_ALL)
        add_option(&text, "--category", text_string(&part));
    part.size = 0;
    if (selection->from_ns != INT64_MIN)
        text_printf(&part, "%.12g", (double)selection->from_ns / 1e9);
    text_add(&part, ":");
    if (selection->until_ns != INT64_MAX)
        text_printf(&part, "%.12g", (double)selection->until_ns / 1e9);
    if (!selection_has_all_time(selection))
        add_option(&text, "--time-filter", text_string(&part));
    add_option(&text, "--filter", selection->filter_text);
    text_free(&part);
    return keep(report, text_take(&text));
}

int64_t translation_interval(const struct translation *translation)
{
    return translation->interval_ns == UNKNOWN ? DEFAULT_INTERVAL_NS : translation->interval_ns;
}

const char *meta_details(struct report *report)
{
    const struct translation *translation = &report->translation;
    struct text text = {0};
    if (translation_interval(translation) != DEFAULT_INTERVAL_NS)
        text_printf(&text, "--agg-interval %.12g", (double)translation_interval(translation) / 1e6);
    if (translation->symbols.show_inlining)
        text_add(&text, text.size ? " --inline" : "--inline");
    if (translation->symbols.native_sites)
        text_add(&text, text.size ? " --native-sites" : "--native-sites");
    add_option(&text, "--library", translation->symbols.libraries);
    add_option(&text, "--bin-path", translation->symbols.binary_paths);
    add_option(&text, "--symbol-path", translation->symbols.symbol_paths);
    add_option(&text, "--kallsyms-path", translation->kallsyms_path);
    add_option(&text, "--vmlinux-path", translation->vmlinux_path);
    return keep(report, text_take(&text));
}

const char *meta_value(struct report *report, const char *key)
{
    return keep(report,
                database_text(&report->database, "SELECT value FROM meta WHERE key = %Q", key));
}

bool meta_is(struct report *report, const char *key, const char *value)
{
    return span_is(span_of(meta_value(report, key)), value) && !report->database.error;
}

static void inherit_text(struct report *report, const char *key, const char **value)
{
    if (!*value)
        *value = meta_value(report, key);
}

void meta_inherit_details(struct report *report)
{
    struct translation *translation = &report->translation;
    const char *interval = meta_value(report, "interval_ns");
    if (translation->interval_ns == UNKNOWN && interval)
        translation->interval_ns = strtoll(interval, NULL, 10);
    translation->symbols.show_inlining |= meta_is(report, "inline", "1");
    inherit_text(report, "bin_path", &translation->symbols.binary_paths);
    inherit_text(report, "symbol_path", &translation->symbols.symbol_paths);
    inherit_text(report, "kallsyms_path", &translation->kallsyms_path);
    inherit_text(report, "vmlinux_path", &translation->vmlinux_path);
}

void meta_inherit_sites(struct report *report)
{
    report->translation.symbols.native_sites |= meta_is(report, "native_sites", "1");
    inherit_text(report, "library", &report->translation.symbols.libraries);
}

static void write_clocks(struct report *report)
{
    struct cell clocks = {.type = CELL_BYTES,
                          .text = {report->clocks.count ? (const char *)report->clocks.items : "",
                                   report->clocks.count * sizeof *report->clocks.items}};
    database_run(&report->database, "CREATE TABLE fitted_clocks (corrections BLOB)");
    sqlite3_stmt *inserter = database_inserter(&report->database, "fitted_clocks");
    INSERT(&report->database, inserter, clocks);
    sqlite3_finalize(inserter);
}

void meta_write(struct report *report, const char *fingerprint)
{
    const struct translation *translation = &report->translation;
    database_run(
        &report->database,
        "CREATE TABLE meta (key TEXT PRIMARY KEY, value);"
        "INSERT INTO meta VALUES ('fingerprint', %Q), ('selection', %Q), ('details', %Q),"
        "('interval_ns', %lld), ('inline', %d), ('bin_path', %Q), ('symbol_path', %Q),"
        "('kallsyms_path', %Q), ('vmlinux_path', %Q), ('host', %Q),"
        "('library', %Q), ('native_sites', %d);"
        "PRAGMA user_version = %d",
        /* Stores into a mapping change no file's size or time. */
        report->run.running ? "running" : fingerprint, meta_selection(report), meta_details(report),
        (long long)translation->interval_ns, translation->symbols.show_inlining,
        translation->symbols.binary_paths, translation->symbols.symbol_paths,
        translation->kallsyms_path, translation->vmlinux_path, translation->selection.host,
        translation->symbols.libraries, translation->symbols.native_sites, DATABASE_SCHEMA);
    write_clocks(report);
}

void meta_read_clocks(struct report *report)
{
    if (report->has_clocks)
        return;
    EACH_ROW (row, &report->database, "SELECT corrections FROM fitted_clocks LIMIT 1") {
        size_t count = (size_t)sqlite3_column_bytes(row, 0) / sizeof *report->clocks.items;
        if (count > 0)
            memcpy(VECTOR_REACH(report->clocks, count), sqlite3_column_blob(row, 0),
                   count * sizeof *report->clocks.items);
        report->has_clocks = true;
    }
}
