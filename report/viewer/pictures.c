/* The sums behind the page's charts. They are of whole tables, which the page may lack. */
#include "report/viewer/datasets.h"

#define SHARE_OF_ROOM 8 /* no picture takes more than one in this many of the bytes left */

#define MATRIX_SIDE "128" /* more ranks than this share a row and a column */

/* The stacks of a query of `process, event, stack, weight`, under their programs. */
#define FLAME(query) \
    "SELECT event, coalesce(program, 'process') || ';' || stack AS stack, sum(weight) AS weight," \
    " sum(sum(weight)) OVER (PARTITION BY event) AS whole FROM (" query ")" \
    " JOIN (SELECT process, program FROM processes) USING (process) WHERE weight > 0" \
    " GROUP BY 1, 2 ORDER BY sum(weight) * 1.0 / whole DESC"

static const struct {
    const char *name, *table, *query;
} pictures[] = {
    /* Tallied calls have no thread, and count for the main one, as in the summary. */
    {"time", "processes",
     "SELECT f.process, rank, program, wall_ns, activity, sum(time_ns) AS time_ns FROM focus f"
     " LEFT JOIN thread_time t ON t.process = f.process AND activity IS NOT NULL"
     " AND (t.tid = f.tid OR t.tid IS NULL AND activity != 'idle')"
     " GROUP BY f.process, activity ORDER BY rank, f.process"},
    {"calls", "calls",
     "SELECT function, activity, sum(count) AS count, sum(time_ns) AS time_ns FROM thread_time"
     " JOIN focus USING (process) WHERE activity != 'idle' GROUP BY 1, 2 HAVING sum(time_ns) > 0"
     " ORDER BY 4 DESC LIMIT 100"},
    {"programs", "processes",
     "SELECT program, count(*) AS count, sum(cpu_ns) AS cpu_ns FROM processes LEFT JOIN"
     " (SELECT process, sum(cpu_ns) AS cpu_ns FROM threads GROUP BY 1) USING (process)"
     " GROUP BY 1 ORDER BY 3 DESC LIMIT 100"},
    {"devices", "devices",
     "SELECT device, count(*) AS processes, sum(kernel_ns) AS kernel_ns,"
     " sum(transfer_ns) AS transfer_ns, sum(idle_ns) AS idle_ns, sum(build_ns) AS build_ns"
     " FROM devices GROUP BY 1 ORDER BY 3 DESC"},
    {"kernels", "kernels",
     "SELECT kernel, device, count(*) AS count, sum(duration_ns) AS total_ns,"
     " min(duration_ns) AS min_ns, max(duration_ns) AS max_ns,"
     " max(min(percentile(duration_ns, 50), max(duration_ns)), min(duration_ns)) AS p50_ns"
     " FROM dispatches GROUP BY 1, 2 ORDER BY 4 DESC"},
    {"occupancy", "occupancy",
     "SELECT kernel, device, local_size, registers, local_mem_bytes, occupancy_percent, limiter,"
     " sum(count) AS count, sum(total_ns) AS total_ns FROM occupancy"
     " GROUP BY 1, 2, 3, 4, 5, 6, 7 ORDER BY 9 DESC"},
    {"matrix", "messages",
     "SELECT job, step, ranks, sender / step AS sender, receiver / step AS receiver,"
     " sum(count) AS count, iif(count(bytes) = count(*), sum(bytes), NULL) AS bytes,"
     " sum(total_ns) AS total_ns FROM messages JOIN (SELECT job, max(rank) + 1 AS ranks,"
     " max(rank) / " MATRIX_SIDE " + 1 AS step FROM (SELECT job, rank FROM processes UNION ALL"
     " SELECT job, receiver FROM messages) GROUP BY 1) USING (job)"
     " WHERE sender IS NOT NULL AND receiver IS NOT NULL GROUP BY 1, 4, 5"},
    {"balance", "ranks",
     "SELECT process, host, job, rank, wall_ns, compute_ns, mpi_ns, wait_ns FROM ranks"
     " ORDER BY job, rank"},
    {"waits", "waits",
     "SELECT kind, function, site, caused_by, count(DISTINCT process) AS ranks,"
     " sum(count) AS count, sum(wait_ns) AS wait_ns FROM waits GROUP BY 1, 2, 3, 4"
     " ORDER BY 7 DESC LIMIT 100"},
    {"locks", "locks",
     "SELECT lock, kind, site, holder_site, max(wait_ns) AS worst, sum(acquisitions) AS"
     " acquisitions, sum(contended) AS contended, sum(wait_ns) AS wait_ns, sum(hold_ns) AS hold_ns"
     " FROM locks GROUP BY coalesce(lock, site), kind ORDER BY 8 DESC, 9 DESC"},
    {"regions", "regions",
     "SELECT name, sum(count) AS count, sum(total_ns) AS total_ns, sum(self_ns) AS self_ns"
     " FROM regions GROUP BY 1 ORDER BY 3 DESC LIMIT 100"},
    {"functions", "functions",
     "SELECT event, function, module, sum(self_samples) AS samples,"
     " sum(sum(self_samples)) OVER () AS all_samples FROM functions WHERE event = (SELECT event"
     " FROM functions ORDER BY event != 'cpu-clock', self_samples DESC LIMIT 1)"
     " GROUP BY 2, 3 HAVING samples > 0 ORDER BY 4 DESC LIMIT 100"},
    {"files", "io",
     "SELECT path, sum(read_bytes) AS read_bytes, sum(write_bytes) AS write_bytes,"
     " sum(total_ns) AS total_ns FROM io JOIN focus USING (process) GROUP BY 1"
     " ORDER BY 4 DESC LIMIT 100"},
    {"heap", "memory",
     "SELECT site, sum(allocations) AS count, max(peak_bytes) AS peak_bytes,"
     " sum(leaked_bytes) AS leaked_bytes FROM memory JOIN focus USING (process) GROUP BY 1"
     " ORDER BY 3 DESC LIMIT 100"},
    {"flame", "stacks", FLAME("SELECT process, event, stack, samples AS weight FROM stacks")},
    {"call flame", "call_stacks",
     FLAME("SELECT process, iif(idle, 'idle in calls', 'time in calls') AS event,"
           " stack || ';' || function AS stack, total_ns AS weight FROM call_stacks LEFT JOIN"
           " (SELECT DISTINCT function, 1 AS idle FROM sites WHERE activity = 'idle')"
           " USING (function)")},
    {"heap flame", "memory_stacks",
     FLAME("SELECT process, 'heap at its peak' AS event, stack, at_peak_bytes AS weight"
           " FROM memory_stacks UNION ALL SELECT process, 'never freed', stack, leaked_bytes"
           " FROM memory_stacks")},
};

int pack_pictures(struct packer *packer)
{
    struct database *database = &packer->report->database;
    for (size_t i = 0; i < LENGTH(pictures); i++)
        EACH_TABLE (table)
            if (strcmp(table->name, pictures[i].table) == 0 && table_has_rows(table, database))
                pack_query(packer, pictures[i].name, packer->room / SHARE_OF_ROOM,
                           database_prepare(database, "%s", pictures[i].query));
    return report_check(packer->report);
}
