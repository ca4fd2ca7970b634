#include "report/calls/call_stacks.h"

#include "analysis/symbols/stacks.h"

char *call_stack_text(struct symbols *symbols, const struct site *site)
{
    struct text text = {0};
    if (!site->stack || site->stack->is_near)
        return NULL;
    text_add_stack(&text, stack_of_site(symbols, site));
    return text_take(&text);
}

void wait_site_add(struct report *report, const struct process *process, uint32_t site_id)
{
    const struct site *site = &process->sites.items[site_id];
    if (!site->stack ||
        database_integer(&report->database,
                         "SELECT count(*) FROM wait_sites WHERE process = %u AND site_id = %u",
                         process->number, site_id) > 0)
        return;
    struct text stack = {0};
    if (!site->stack->is_near)
        text_add_stack_briefly(&stack, stack_of_site(report->symbols, site));
    database_run(&report->database, "INSERT INTO wait_sites VALUES (%u, %u, %Q, nullif(%Q, ''))",
                 process->number, site_id, symbols_wait_site(report->symbols, site),
                 text_string(&stack));
    text_free(&stack);
}

static bool has_stacks(struct report *report)
{
    EACH_SELECTED (process, report)
        EACH (site, (*process)->sites)
            if (site->stack && !site->stack->is_near)
                return true;
    return false;
}

void add_call_stacks(struct report *report)
{
    struct database *database = &report->database;
    if (!has_stacks(report))
        return;
    sqlite3_stmt *rows = database_inserter(database, "call_stacks");
    EACH_ROW (row, database,
              "SELECT process, site_id, sum(count), sum(total_ns), max(max_ns) FROM call_parts"
              " GROUP BY 1, 2 ORDER BY 1, 4 DESC, 2") {
        const struct process *process = report->run.processes.items[row_integer(row, 0) - 1];
        const struct site *site = &process->sites.items[row_integer(row, 1)];
        char *stack OWNED = call_stack_text(report->symbols, site);
        if (stack)
            INSERT(database, rows, PROCESS_CELLS(process), integer_cell(row_integer(row, 1)),
                   text_cell(site->function->name), integer_cell(row_integer(row, 2)),
                   integer_cell(row_integer(row, 3)), integer_cell(row_integer(row, 4)),
                   text_cell(stack));
    }
    sqlite3_finalize(rows);
    database_run(database, "CREATE INDEX stack_ids ON call_stacks (process, stack_id)");
}
