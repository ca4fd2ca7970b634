#include "report/database/shares.h"

#include "report/database/topic.h"
#include "support/messages.h"

#include <dirent.h>
#include <unistd.h>

#define SHARE_PREFIX DATABASE_FILE ".part-"

char *share_path(const char *directory, long number, long count)
{
    return format("%s/" SHARE_PREFIX "%ld-of-%ld", directory, number + 1, count);
}

static int is_share(const struct dirent *file)
{
    return span_matches_any(span_of(file->d_name), SHARE_PREFIX "*") &&
           !span_matches_any(span_of(file->d_name), "*.tmp");
}

path_list shares_find(struct report *report)
{
    path_list paths = {0};
    struct dirent **files;
    /* SQLite is told to follow no link. */
    char *real OWNED = realpath(report->directory, NULL);
    int count = real ? scandir(real, &files, is_share, versionsort) : -1;
    for (int i = 0; i < count; i++) {
        *PUSH(paths) = pool_adopt(&report->pool, format("%s/%s", real, files[i]->d_name));
        free(files[i]);
    }
    if (count >= 0)
        free(files);
    if (paths.items)
        pool_adopt(&report->pool, paths.items);
    return paths;
}

void shares_remove(struct report *report)
{
    path_list paths = shares_find(report);
    EACH (path, paths)
        unlink(*path);
}

static bool *flag_for_each_process(struct report *report)
{
    return pool_adopt(&report->pool, allocate((report->run.processes.count + 1) * sizeof(bool)));
}

/* Neighbouring ranks go to one share, since a message between two shares is matched in both. */
static int compare_by_host_and_rank(const void *left, const void *right)
{
    const struct process *a = *(struct process *const *)left, *b = *(struct process *const *)right;
    int by_host = strverscmp(a->host, b->host);
    return by_host              ? by_host
           : a->job != b->job   ? COMPARE(a->job, b->job)
           : a->rank != b->rank ? COMPARE(a->rank, b->rank)
                                : COMPARE(a->number, b->number);
}

static double weight_of(const struct process *process)
{
    double bytes = 1;
    EACH (chunk, process->chunks)
        bytes += chunk->size;
    return bytes;
}

void share_take_processes(struct report *report, long number, long count)
{
    VECTOR(const struct process *) processes = {0};
    bool *left_out = flag_for_each_process(report);
    double total = 0, before = 0;
    EACH_SELECTED (process, report)
        total += weight_of(*PUSH(processes) = *process);
    SORT(processes, compare_by_host_and_rank);
    database_run(&report->database, "CREATE TABLE share (process INTEGER PRIMARY KEY)");
    sqlite3_stmt *share = database_inserter(&report->database, "share");
    EACH (process, processes) {
        double weight = weight_of(*process);
        bool is_ours = (long)((before + weight / 2) / total * (double)count) == number;
        before += weight;
        left_out[(*process)->number] = !is_ours;
        if (is_ours)
            INSERT(&report->database, share, integer_cell((*process)->number));
    }
    sqlite3_finalize(share);
    free(processes.items);
    report->translation.selection.left_out = left_out;
}

/* False, with nothing marked, unless all its processes are still to be done. */
static bool mark_done(const struct report *report, const char *path, bool *done)
{
    struct database share;
    VECTOR(uint64_t) numbers = {0};
    bool is_new = true;
    database_open(&share, path, false);
    EACH_ROW (row, &share, "SELECT process FROM share") {
        uint64_t number = *PUSH(numbers) = (uint64_t)row_integer(row, 0);
        is_new = is_new && number <= report->run.processes.count && !done[number];
    }
    is_new = is_new && !share.error;
    for (size_t i = 0; is_new && i < numbers.count; i++)
        done[numbers.items[i]] = true;
    free(numbers.items);
    database_close(&share);
    return is_new;
}

struct selection shares_remainder(struct report *report)
{
    struct selection remainder = report->translation.selection;
    if (report->shares.count == 0)
        return remainder;
    bool *done = flag_for_each_process(report);
    size_t kept = 0;
    EACH (path, report->shares)
        if (mark_done(report, *path, done))
            report->shares.items[kept++] = *path;
    report->shares.count = kept;
    remainder.left_out = done;
    return remainder;
}

void shares_copy(struct report *report, const char *table)
{
    struct database *database = &report->database, share;
    sqlite3_stmt *inserter = database_inserter(database, table);
    EACH (path, report->shares) {
        database_open(&share, *path, false);
        EACH_ROW (row, &share, "SELECT * FROM \"%w\"", table)
            database_insert_row(database, inserter, row);
        if (share.error)
            database_fail(database, "%s: %s", *path, share.error);
        database_close(&share);
    }
    sqlite3_finalize(inserter);
    if (report->shares.count > 0)
        log_line("took %s from %zu shares", table, report->shares.count);
}
