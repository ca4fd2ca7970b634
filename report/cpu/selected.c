/* The samples that a report is about. */
#include "report/cpu/cpu.h"
#include "support/messages.h"

struct symbols *report_sample_symbols(struct report *report)
{
    symbols_use_kernel(report->symbols, report->translation.kallsyms_path,
                       report->translation.vmlinux_path);
    return report->symbols;
}

char *report_sampled_event(struct report *report)
{
    struct database *database = &report->database;
    const char *wanted = report->translation.sampled_event;
    char *all OWNED = database_text(
        database, "SELECT group_concat(event, ', ') FROM (SELECT DISTINCT event FROM functions)");
    char *event = database_text(database,
                                "SELECT event FROM functions WHERE event = coalesce(%Q, event) "
                                "COLLATE NOCASE ORDER BY self_ns IS NULL, event LIMIT 1",
                                wanted);
    if (!all)
        fail("%s has no CPU samples (%s)", report->directory,
             report->path ? "record it with --sample, where `calltap info` allows that"
                          : "select more of it, or record it with --sample");
    else if (!event)
        fail("%s has no samples of '%s' (choose from %s)", report->directory, wanted, all);
    else if (!wanted && strcmp(all, event) != 0)
        say("these are the samples of %s (choose with --event from %s)", event, all);
    return event;
}

bool report_has_sampled_module(struct report *report, const char *event)
{
    const char *wanted = report->translation.sampled_module;
    if (!wanted ||
        database_integer(&report->database,
                         "SELECT count(*) FROM functions WHERE event = %Q AND module = %Q", event,
                         wanted) > 0)
        return true;
    char *hottest OWNED =
        database_text(&report->database,
                      "SELECT group_concat(module, ', ') FROM (SELECT module FROM functions WHERE "
                      "event = %Q GROUP BY 1 ORDER BY sum(self_samples) DESC LIMIT 8)",
                      event);
    fail("%s has no samples in '%s' (give --module a base name: %s)", report->directory, wanted,
         hottest ? hottest : "there is none");
    return false;
}
