/* `thread_routines`: the function that each thread was started for. */
#include "analysis/symbols/frames.h"
#include "report/database/building.h"

/* What starts a thread for std::thread, Python and Java, and what has no name. */
#define STARTERS \
    "std::*,* std::*,execute_native_thread_routine,*.so*,0x*,*+0x*," \
    "pythread_wrapper,_bootstrap*,thread_native_entry,java_start,Thread.run*,*$$Lambda*"

static bool is_starter(struct span function)
{
    return function.size == 0 || function.data[0] == '[' || span_matches_any(function, STARTERS);
}

/* The outermost function inside std::thread's own, or else nothing. */
static struct span routine_in_stack(const char *stack)
{
    struct span rest = span_of(stack), function;
    bool started = false;
    while (span_next(&rest, ";", &function)) {
        /* Python's Thread.run calls the target. */
        if (started && !is_starter(function) && !(rest.size > 0 && span_is(function, "run")))
            return function;
        started |= span_matches_any(function, "*std::*thread*,execute_native_thread_routine,"
                                              "*libstdc++.so*,_bootstrap,Thread.run");
    }
    return (struct span){"", 0};
}

/* For the threads that have no routine yet, from the stack with the most samples. */
static void add_from_samples(struct database *database)
{
    database_run(database,
                 "CREATE TEMP TABLE usual_stacks AS SELECT process, tid, stack_id, max(samples)"
                 " FROM (SELECT process, tid, stack_id, sum(samples) AS samples FROM stack_parts"
                 "  WHERE (process, tid) IN (SELECT process, tid FROM thread_routines"
                 "   WHERE routine IS NULL) GROUP BY 1, 2, 3) GROUP BY 1, 2");
    sqlite3_stmt *rows = database_inserter(database, "thread_routines");
    EACH_ROW (row, database,
              "SELECT process, tid, stack FROM usual_stacks JOIN stack_names USING (stack_id)")
        INSERT(database, rows, integer_cell(row_integer(row, 0)), integer_cell(row_integer(row, 1)),
               span_cell(routine_in_stack(row_text(row, 2))));
    sqlite3_finalize(rows);
    database_run(database, "DROP TABLE usual_stacks");
}

void add_thread_routines(struct report *report)
{
    struct database *database = &report->database;
    bool lacks_some = false;
    database_run(database, "CREATE TABLE thread_routines (process INTEGER, tid INTEGER,"
                           " routine TEXT, PRIMARY KEY (process, tid))");
    sqlite3_stmt *rows = database_inserter(database, "thread_routines");
    EACH_SELECTED (process, report) {
        EACH (thread, (*process)->thread_list) {
            if ((*thread)->tid == (int64_t)(*process)->pid)
                continue;
            const struct frame *frame = frame_of_site(report->symbols, &(*thread)->routine);
            const char *name = frame && frame->symbol ? frame->function->name : NULL;
            bool known = !is_starter(span_of(name));
            lacks_some |= !known;
            INSERT(database, rows, integer_cell((*process)->number), integer_cell((*thread)->tid),
                   text_cell(known ? name : NULL));
        }
    }
    sqlite3_finalize(rows);
    if (lacks_some)
        add_from_samples(database);
}
