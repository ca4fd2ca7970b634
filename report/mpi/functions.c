/* The `rank_functions` table: how each sampled function's time is spread over a job's ranks. */
#include "report/mpi/parts.h"

/* A sampled rank in which no sample fell into a function has had none of it. */
static const char spread[] =
    "INSERT INTO rank_functions WITH times AS (SELECT job, rank, function, module, sum(self_ns) AS"
    "  time_ns FROM functions JOIN (SELECT process, job FROM ranks) USING (process) WHERE event ="
    "  (SELECT min(event) FROM functions WHERE self_ns NOT NULL) GROUP BY 1, 2, 3, 4),"
    " sampled AS (SELECT DISTINCT job, rank FROM times),"
    " sizes AS (SELECT job, count(*) AS size FROM sampled GROUP BY 1),"
    " found AS (SELECT *, row_number() OVER (PARTITION BY job, function, module ORDER BY rank)"
    "  - 1 AS position FROM times WHERE time_ns > 0),"
    " places AS (SELECT job, rank, row_number() OVER (PARTITION BY job ORDER BY rank)"
    "  - 1 AS position FROM sampled),"
    " sums AS (SELECT job, function, module, count(*) AS ranks, min(time_ns) AS least,"
    "  sum(time_ns) AS whole, max(time_ns) AS most, heaviest(f.rank, time_ns) AS most_rank,"
    "  heaviest(f.rank, 1e18 / time_ns) AS least_rank, coalesce(min(iif(f.rank != p.rank,"
    "  position, NULL)), count(*)) AS first_gap FROM found f JOIN places p USING (job, position)"
    "  GROUP BY 1, 2, 3)"
    " SELECT sums.job, function, module, ranks, iif(ranks < size, 0, least), whole / size, most,"
    "  coalesce(places.rank, least_rank), most_rank FROM sums JOIN sizes USING (job)"
    " LEFT JOIN places ON (places.job, position) = (sums.job, first_gap)"
    " ORDER BY 1, most DESC, 2";

void rank_functions_fill(struct report *report)
{
    database_run(&report->database, "%s", spread);
}
