/* The summary's and the page's part on devices and kernels. */
#include "report/summary/summary.h"
#include "report/opencl/opencl.h"

#define NOTABLY_SHARED_PERCENT 20

static void add_kernels(struct summary *summary)
{
    char *counter OWNED =
        database_text(summary->database, "SELECT name FROM dispatch_counters LIMIT 1");
    bool is_time = counter && span_matches_any(span_of(counter), "*-clock");
    bool on_host = database_integer(summary->database,
                                    "SELECT count(*) FROM device_time WHERE type != 'CPU'") > 0;
    /* Beside a GPU that is the driver's spinning, and queued launches each count all of it. */
    if (on_host && is_time) {
        free(counter);
        counter = NULL;
    }
    int64_t shown = 0;
    const struct sharing sharing = summary_sharing(summary, "devices");
    EACH_ROW (row, summary->database,
              "SELECT kernel, sum(count), sum(total_ns) / %lld, percentile(p50_ns, 50), "
              "sum(%s%w%s) / %lld, total(estimated)"
              " FROM kernels GROUP BY 1 HAVING coalesce(sum(total_ns), 0) * 100 >= (SELECT "
              "total(total_ns) FROM kernels)"
              " ORDER BY 3 DESC LIMIT %d",
              sharing.among, counter ? "\"" : "", counter ? counter : "NULL", counter ? "\"" : "",
              sharing.among, summary->rows + 1) {
        if (shown++ == 0) {
            summary_add(summary, "  %-30s %10s %10s %10s", "kernel", "launches", sharing.heading,
                        "median");
            summary_line(summary, !counter ? "" : on_host ? "   the host's " : "   ", counter);
        }
        summary_add(summary, "  ");
        summary_field(summary, row_text(row, 0), 30, true);
        summary_add(summary, " %10s %10s %10s", brief_count(row_integer(row, 1)).text,
                    duration_at(row, 2).text, duration_at(row, 3).text);
        if (counter)
            summary_add(summary, "   %10s",
                        is_time || row_integer(row, 4) == UNKNOWN
                            ? duration_at(row, 4).text
                            : brief_count(row_integer(row, 4)).text);
        if (row_integer(row, 4) != UNKNOWN && row_integer(row, 5) > 0)
            summary_add(summary, " (estimated)");
        summary_add(summary, "\n");
        summary_suggest(summary, "dispatches");
    }
    int64_t others =
        database_integer(summary->database, "SELECT count(DISTINCT kernel) FROM kernels") - shown;
    summary_leave_out(summary, others, "smaller kernel", "smaller kernels");
}

/*
 * A map, an unmap or a migration copies nothing where the device shares the host's memory, or has
 * the data already. So those have rows of their own, and no bandwidth.
 */
#define TRANSFERS_BY_DIRECTION \
    "SELECT CASE direction WHEN 'none' THEN 'moving nothing' ELSE coalesce(replace(direction," \
    " '_', ' the '), 'other') || coalesce(manner, '') END AS direction, count(*) AS count," \
    " sum(bytes) AS bytes, sum(duration_ns) AS total_ns, iif(manner IS NULL AND direction IS NOT" \
    "  'none', 1e9 * sum(iif(duration_ns > 0, bytes, NULL)) / sum(iif(bytes NOT NULL, " \
    "duration_ns," \
    "  NULL)), NULL) AS bytes_per_second FROM (SELECT *, CASE WHEN function LIKE '%map%' THEN" \
    "  ', mapped' WHEN function LIKE '%migrate%' THEN ', migrated' END AS manner FROM transfers)" \
    " GROUP BY 1 ORDER BY 4 DESC, 3 DESC"

static void add_transfers(struct summary *summary)
{
    int64_t rows = 0;
    const struct sharing sharing = summary_sharing(summary, "devices");
    EACH_ROW (row, summary->database, "%s", TRANSFERS_BY_DIRECTION) {
        if (rows++ == 0)
            summary_add(summary, "  %-30s %10s %10s %10s %12s\n", "transfers", "count",
                        sharing.heading, "bytes", "bandwidth");
        if (rows > summary->rows)
            continue;
        summary_add(summary, "  %-30s %10s %10s %10s", row_text(row, 0),
                    brief_count(row_integer(row, 1)).text,
                    row_text(row, 3)
                        ? brief_duration(sqlite3_column_double(row, 3) / (double)sharing.among).text
                        : "-",
                    row_text(row, 2) ? brief_bytes(sqlite3_column_double(row, 2)).text : "-");
        summary_add(summary, row_text(row, 4) ? " %10s/s\n" : "            -\n",
                    brief_bytes(sqlite3_column_double(row, 4)).text);
    }
    summary_leave_out(summary, rows - summary->rows, "kind of transfer", "kinds of transfer");
}

static void add_occupancy(struct summary *summary)
{
    int rows = 0;
    EACH_ROW (
        row, summary->database,
        "SELECT kernel, coalesce(local_size, '-'), coalesce(registers, '-'), local_mem_bytes,"
        " occupancy_percent, limiter, better_local_size FROM occupancy GROUP BY kernel, local_size,"
        " registers, local_mem_bytes, occupancy_percent, limiter, better_local_size"
        " ORDER BY total(total_ns) DESC LIMIT %d",
        summary->rows + 1) {
        if (rows++ == 0)
            summary_add(summary, "\n%-24s %9s %9s %9s %6s  %s\n", "OCCUPANCY", "group", "registers",
                        "local", "", "limiter");
        struct span limiter = span_of(row_text(row, 5)), gist = {"", 0};
        span_next(&limiter, "(", &gist);
        summary_add(summary, "  ");
        summary_field(summary, row_text(row, 0), 22, true);
        summary_add(summary, " %9s %9s %9s", row_text(row, 1), row_text(row, 2),
                    row_text(row, 3) ? brief_bytes(sqlite3_column_double(row, 3)).text : "-");
        summary_add(summary, row_text(row, 4) ? " %5.0f%%" : "      -",
                    sqlite3_column_double(row, 4));
        summary_add(summary, "  %.*s", (int)gist.size, gist.data);
        summary_line(summary, row_text(row, 6) ? "; try " : "", row_text(row, 6));
    }
}

static void add_gpu_counters(struct summary *summary)
{
    int rows = 0;
    EACH_ROW (row, summary->database,
              "SELECT kernel, total(sm_active_percent * duration_ns) / total(duration_ns),"
              " total(dram_read_bytes) / count(*), total(dram_write_bytes) / count(*),"
              " sum(dram_peak_percent * duration_ns) / total(duration_ns),"
              " total(shared_percent * duration_ns) / total(duration_ns) FROM gpu_counters"
              " GROUP BY 1 ORDER BY total(duration_ns) DESC LIMIT %d",
              summary->rows + 1) {
        if (rows++ == 0)
            summary_add(summary, "\n%-32s %10s %10s %10s %12s\n", "GPU COUNTERS, for a launch",
                        "SMs active", "DRAM read", "written", "of its peak");
        summary_add(summary, "  ");
        summary_field(summary, row_text(row, 0), 30, true);
        summary_add(summary, " %9.0f%% %10s %10s", sqlite3_column_double(row, 1),
                    brief_bytes(sqlite3_column_double(row, 2)).text,
                    brief_bytes(sqlite3_column_double(row, 3)).text);
        summary_add(summary, row_text(row, 4) ? " %11.0f%%" : "            -",
                    sqlite3_column_double(row, 4));
        summary_add(summary, sqlite3_column_double(row, 5) > NOTABLY_SHARED_PERCENT
                                 ? "  mixed with others\n"
                                 : "\n");
        summary_suggest(summary, "gpu_counters");
    }
}

static void summary_devices(struct summary *summary)
{
    EACH_ROW (
        row, summary->database,
        "SELECT sum(kernel_ns), total(transfer_ns), total(busy_ns), total(wall_ns), (SELECT "
        "sum(total_ns) / %lld"
        " FROM calls WHERE function IN ('clBuildProgram', 'clCompileProgram', 'clLinkProgram'))"
        " FROM device_time JOIN process_time USING (process) GROUP BY NULL",
        summary_sharing(summary, "devices").among) {
        double wall_ns = sqlite3_column_double(row, 3);
        if (row_integer(row, 0) == UNKNOWN)
            summary_add(summary, "\nDEVICES  the driver gave no command's times");
        else
            summary_add(summary, "\nDEVICES  kernels %.0f%%  transfers %.0f%%  idle %.0f%%",
                        percent(sqlite3_column_double(row, 0), wall_ns),
                        percent(sqlite3_column_double(row, 1), wall_ns),
                        percent(wall_ns - sqlite3_column_double(row, 2), wall_ns));
        summary_add(summary, row_integer(row, 4) == UNKNOWN ? "\n" : "  build %s\n",
                    duration_at(row, 4).text);
        add_kernels(summary);
        add_transfers(summary);
        add_gpu_counters(summary);
        if (database_integer(summary->database, "SELECT count(*) FROM occupancy_wanted") > 0)
            add_occupancy(summary);
    }
}

const struct summary_part opencl_summary[] = {{40, summary_devices}, {0}};

const struct picture opencl_pictures[] = {
    {"devices", "devices",
     "SELECT device, count(*) AS processes, sum(kernel_ns) AS kernel_ns,"
     " sum(transfer_ns) AS transfer_ns, sum(idle_ns) AS idle_ns, sum(build_ns) AS build_ns"
     " FROM devices GROUP BY 1 ORDER BY 3 DESC"},
    {"kernels", "kernels",
     "SELECT kernel, device, count(*) AS count, sum(duration_ns) AS total_ns,"
     " min(duration_ns) AS min_ns, max(duration_ns) AS max_ns,"
     " max(min(percentile(duration_ns, 50), max(duration_ns)), min(duration_ns)) AS p50_ns"
     " FROM dispatches GROUP BY 1, 2 ORDER BY 4 DESC"},
    {"transfers", "transfers", TRANSFERS_BY_DIRECTION},
    {"occupancy", "occupancy",
     "SELECT kernel, device, local_size, registers, local_mem_bytes, occupancy_percent, limiter,"
     " sum(count) AS count, sum(total_ns) AS total_ns FROM occupancy"
     " GROUP BY 1, 2, 3, 4, 5, 6, 7 ORDER BY 9 DESC"},
    {0},
};
