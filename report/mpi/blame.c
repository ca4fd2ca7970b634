/*
 * Advice on waits. A rank that is late may only have been waiting itself, so the blame follows the
 * chain of waits to a rank that was computing.
 */
#include "report/calls/call_stacks.h"
#include "report/mpi/parts.h"

#define SITES_NAMED 3
#define WORTH_NAMING 0.02 /* of the job's time */
#define MAX_CHAIN_BITS 24

struct rank_blame {
    int64_t process, rank;
    double compute_ns, wait_ns;
    struct rank_blame *root_cause; /* where its own longest wait leads; else itself */
    bool is_root_cause;            /* a chain ends here */
    double blamed_ns, passed_on_ns;
};

struct blame {
    struct report *report;
    const struct job *job;
    VECTOR(struct rank_blame) ranks; /* by rank */
    struct map by_process;
};

static const struct advice {
    const char *kind, *rule, *text;
} advice[] = {
    {"late_sender", "late_sender",
     "the ranks work one after another: send earlier, or do other work before this call"},
    {"late_receiver", "late_receiver",
     "post the receive before the work that delays it, or send without waiting"},
    {"collective", "late_collective",
     "if the result is not needed at once, do other work before waiting for it"},
};

static struct rank_blame *rank_at(const struct blame *blame, sqlite3_stmt *row, int column)
{
    return map_get(&blame->by_process, (uint64_t)row_integer(row, column));
}

static void find_root_causes(struct blame *blame)
{
    struct database *database = &blame->report->database;
    long long job = blame->job->number;
    EACH_ROW (row, database,
              "SELECT process, rank, compute_ns, wait_ns FROM ranks WHERE job = %lld", job)
        *PUSH(blame->ranks) = (struct rank_blame){row_integer(row, 0), row_integer(row, 1),
                                                  .compute_ns = sqlite3_column_double(row, 2),
                                                  .wait_ns = sqlite3_column_double(row, 3)};
    EACH (rank, blame->ranks)
        map_set(&blame->by_process, (uint64_t)rank->process, rank->root_cause = rank);
    EACH_ROW (row, database,
              "SELECT process, cause, max(wait_ns) FROM (SELECT process, cause, total(wait_ns) AS"
              " wait_ns FROM delays WHERE job = %lld GROUP BY 1, 2) GROUP BY 1",
              job) {
        struct rank_blame *waiter = rank_at(blame, row, 0), *cause = rank_at(blame, row, 1);
        if (!waiter || !cause)
            continue;
        waiter->root_cause = cause;
        cause->is_root_cause |= cause->wait_ns * 2 < sqlite3_column_double(row, 2);
    }
    /* Each round doubles the length of the chains that have been followed. */
    for (int round = 0; round < MAX_CHAIN_BITS; round++)
        EACH (rank, blame->ranks)
            if (!rank->root_cause->is_root_cause)
                rank->root_cause = rank->root_cause->root_cause;
}

static void charge(struct rank_blame *cause, double wait_ns)
{
    struct rank_blame *root_cause = cause->root_cause;
    bool passed_on = root_cause->is_root_cause && cause->wait_ns * 2 >= wait_ns &&
                     (root_cause->compute_ns - cause->compute_ns) * 2 >= wait_ns;
    (passed_on ? root_cause : cause)->blamed_ns += wait_ns;
    root_cause->passed_on_ns += passed_on ? wait_ns : 0;
}

/* `condition` chooses rows of `delays`. Returns who is most to blame, and lists those who waited.
 */
static const struct rank_blame *share_blame(struct blame *blame, const char *condition,
                                            double mean_ns, struct rank_list *waiters)
{
    struct database *database = &blame->report->database;
    const struct rank_blame *worst = blame->ranks.items;
    EACH (rank, blame->ranks)
        rank->blamed_ns = rank->passed_on_ns = 0;
    EACH_ROW (row, database,
              "SELECT process, cause, total(wait_ns) FROM delays WHERE %s GROUP BY 1, 2", condition)
        if (rank_at(blame, row, 1))
            charge(rank_at(blame, row, 1), sqlite3_column_double(row, 2));
    EACH (rank, blame->ranks)
        worst = rank->blamed_ns > worst->blamed_ns ? rank : worst;
    EACH_ROW (row, database,
              "SELECT rank FROM delays WHERE %s GROUP BY 1 HAVING total(wait_ns) * 4 >= %f",
              condition, mean_ns)
        rank_list_add(waiters, row_integer(row, 0), row_integer(row, 0));
    return worst;
}

static void add_finding(struct blame *blame, const struct advice *kind, const char *function,
                        const char *site, double total_ns)
{
    const struct job *job = blame->job;
    struct rank_list waiters = {0};
    struct text subject = {0}, message = {0};
    char *condition = must(sqlite3_mprintf("job = %lld AND kind = %Q AND name = %Q AND site IS %Q",
                                           (long long)job->number, kind->kind, function, site));
    const struct rank_blame *worst =
        share_blame(blame, condition, total_ns / (double)job->ranks, &waiters);
    bool has_one_cause = worst->blamed_ns > 0.6 * total_ns;
    const char *verb = waiters.count == 1 ? "waits" : "wait";
    char *names OWNED = rank_list_take(&waiters, 3);
    char *late_site OWNED = database_text(
        &blame->report->database,
        "SELECT sites.site FROM (SELECT cause_site_id FROM delays WHERE %s AND cause = %lld"
        " GROUP BY 1 ORDER BY total(wait_ns) DESC, 1 LIMIT 1)"
        " JOIN sites ON process = %lld AND site_id = cause_site_id",
        condition, (long long)worst->process, (long long)worst->process);
    text_printf(&subject, "%s%s %s for ", names, job->label, verb);
    text_printf(&subject, has_one_cause ? "rank %lld" : "several ranks", (long long)worst->rank);
    text_printf(&message, "%s%s%s", function, site ? " in " : "", site ? site : "");
    if (has_one_cause && worst->passed_on_ns * 10 > total_ns)
        text_add(&message, ", partly through ranks that it held up");
    text_add(&message, "; ");
    if (has_one_cause && late_site && !span_is(span_of(site), late_site))
        text_printf(&message, "rank %lld is late at %s: ", (long long)worst->rank, late_site);
    text_add(&message, kind->text);
    finding_add(blame->report,
                &(struct finding){has_one_cause ? worst->process : UNKNOWN, kind->rule,
                                  text_string(&subject), (int64_t)total_ns, text_string(&message),
                                  site, .evidence = "waits"});
    text_free(&subject);
    text_free(&message);
    sqlite3_free(condition);
}

void blame_add_findings(struct report *report, const struct job *job)
{
    struct blame blame = {.report = report, .job = job};
    database_run(
        &report->database,
        "CREATE TEMP TABLE IF NOT EXISTS delays AS SELECT job, kind, name,"
        " coalesce(wait_site, site) AS site, process, rank, cause, cause_site_id, total(wait_ns) "
        "AS wait_ns FROM traffic_parts"
        " JOIN sites USING (process, site_id)" WITH_WAIT_SITE WITH_PROCESS
        " WHERE cause IS NOT NULL GROUP BY 1, 2, 3, 4, 5, 6, 7, 8;"
        "CREATE INDEX IF NOT EXISTS temp.delays_by_site ON delays (job, kind, name, site)");
    find_root_causes(&blame);
    for (size_t i = 0; i < LENGTH(advice) && blame.ranks.count > 0; i++)
        EACH_ROW (row, &report->database,
                  "SELECT name, site, total(wait_ns) AS total FROM delays WHERE job = %lld AND"
                  " kind = %Q GROUP BY 1, 2 HAVING total >= %f ORDER BY 3 DESC, 1, 2 LIMIT %d",
                  (long long)job->number, advice[i].kind,
                  WORTH_NAMING * job->wall_ns * (double)job->ranks, SITES_NAMED)
            add_finding(&blame, &advice[i], row_text(row, 0), row_text(row, 1),
                        sqlite3_column_double(row, 2));
    free(blame.ranks.items);
    map_clear(&blame.by_process, NULL);
}
