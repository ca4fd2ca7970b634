/* Merging like findings, and putting all in order. */
#include "report/findings/findings.h"

#include "analysis/symbols/own_code.h"
#include "report/path/path.h"

static const struct rule *rule_named(const char *name)
{
    static const struct rule unknown = {.fix = FIX_UNKNOWN};
    EACH_TOPIC (topic)
        for (const struct rule *rule = topic->rules; rule && rule->name; rule++)
            if (strcmp(rule->name, name) == 0)
                return rule;
    return &unknown;
}

static const char *keep(struct report *report, const char *text)
{
    return text ? pool_adopt(&report->pool, format("%s", text)) : NULL;
}

static void add_sites(struct report *report, struct advice *advice, int64_t rowid, const char *site)
{
    struct graph *graph = report->model ? &report->model->graph : NULL;
    if (graph && site)
        map_set(&advice->sites, (uintptr_t)graph_text(graph, site), advice);
    if (graph && advice->rule->sites)
        EACH_ROW (row, &report->database,
                  "WITH f AS (SELECT * FROM findings WHERE rowid = %lld) %s", (long long)rowid,
                  advice->rule->sites) {
            map_set(&advice->sites, (uintptr_t)graph_text(graph, row_text(row, 0)), advice);
            if (sqlite3_column_count(row) > 1)
                advice->calls = graph_text(graph, row_text(row, 1));
        }
}

/* Findings are alike when other processes of one program have the same words at the same site,
 * numbers apart. */
static char *likeness(sqlite3_stmt *row)
{
    struct text key = {0};
    for (const char *letter = row_text(row, 3); letter && *letter; letter++)
        if (!strchr("0123456789.,", *letter))
            text_add_char(&key, *letter);
    if (!row_text(row, 6) || !row_text(row, 8))
        text_printf(&key, "\n%lld", (long long)row_integer(row, 0));
    text_printf(&key, "\n%s\n%s\n%s", row_text(row, 2), row_text(row, 6) ? row_text(row, 6) : "",
                row_text(row, 8) ? row_text(row, 8) : "");
    return text_take(&key);
}

static advice_list read_findings(struct report *report)
{
    advice_list list = {0};
    struct dictionary indexes = {0};
    EACH_ROW (row, &report->database,
              "SELECT f.rowid, process, rule, subject, cost_ns, message, site, cause, program FROM "
              "findings f"
              " LEFT JOIN processes USING (process) ORDER BY cost_ns DESC, f.rowid") {
        char *key OWNED = likeness(row);
        struct dictionary_entry *entry = dictionary_add(&indexes, span_of(key));
        const int64_t process = row_integer(row, 1), cost_ns = row_integer(row, 4);
        struct advice *advice = entry->value ? &list.items[(uintptr_t)entry->value - 1] : NULL;
        if (!advice || map_get(&advice->processes, (uint64_t)process)) {
            *(advice = PUSH(list)) = (struct advice){rule_named(row_text(row, 2)),
                                                     row_integer(row, 0),
                                                     keep(report, row_text(row, 3)),
                                                     keep(report, row_text(row, 6)),
                                                     keep(report, row_text(row, 7)),
                                                     .cost_ns = cost_ns,
                                                     .saving_ns = UNKNOWN};
            text_add(&advice->message, row_text(row, 5));
            entry->value = (void *)list.count;
        } else if (cost_ns != UNKNOWN && advice->cost_ns < INT64_MAX / 2 &&
                   cost_ns < INT64_MAX / 2) {
            advice->cost_ns += cost_ns;
        }
        if (process != UNKNOWN)
            map_set(&advice->processes, (uint64_t)process, report);
        add_sites(report, advice, row_integer(row, 0), row_text(row, 6));
    }
    dictionary_clear(&indexes, NULL);
    return list;
}

/* These only pass a call on. PyOpenCL does more: it raises errors, and releases objects itself. */
#define THIN_BINDINGS \
    "libffi*,_ctypes*,_cffi*,libjnidispatch*,libJOCL*,libjocl*,liblwjgl*,libbridj*"

/* Whichever line of the user's led there, that line cannot reach what the library holds. */
static bool is_made_by_package(struct symbols *symbols, const struct site *site)
{
    const struct frame *frame = frame_of_site(symbols, site);
    return frame && !frame_is_in_users_binary(frame) &&
           !span_matches_any(span_base_name(span_of(site->module->path)), THIN_BINDINGS);
}

/* An installed library's failed probes and unreleased objects are not the user's to mend. */
static bool is_a_librarys(struct report *report, const struct advice *advice)
{
    bool found = false, all = true;
    EACH_ROW (row, &report->database,
              "SELECT process, site_id FROM sites WHERE site = %Q AND process ="
              " (SELECT process FROM findings WHERE rowid = %lld)",
              advice->site, (long long)advice->rowid) {
        const struct process *process = report->run.processes.items[row_integer(row, 0) - 1];
        const struct site *site = &process->sites.items[row_integer(row, 1)];
        struct stack *stack = stack_of_site(report->symbols, site);
        found = true;
        all &= stack && site->module &&
               strstr(span_base_name(span_of(site->module->path)).data, ".so") &&
               (is_made_by_package(report->symbols, site) ||
                !own_code_of(report->symbols, stack).is_users);
    }
    return found && all;
}

enum urgency { DEADLOCK, ERROR, SAVES_MUCH, MAY_SAVE_MUCH, MINOR };

/* A deadlock, which has no end, comes before the other errors. No fix saves more than the cost. */
static enum urgency urgency_of(const struct report *report, const struct advice *advice)
{
    const double much_ns = WORTH_SHOWING * (double)(report->model ? report->model->wall_ns : 0);
    if (advice->saving_ns != UNKNOWN)
        return report->model && (double)advice->saving_ns >= much_ns ? SAVES_MUCH : MINOR;
    if (advice->rule->fix == FIX_ERROR)
        return strcmp(advice->rule->name, "deadlock") == 0 ? DEADLOCK : ERROR;
    return advice->cost_ns == UNKNOWN || (double)advice->cost_ns >= much_ns ? MAY_SAVE_MUCH : MINOR;
}

static void write_finding(struct report *report, struct advice *advice)
{
    if (advice->processes.count > 1)
        text_printf(&advice->message, "; likewise in %zu more %s", advice->processes.count - 1,
                    advice->processes.count > 2 ? "processes" : "process");
    database_run(&report->database,
                 "INSERT INTO ranked SELECT process, host, pid, rank, rule, subject, nullif(%lld, "
                 "%lld), %Q, site, evidence,"
                 " nullif(%lld, %lld), coalesce(%Q, site), %d FROM findings WHERE rowid = %lld",
                 (long long)advice->cost_ns, (long long)UNKNOWN, text_string(&advice->message),
                 (long long)advice->saving_ns, (long long)UNKNOWN, advice->cause,
                 urgency_of(report, advice), (long long)advice->rowid);
}

void findings_rank(struct report *report)
{
    struct database *database = &report->database;
    advice_list list = read_findings(report);
    if (report->model)
        find_savings(report->model, &list);
    database_run(database,
                 "CREATE TEMP TABLE ranked AS SELECT *, 0 AS urgency FROM findings WHERE 0");
    EACH (advice, list) {
        if (advice->rule->yields_to_libraries && advice->site && is_a_librarys(report, advice))
            advice->saving_ns = 0;
        if (!advice->is_dropped)
            write_finding(report, advice);
        text_free(&advice->message);
        map_clear(&advice->processes, NULL);
        map_clear(&advice->sites, NULL);
    }
    database_run(
        database,
        "INSERT INTO meta SELECT 'major_findings', count(*) FROM ranked WHERE urgency < %d", MINOR);
    database_run(database, "DELETE FROM findings; INSERT INTO findings SELECT process, host, pid, "
                           "rank, rule, subject, cost_ns, message,"
                           " site, evidence, saving_ns, cause FROM ranked ORDER BY urgency, "
                           "saving_ns DESC, rowid; DROP TABLE ranked");
    free(list.items);
}
