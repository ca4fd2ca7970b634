/* The page: its styles, each run's datasets, and then the scripts that show them. */
#include "formats/trace/deletion.h"
#include "report/calls/apis.h"
#include "report/efficiency/efficiency.h"
#include "report/viewer/datasets.h"
#include "support/messages.h"

#define ROOM (18 << 20) /* for datasets; with the rest, a page stays under 20 MiB */

/* Every file of scripts/ and styles/, by its path from here. */
static const struct {
    const char *path;
    const unsigned char *text;
} sources[] = {
#include "viewer_sources.def"
};

static const char opening[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; img-src data:; "
    "style-src 'unsafe-inline'; script-src 'unsafe-inline' data:\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta name=\"generator\" content=\"calltap " VERSION "\">\n"
    "<link rel=\"icon\" href=\"data:,\">\n<title>calltap</title>\n";

static const char placeholder[] =
    "<body>\n<p id=\"waiting\">Opening. This page needs JavaScript, in Chrome 105, Firefox 113, "
    "Safari 16.4 or later. If this text stays, the file may have been cut short: copy it again."
    "</p>\n";

static void add_styles(struct text *page)
{
    text_add(page, "<style>\n");
    for (size_t i = 0; i < LENGTH(sources); i++)
        if (span_matches_any(span_of(sources[i].path), "*.css"))
            text_add(page, (const char *)sources[i].text);
    text_add(page, "</style>\n");
}

/* An import map lets the modules stay as they were written, with no bundler. */
static void add_scripts(struct text *page)
{
    text_add(page, "<script type=\"importmap\">{\"imports\":{");
    for (size_t i = 0; i < LENGTH(sources); i++) {
        if (!span_matches_any(span_of(sources[i].path), "*.js"))
            continue;
        char *named OWNED = format("%s//# sourceURL=%s\n", sources[i].text, sources[i].path);
        text_printf(page, "\n\"%s\":\"data:text/javascript;base64,", sources[i].path);
        text_add_base64(page, span_of(named));
        text_add(page, "\",");
    }
    json_close(page, "}}</script>\n<script type=\"module\">import 'scripts/main.js';</script>\n");
}

struct about {
    struct packer *packer;
    struct text summary;
};

/* The reading options in effect, but for the time, as they would be typed. */
static void add_arguments(struct text *json, const struct report *report)
{
    const struct selection *selection = &report->translation.selection;
    struct text words = {0};
    text_add_shell_word(&words, span_of(report->directory));
    if (selection->host) {
        text_add(&words, " --host ");
        text_add_shell_word(&words, span_of(selection->host));
    }
    for (const struct category_name *category = category_names; category->name; category++)
        if (selection->categories != CATEGORY_ALL && selection->categories & category->bit)
            text_printf(&words, " --category %s", category->name);
    if (selection->filter_text) {
        text_add(&words, " --filter ");
        text_add_shell_word(&words, span_of(selection->filter_text));
    }
    json_add_text(json, ",\"arguments\":", text_string(&words));
    text_free(&words);
}

static void write_about(void *context, struct text *json)
{
    struct about *about = context;
    struct report *report = about->packer->report;
    const struct selection *selection = &report->translation.selection;
    json_add_text(json, "{\"name\":", report->directory);
    add_arguments(json, report);
    EACH_ROW (row, &report->database,
              "SELECT key, value FROM meta WHERE key IN ('command', 'status', 'selection')") {
        json_add_text(json, ",", row_text(row, 0));
        json_add_text(json, ":", row_text(row, 1));
    }
    json_add_integer(
        json, ",\"wall\":",
        database_integer(&report->database, "SELECT value FROM meta WHERE key = 'wall_ns'"));
    json_add_integer(json, ",\"began\":", (int64_t)(report->run.start_realtime_ns / 1000000));
    json_add_integer(json, ",\"from\":", selection->from_ns);
    json_add_integer(
        json, ",\"until\":", selection->until_ns == INT64_MAX ? UNKNOWN : selection->until_ns);
    json_add_text(json, ",\"summary\":", text_string(&about->summary));
    text_printf(json, ",\"hasEvents\":%s,\"tables\":[",
                about->packer->has_events ? "true" : "false");
    EACH_TABLE (table)
        text_printf(json, "\"%s\",", table->name);
    json_close(json, "],\"apis\":[");
    for (const struct api *api = apis; api->name; api++)
        text_printf(json, "{\"name\":\"%s\",\"tone\":\"%s\",\"isPlumbing\":%s,\"drives\":%s},",
                    api->name, api->tone, api->is_plumbing ? "true" : "false",
                    api->marks_main_thread ? "true" : "false");
    json_close(json, "],\"metrics\":{");
    for (const struct metric *metric = metrics; metric->name; metric++) {
        json_add_text(json, "", metric->name);
        json_add_text(json, ":{\"label\":", metric->label);
        json_add_text(json, ",\"meaning\":", metric->meaning);
        text_add(json, "},");
    }
    json_close(json, "},\"contents\":{");
    text_add(json, text_string(&about->packer->contents));
    json_close(json, "}}");
}

static int pack_run(struct packer *packer)
{
    struct about about = {.packer = packer};
    struct database *database = &packer->report->database;
    if (packer->has_events && pack_timeline(packer))
        return -1;
    if (packer->options->has_source && packer->has_events)
        pack_sources(packer);
    else if (packer->options->has_source)
        say("the raw files of %s were deleted, so its page has no source",
            packer->report->directory);
    if (packer->run > 0 && pack_changes(packer))
        return -1;
    report_summary(packer->report, &about.summary);
    pack_query(packer, "notes", packer->room / 16,
               database_prepare(database, "SELECT kind, text FROM notes ORDER BY kind NOT IN "
                                          "('damage', 'lost', 'unseen'), rowid"));
    int result = pack_pictures(packer) || pack_tables(packer) ? -1 : 0;
    if (!result)
        dataset_add(packer, "about", SIZE_MAX, &(struct dataset_maker){&about, write_about, NULL});
    text_free(&about.summary);
    return result;
}

int viewer_write(struct report *reports, size_t count, const struct page_options *options,
                 struct output *output)
{
    text_add(&output->buffer, opening);
    add_styles(&output->buffer);
    text_add(&output->buffer, placeholder);
    for (size_t i = 0; i < count && !output->error; i++) {
        struct packer packer = {
            &reports[i],         options, output, i, count, !run_was_deleted(reports[i].directory),
            .room = ROOM / count};
        int result = pack_run(&packer);
        text_free(&packer.contents);
        if (result)
            return -1;
    }
    add_scripts(&output->buffer);
    return 0;
}
