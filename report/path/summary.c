/* The summary's first part: the longest things on the critical path, over all processes. */
#include "report/summary/summary.h"

#include "report/mpi/parts.h"
#include "report/path/path.h"

#define LEAST_SHARE 0.02
#define NAME_WIDTH 66

struct halving {
    const struct path_model *model;
    const struct path_row *row;
};

struct summary_plan {
    path_rows rows;
    size_t count; /* of those that are shown */
    struct halving halvings[SUMMARY_ROWS];
    struct change changes[SUMMARY_ROWS];
};

static void halve(void *context, const struct activity *activity, struct effect *effect)
{
    const struct halving *halving = context;
    const struct path_row *row = halving->row;
    const struct label *label = &halving->model->labels[activity->id];
    const enum activity_kind kind = activity->key.kind;
    bool same =
        kind == row->kind && label->name == row->label.name &&
        (kind == ACTIVITY_CODE || kind == ACTIVITY_KERNEL ||
         (label->name ? label->site == row->label.site : label->function == row->label.function));
    if (same)
        effect->scale = 0.5;
}

static int compare_numbers(const void *left, const void *right)
{
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

static bool ends_in_module(const char *site, const char *module)
{
    char *end OWNED = format(" (%s)", module);
    return site && strlen(site) >= strlen(end) &&
           strcmp(site + strlen(site) - strlen(end), end) == 0;
}

char *describe_owners(const struct path_model *model, const struct path_row *row)
{
    struct map times = {0};
    struct rank_list list = {0};
    VECTOR(int64_t) ranks = {0};
    const struct process *most = NULL;
    double most_ns = 0;
    EACH (activity, row->activities)
        if ((*activity)->key.process)
            *(double *)map_value(&times, (uintptr_t)(*activity)->key.process, sizeof(double)) +=
                (*activity)->path_ns;
    EACH_SLOT (slot, times) {
        if (*(double *)slot->value > most_ns) {
            most_ns = *(double *)slot->value;
            most = (const struct process *)slot->key;
        }
    }
    EACH_SLOT (slot, times)
        if (most && most->rank != UNKNOWN &&
            ((const struct process *)slot->key)->job == most->job &&
            *(double *)slot->value * 4 >= most_ns)
            *PUSH(ranks) = ((const struct process *)slot->key)->rank;
    SORT(ranks, compare_numbers);
    EACH (rank, ranks)
        rank_list_add(&list, *rank, *rank);
    free(ranks.items);
    map_clear(&times, free);
    if (list.count > 0)
        return rank_list_take(&list, 2);
    bool is_another =
        most && most->program &&
        !span_is(span_of(model->report->run.processes.items[0]->program), most->program);
    return (is_another || (most && most->program && model->has_ranks)) &&
                   !span_is(span_of(row->label.name), most->program) &&
                   !ends_in_module(row->label.site, most->program)
               ? format("%s", most->program)
               : NULL;
}

void plan_path_summary(struct path_model *model)
{
    struct summary_plan *plan = model->summary = allocate(sizeof *plan);
    plan->rows = path_rows_of(model, false, NULL, NULL);
    EACH (row, plan->rows) {
        if (plan->count == SUMMARY_ROWS || row->path_ns <= 0 ||
            (plan->count > 0 && row->path_ns < LEAST_SHARE * (double)model->wall_ns))
            break;
        plan->halvings[plan->count] = (struct halving){model, row};
        plan->changes[plan->count] =
            (struct change){halve, .context = &plan->halvings[plan->count]};
        plan->count++;
    }
    model->deferred = plan->changes;
    model->deferred_count = plan->count;
}

void add_path_summary(struct path_model *model)
{
    struct database *database = &model->report->database;
    struct summary_plan *plan OWNED = model->summary;
    path_model_replay(model, NULL, 0);
    sqlite3_stmt *inserter = database_inserter(database, "path_summary");
    for (size_t i = 0; i < plan->count; i++) {
        const struct path_row *row = &plan->rows.items[i];
        const int64_t predicted_ns = plan->changes[i].predicted_ns;
        char *text OWNED = describe_row(row->kind, &row->label),
                   *who OWNED = describe_owners(model, row);
        bool can_change = predicted_ns != UNKNOWN && row->kind != ACTIVITY_CPU_WAIT &&
                          row->activities.items[0]->key.process;
        int64_t saving_ns = can_change ? model->graph.end_ns - predicted_ns : 0;
        INSERT(database, inserter, text_cell(text), text_cell(who),
               integer_cell((int64_t)row->path_ns),
               integer_cell(!can_change     ? UNKNOWN
                            : saving_ns > 0 ? saving_ns
                                            : 0),
               integer_cell(path_is_doubtful(model)));
    }
    sqlite3_finalize(inserter);
    double command_ns = 0;
    char *command OWNED = model->has_ranks ? NULL : longest_command(model, &command_ns);
    if (command && command_ns >= LEAST_SHARE * (double)model->wall_ns)
        database_run(
            database,
            "INSERT INTO meta VALUES ('longest_command', %Q), ('longest_command_ns', %lld)",
            command, (long long)command_ns);
    path_rows_free(&plan->rows);
}

static void add_path(struct summary *summary)
{
    double wall_ns = (double)database_integer(summary->database, "SELECT sum(path_ns) FROM path");
    int rows = 0;
    bool is_doubtful = false;
    EACH_ROW (
        row, summary->database,
        "SELECT iif(length(text || who) > %d, substr(text, 1, %d - length(who)) || '...', text)"
        " || coalesce(', ' || who, ''), path_ns, saving_ns, is_doubtful FROM"
        " (SELECT *, substr(owners, 1, 24) AS who FROM path_summary) LIMIT %d",
        NAME_WIDTH - 2, NAME_WIDTH - 5, summary->rows + 1) {
        if (rows++ == 0)
            summary_add(summary, "\n%-*s %10s %17s\n", NAME_WIDTH + 2, "CRITICAL PATH",
                        "of the run", "2x faster saves");
        summary_add(summary, "  ");
        summary_field(summary, row_text(row, 0), NAME_WIDTH, true);
        summary_add(summary, " %9.0f%% %17s\n", percent(sqlite3_column_double(row, 1), wall_ns),
                    duration_at(row, 2).text);
        is_doubtful = row_integer(row, 3) == 1;
    }
    EACH_ROW (row, summary->database,
              "SELECT value, (SELECT value + 0 FROM meta WHERE key = 'longest_command_ns') FROM "
              "meta WHERE key = 'longest_command'") {
        char *line OWNED =
            format("%s, %.0f%%", row_text(row, 0), percent(sqlite3_column_double(row, 1), wall_ns));
        summary_line(summary, "  Its longest command: ", line);
    }
    if (is_doubtful)
        summary_add(summary, "  Threads waited long for a CPU, so all savings are doubtful.\n");
}

const struct summary_part path_summary[] = {{5, add_path}, {0}};
