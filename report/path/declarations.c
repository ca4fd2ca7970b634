#include "report/path/path.h"

#include "support/directories.h"

static const struct column path[] = {
    PROCESS_COLUMNS,
    TEXT("kind", KEY, "`code`, `kernel`, `transfer`, `call`, `network`, `blocked` or `cpu_wait`"),
    TEXT("name", KEY,
         "The user's function, the kernel or the call. Code with no samples goes by the sites "
         "around it"),
    TEXT("site", KEY, "The line that took most of the time, or where it was called"),
    INTEGER("path_ns", MEASURE, "Its time on the path. These add up to the run's wall time"),
    TEXT("callee", DETAIL, "A library's function in which the code spent most of that"),
    TEXT("caller", DETAIL, "Of a function that has several callers, the one for most of that"),
    {0},
};

static const struct table tables[] = {
    {"path", "process and thing on the [critical path](path.md), longest first", path,
     .order = "path_ns DESC", .gaps = GAP_EVENTS | GAP_FACTS | GAP_SAMPLES,
     .notes = "The kinds are:\n"
              "- `code` is your own code, or a library's function that it called. In a stripped "
              "or packaged program, the row names the innermost function that has a name.\n"
              "- `kernel` and `transfer` are time on an OpenCL device.\n"
              "- `call` is a traced call that waited for nobody, such as `clBuildProgram`, or "
              "the start of a thread, a process or a kernel. `omp_idle` is an OpenMP thread "
              "waking up.\n"
              "- `network` is time in MPI after the other side was ready.\n"
              "- `blocked` is a sleep, or a wait for something outside the run, such as a disk "
              "or a client.\n"
              "- `cpu_wait` is time in which a thread was ready to run and had no CPU, or was "
              "in MPI while the other side had none."},
    {0},
};

static void add_rows(struct path_model *model)
{
    struct database *database = &model->report->database;
    sqlite3_stmt *inserter = database_inserter(database, "path");
    path_rows rows = path_rows_of(model, true, NULL, NULL);
    int64_t unrounded_ns = model->wall_ns;
    EACH (row, rows)
        unrounded_ns -= (int64_t)row->path_ns;
    EACH (row, rows) {
        const struct process *process = row->process;
        int64_t path_ns = (int64_t)row->path_ns + (row == rows.items ? unrounded_ns : 0);
        const struct cell none = {0}, unowned[] = {none, none, none, none};
        const struct cell *who = process ? (const struct cell[]){PROCESS_CELLS(process)} : unowned;
        if (path_ns > 0)
            INSERT(database, inserter, who[0], who[1], who[2], who[3],
                   text_cell(activity_kind_names[row->kind]), text_cell(row->label.name),
                   text_cell(row->label.site), integer_cell(path_ns), text_cell(row->label.callee),
                   text_cell(row->label.caller));
    }
    path_rows_free(&rows);
    sqlite3_finalize(inserter);
}

static void begin_model(void *state)
{
    struct report *report = state;
    if (report->translation.selection.categories == CATEGORY_ALL && report->run.processes.count > 0)
        report->model = path_model_begin(report, NULL);
}

/* The findings, which come last, add the summary and free the model. */
static void finish(void *state)
{
    struct report *report = state;
    int error = 0;
    database_run(&report->database, "CREATE TABLE path_summary (text TEXT, owners TEXT, path_ns "
                                    "INTEGER, saving_ns INTEGER, is_doubtful INTEGER)");
    if (!report->model)
        return;
    report->model = path_model_finish(report->model, &error);
    if (error) {
        note_add(report, "unmeasured", 0,
                 "the critical path (cannot use a temporary file in %s: %s; set TMPDIR, and add "
                 "--retranslate)",
                 temporary_directory(), strerror(-error));
        return;
    }
    add_rows(report->model);
    plan_path_summary(report->model);
    add_path_findings(report->model);
}

static const struct picture pictures[] = {
    {"path", "path",
     "SELECT text, owners, path_ns, saving_ns, is_doubtful,"
     " (SELECT sum(path_ns) FROM path) AS wall_ns FROM path_summary"},
    {0},
};

const struct topic path_topic = {tables,
                                 .fill_first = begin_model,
                                 .finish = finish,
                                 .summary = path_summary,
                                 .pictures = pictures,
                                 .rules = path_rules};
