/* The columns that counters get in dispatches and kernels. */
#include "report/opencl/opencl.h"

size_t counter_column(const struct opencl *opencl, struct span name)
{
    size_t column = 0;
    while (column < opencl->counters.count &&
           !span_is_keyword(name, opencl->counters.items[column]))
        column++;
    return column;
}

static bool is_column_name(struct span name)
{
    EACH_TABLE (table)
        for (const struct column *column = table->columns; table->counters && column->name;
             column++)
            if (span_is_keyword(name, column->name))
                return true;
    return false;
}

static void add_counter(struct opencl *opencl, struct span name)
{
    if (counter_column(opencl, name) < opencl->counters.count || is_column_name(name))
        return;
    if (opencl->counters.count == MAX_COUNTER_COLUMNS) {
        opencl->lacks_counters = true;
        return;
    }
    char *kept = *PUSH(opencl->counters) = must(strndup(name.data, name.size));
    database_run(opencl->database, "INSERT INTO dispatch_counters VALUES (%Q)", kept);
}

/* A counter that was asked for by name has its column, even when it could not be read. */
void counters_find(struct opencl *opencl)
{
    const struct report *report = opencl->report;
    if (!(report->translation.selection.categories & CATEGORY_GPU_PROFILE))
        return;
    EACH_SELECTED (process, report)
        EACH (function, (*process)->functions)
            if (function_has_command_counters(*function))
                for (unsigned i = 1; i < (*function)->prototype.count; i++)
                    add_counter(opencl, (*function)->prototype.parameters[i].name);
    EACH (missing, report->run.unmeasured)
        if (missing->requested)
            add_counter(opencl, span_of(missing->event));
}
