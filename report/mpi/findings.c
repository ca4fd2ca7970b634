/* Advice on MPI jobs: shared cores, unmatched messages and leaked requests. */
#include "report/mpi/parts.h"

#include "common/cpus.h"

#define MUCH_PREEMPTED 0.2 /* of a rank's time */
#define SITES_NAMED 5

struct affinity {
    int64_t rank;
    cpu_set_t cpus;
};

typedef VECTOR(struct affinity) affinity_list;

static bool is_within(const cpu_set_t *inner, const cpu_set_t *outer)
{
    cpu_set_t both;
    CPU_AND(&both, inner, outer);
    return CPU_EQUAL(&both, inner);
}

/* A set of CPUs is crowded when more ranks are confined to it than it has CPUs. */
static void keep_crowded(struct database *database, const affinity_list *ranks,
                         const cpu_set_t *cpus)
{
    int confined = 0;
    EACH (rank, *ranks)
        confined += is_within(&rank->cpus, cpus);
    EACH (rank, *ranks)
        if (confined > CPU_COUNT(cpus) && is_within(&rank->cpus, cpus))
            database_run(database, "INSERT OR IGNORE INTO crowded VALUES (%lld)",
                         (long long)rank->rank);
}

static void find_crowded_on_host(struct database *database, affinity_list *ranks)
{
    cpu_set_t all;
    CPU_ZERO(&all);
    EACH (rank, *ranks) {
        if (rank == ranks->items || !CPU_EQUAL(&rank->cpus, &rank[-1].cpus))
            keep_crowded(database, ranks, &rank->cpus);
        CPU_OR(&all, &all, &rank->cpus);
    }
    keep_crowded(database, ranks, &all);
    ranks->count = 0;
}

/* Fills the temporary table `crowded`. */
static void find_crowded(struct database *database, const struct job *job)
{
    affinity_list ranks = {0};
    EACH_ROW (row, database,
              "SELECT rank, cpus, host IS lead(host) OVER (ORDER BY host, cpus, rank) FROM ranks"
              " WHERE job = %lld AND cpus IS NOT NULL ORDER BY host, cpus, rank",
              (long long)job->number) {
        *PUSH(ranks) = (struct affinity){row_integer(row, 0), parse_cpus(row_text(row, 1))};
        if (!row_integer(row, 2))
            find_crowded_on_host(database, &ranks);
    }
    free(ranks.items);
}

/* The ranks that meet a condition, and their time in the run queue, per rank of the job. */
static int64_t list_preempted(struct database *database, const struct job *job,
                              const char *condition, struct rank_list *list)
{
    double preempted_ns = 0;
    bool known = false;
    EACH_ROW (row, database,
              "SELECT rank, preempted_ns FROM ranks WHERE job = %lld AND %s ORDER BY 1",
              (long long)job->number, condition) {
        rank_list_add(list, row_integer(row, 0), row_integer(row, 0));
        preempted_ns += sqlite3_column_double(row, 1);
        known |= row_integer(row, 1) != UNKNOWN;
    }
    return known ? (int64_t)(preempted_ns / (double)job->ranks) : UNKNOWN;
}

static void find_shared_cores(struct report *report, const struct job *job)
{
    struct database *database = &report->database;
    struct rank_list list = {0};
    char *kept_waiting OWNED =
        format("preempted_ns > %.2f * wall_ns AND preempted_ns > 1e7", MUCH_PREEMPTED);
    database_run(database, "DELETE FROM crowded");
    find_crowded(database, job);
    int64_t cost_ns = list_preempted(database, job, "rank IN crowded", &list);
    bool crowded = list.count > 0;
    if (!crowded)
        cost_ns = list_preempted(database, job, kept_waiting, &list);
    if (list.count == 0)
        return;
    char *names OWNED = rank_list_take(&list, 3);
    char *subject OWNED = format("%s%s shared cores%s", names, job->label,
                                 crowded ? "" : " with other threads or programs");
    finding_add(report,
                &(struct finding){UNKNOWN, "oversubscribed", subject, cost_ns,
                                  "that looks just like imbalance, so give each rank a core "
                                  "of its own before you trust the waits",
                                  .evidence = "ranks"});
}

static const struct mistake {
    const char *kind, *measure, *rule, *one, *many, *advice, *evidence;
} mistakes[] = {
    {"message", "unmatched", "unmatched", "message was never received",
     "messages were never received", "check the receiver's source, tag and communicator",
     "messages"},
    {"stray", "unmatched", "unmatched", "message came from no recorded send",
     "messages came from no recorded send", "the sender passed the tracer by", "messages"},
    {"leak", "count", "leak", "MPI request was never completed or freed",
     "MPI requests were never completed or freed",
     "end each with MPI_Wait, MPI_Test or MPI_Request_free", NULL},
};

static void find_mistakes(struct report *report, const struct job *job,
                          const struct mistake *mistake)
{
    EACH_ROW (
        row, &report->database,
        "WITH found AS (SELECT name, site, process, rank, peer, tag, %s AS number"
        "  FROM traffic_parts JOIN sites USING (process, site_id)" WITH_PROCESS
        "  WHERE kind = %Q AND number > 0 AND job = %lld),"
        " ranked AS (SELECT *, row_number() OVER (PARTITION BY name, site ORDER BY rank, peer,"
        "  tag) AS position, sum(number) OVER (PARTITION BY name, site) AS total FROM found)"
        " SELECT name, site, process, rank, peer, tag, total FROM ranked WHERE position = 1"
        " ORDER BY total DESC, name, site LIMIT %d",
        mistake->measure, mistake->kind, (long long)job->number, SITES_NAMED) {
        int64_t count = row_integer(row, 6);
        struct text message = {0};
        char *subject OWNED =
            format("%s %s", brief_count(count).text, count == 1 ? mistake->one : mistake->many);
        text_printf(&message, "%s%s%s, %son rank %s%s", row_text(row, 0),
                    row_text(row, 1) ? " in " : "", row_text(row, 1) ? row_text(row, 1) : "",
                    count == 1 ? "" : "first ", row_text(row, 3), job->label);
        if (mistake->evidence)
            text_printf(&message, " with rank %s and tag %s", row_text(row, 4), row_text(row, 5));
        text_printf(&message, "; %s", mistake->advice);
        finding_add(report, &(struct finding){row_integer(row, 2), mistake->rule, subject, UNKNOWN,
                                              text_string(&message), row_text(row, 1),
                                              .evidence = mistake->evidence});
        text_free(&message);
    }
}

/* An unseen message would pair all later ones wrongly, and its time would pass for computing. */
static bool saw_every_call(const struct run *run, const struct job *job)
{
    EACH (process, run->processes)
        if ((*process)->job == job->number && !process_saw_every_call(*process, CATEGORY_MPI))
            return false;
    return true;
}

void mpi_findings_add(struct report *report)
{
    struct database *database = &report->database;
    VECTOR(struct job) jobs = {0};
    EACH_ROW (row, database, "SELECT job, count(*), avg(wall_ns) FROM ranks GROUP BY 1")
        *PUSH(jobs) = (struct job){row_integer(row, 0), row_integer(row, 1),
                                   sqlite3_column_double(row, 2), ""};
    if (jobs.count == 0)
        return;
    /* The times of a job that hung tell only where each rank stopped. */
    bool hung = database_integer(database, "SELECT count(*) FROM findings WHERE rule = 'deadlock'");
    database_run(database, "CREATE TEMP TABLE crowded (rank INTEGER PRIMARY KEY)");
    EACH (job, jobs) {
        if (jobs.count > 1)
            job->label = pool_adopt(&report->pool, format(" of job %lld", (long long)job->number));
        if (job->ranks > 1 && !hung)
            find_shared_cores(report, job);
        if (job->ranks > 1 && !hung && saw_every_call(&report->run, job)) {

            blame_add_findings(report, job);
        }
        for (size_t i = 0; i < LENGTH(mistakes); i++)
            find_mistakes(report, job, &mistakes[i]);
    }
    database_run(database, "DROP TABLE crowded");
    free(jobs.items);
}
