/*
 * The database as a cache. It is written under a temporary name and renamed, by one process at a
 * time, and built again when it is stale or damaged.
 */
#include "common/files.h"
#include "common/hash.h"
#include "formats/trace/deletion.h"
#include "report/database/meta.h"
#include "report/database/migration.h"
#include "report/database/shares.h"
#include "report/database/topic.h"
#include "support/directories.h"
#include "support/messages.h"
#include "support/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#define LARGEST_CHECKED_DATABASE (32 << 20)

int report_open_run(struct report *report)
{
    if (report->symbols)
        return 0;
    if (run_open(&report->run, report->directory))
        return -1;
    if (!report->has_clocks)
        report->clocks = run_fit_clocks(&report->run);
    report->has_clocks = true;
    run_correct_clocks(&report->run, report->clocks.items, report->clocks.count);
    log_line("%s: %zu processes", report->directory, report->run.processes.count);
    report->symbols = symbols_new(&report->run, &report->translation.symbols);
    return 0;
}

/* Which of a job's translators this is. */
struct translator {
    long number, count;
};

/* A damaged file affects other processes' rows too, so one damaged share rules them all out. */
static void build_share(struct report *report, const struct translator *translator)
{
    size_t damage = report->run.damage.count;
    share_take_processes(report, translator->number, translator->count);
    report_build_share(report);
    if (report->run.damage.count > damage)
        database_run(&report->database, "INSERT INTO meta VALUES ('damaged', 1)");
}

/* What could not be read may be readable later, so such a database is never taken for fresh. */
static void note_failed_read(struct report *report)
{
    int error = file_take_passing_error();
    if (!error)
        return;
    note_add(report, "damage", 0, FAILED_READ, strerror(error));
    database_run(&report->database, "UPDATE meta SET value = 'unread' WHERE key = 'fingerprint'");
}

/* Without a translator, the whole database. */
static void build(struct report *report, const char *path, const char *fingerprint,
                  const struct translator *translator)
{
    struct run *run = &report->run;
    size_t damage = run->damage.count;
    database_close(&report->database);
    database_open(&report->database, path, true);
    report->translation.interval_ns = translation_interval(&report->translation);
    log_line("translating %s into %s, with options: %s %s", report->directory,
             *path ? path : "a temporary file", meta_selection(report), meta_details(report));
    if (strcmp(path, ":memory:") == 0)
        database_run(&report->database, "PRAGMA temp_store = MEMORY");
    database_run(&report->database, "BEGIN");
    meta_write(report, fingerprint);
    if (translator)
        build_share(report, translator);
    else
        report_build(report);
    note_failed_read(report);
    database_run(&report->database, "COMMIT");
    log_line("translation %s", report->database.error ? report->database.error : "done");
    /* The damage is in the database's notes now. A second pass would list it twice. */
    run->damage.count = damage;
}

static int refuse_to_store(const struct report *report, int error)
{
    return fail("cannot write %s: %s (make room there, or copy the run elsewhere)", report->path,
                strerror(error));
}

/* SQLite does not say whether it was the database or a temporary file that it could not write. */
static int explain_failed_build(const struct report *report)
{
    if (!report->database.cannot_write)
        return fail("cannot translate %s: %s", report->directory, report->database.error);
    return fail("cannot write %s, or its temporary files in %s: %s (make room there, or copy the "
                "run elsewhere and name another directory in TMPDIR)",
                report->path, database_temporary_directory(), report->database.error);
}

static int build_stored(struct report *report, const char *fingerprint,
                        const struct translator *translator)
{
    struct temporary *temporary = temporary_beside(report->path, 0600);
    if (!temporary)
        return refuse_to_store(report, errno);
    build(report, temporary->path, fingerprint, translator);
    int result = report->database.error ? explain_failed_build(report) : 0;
    database_close(&report->database);
    /* It may become the only copy of the run, so it is on disk before it has its name. */
    int error = result ? 0 : sync_descriptor(temporary->fd);
    if (!result && (error || (error = temporary_rename(temporary, report->path))))
        result = refuse_to_store(report, -error);
    temporary_free(temporary);
    if (!result)
        database_open(&report->database, report->path, false);
    return result;
}

/* The schema of the stored database; UNKNOWN if there is none, or it is damaged. */
static int64_t open_stored(struct report *report, const char *path)
{
    struct stat status;
    database_close(&report->database);
    if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return UNKNOWN;
    database_open(&report->database, path, false);
    if (status.st_size <= LARGEST_CHECKED_DATABASE &&
        database_integer(&report->database, "SELECT quick_check = 'ok' FROM pragma_quick_check") !=
            1)
        return UNKNOWN;
    return database_integer(&report->database, "PRAGMA user_version");
}

enum fitness { MISSING, STALE, OTHER_OPTIONS, FIT };

static enum fitness compare_options(struct report *report)
{
    if (report->translation.more_hosts_will_do && !meta_value(report, "host")) {
        const char *host = report->translation.selection.host;
        report->translation.selection.host = NULL;
        if (!meta_is(report, "selection", meta_selection(report)))
            report->translation.selection.host = host;
    }
    return meta_is(report, "selection", meta_selection(report)) &&
                   meta_is(report, "details", meta_details(report))
               ? FIT
               : OTHER_OPTIONS;
}

static enum fitness judge(struct report *report, const char *path, const char *fingerprint,
                          bool inherit)
{
    if (open_stored(report, path) != DATABASE_SCHEMA || !meta_value(report, "fingerprint"))
        return MISSING;
    if (inherit)
        meta_inherit_details(report);
    if (!meta_is(report, "fingerprint", fingerprint))
        return STALE;
    meta_read_clocks(report);
    return compare_options(report);
}

static void find_fit_shares(struct report *report, const char *fingerprint, bool inherit)
{
    path_list paths = shares_find(report);
    bool damaged = false;
    EACH (path, paths) {
        if (judge(report, *path, fingerprint, inherit) != FIT)
            continue;
        damaged |= meta_value(report, "damaged") != NULL;
        *PUSH(report->shares) = *path;
    }
    if (damaged)
        report->shares.count = 0;
}

static int refuse_other_options(struct report *report)
{
    const char *selection = meta_value(report, "selection"),
               *details = meta_value(report, "details");
    bool has_selection = selection && *selection, has_details = details && *details;
    return fail("%s was made with %s%s%s, and is left as it is (add --retranslate to replace it)",
                report->path,
                has_selection ? selection
                : has_details ? ""
                              : "the default options",
                has_selection && has_details ? " " : "", has_details ? details : "");
}

/* Sets `path`, and returns the directory whose lock guards it, or NULL. */
static const char *choose_path(struct report *report, const char *real, const char *fingerprint,
                               bool storing)
{
    report->path = format("%s/" DATABASE_FILE, real);
    if (access(real, W_OK) == 0)
        return real;
    /* A read-only run may have come with its database. */
    if (!report->translation.again && judge(report, report->path, fingerprint, !storing) == FIT)
        return real;
    char *directory = private_directory("", 0700);
    if (directory)
        pool_adopt(&report->pool, directory);
    free(report->path);
    report->path =
        directory ? format("%s/%016llx.db", directory, (unsigned long long)hash_text(real)) : NULL;
    return directory;
}

static int settle(struct report *report, const char *fingerprint, bool storing, bool *translated)
{
    bool again = report->translation.again;
    enum fitness fitness =
        report->path && !again ? judge(report, report->path, fingerprint, !storing) : MISSING;
    if (fitness == FIT)
        return 0;
    if (storing && fitness == OTHER_OPTIONS)
        return refuse_other_options(report);
    if (!again)
        find_fit_shares(report, fingerprint, !storing && fitness != OTHER_OPTIONS);
    if (report_open_run(report))
        return -1;
    *translated = true;
    /* A report on a part of the run, or with other options, leaves the stored database alone. */
    if (report->path && (storing || (fitness != OTHER_OPTIONS && !*meta_selection(report))) &&
        build_stored(report, fingerprint, NULL) == 0) {
        shares_remove(report);
        return 0;
    }
    if (storing)
        return -1;
    free(report->path);
    report->path = NULL;
    build(report, "", fingerprint, NULL);
    if (report->database.error)
        build(report, ":memory:", fingerprint, NULL);
    return 0;
}

/* Translators take no lock, and so never wait for each other. */
static int settle_share(struct report *report, const char *real, const char *fingerprint,
                        const struct translator *translator, bool *translated)
{
    bool again = report->translation.again;
    const char *whole = pool_adopt(&report->pool, format("%s/" DATABASE_FILE, real));
    enum fitness fitness = again ? MISSING : judge(report, whole, fingerprint, false);
    report->path = fitness == FIT || fitness == OTHER_OPTIONS
                       ? format("%s", whole)
                       : share_path(real, translator->number, translator->count);
    if (fitness == OTHER_OPTIONS)
        return refuse_other_options(report);
    if (fitness == FIT || (!again && judge(report, report->path, fingerprint, false) == FIT))
        return 0;
    if (report_open_run(report))
        return -1;
    if (report->run.running)
        return fail("%s is still being recorded (share its translation once it has ended)",
                    report->directory);
    *translated = true;
    if (build_stored(report, fingerprint, translator))
        return -1;
    unlink(whole);
    return 0;
}

/* Translating a run with no processes gives every table and column that this release has. */
static void migrate(struct report *report)
{
    struct report model = {
        .directory = report->directory,
        .translation = {.selection = WHOLE_RUN, .interval_ns = UNKNOWN, .jobs = 1},
        .run.directory = report->directory,
    };
    model.symbols = symbols_new(&model.run, &model.translation.symbols);
    build(&model, ":memory:", "", NULL);
    database_migrate(&report->database, &model.database);
    report_close(&model);
}

/* After `report --delete`, the stored database is all there is, whichever release made it. */
static int open_only_copy(struct report *report, const char *real, const char *fingerprint,
                          bool storing)
{
    if (report->translation.again)
        return run_refuse_deleted(report->directory);
    report->path = format("%s/" DATABASE_FILE, real);
    int64_t schema = open_stored(report, report->path);
    if (schema > DATABASE_SCHEMA)
        return fail("%s is from a newer calltap (schema %lld, where this one has %d), and the raw "
                    "data was deleted (read the run with that calltap)",
                    report->path, (long long)schema, DATABASE_SCHEMA);
    if (schema < OLDEST_SCHEMA || !meta_is(report, "fingerprint", fingerprint))
        return fail("cannot use %s: %s; `report --delete` removed the raw data (restore the file "
                    "from a copy)",
                    report->path,
                    access(report->path, R_OK) != 0 ? strerror(errno)
                    : report->database.error        ? report->database.error
                    : schema < OLDEST_SCHEMA        ? "it is damaged"
                                                    : "it is not that of this run");
    if (!storing) {
        meta_inherit_details(report);
        meta_inherit_sites(report);
    }
    if (compare_options(report) != FIT)
        return run_refuse_deleted(report->directory);
    migrate(report);
    return report_check(report);
}

static int open_report(struct report *report, const char *directory,
                       const struct translation *translation, bool storing,
                       const struct translator *translator, bool *translated)
{
    *report = (struct report){.directory = directory, .translation = *translation};
    file_take_passing_error();
    char *real = realpath(directory, NULL);
    if (!real)
        return fail("cannot read %s: %s", directory, strerror(errno));
    pool_adopt(&report->pool, real);
    const char *fingerprint = pool_adopt(
        &report->pool, format("%016llx", (unsigned long long)run_fingerprint(directory)));
    if (run_was_deleted(directory))
        return open_only_copy(report, real, fingerprint, storing);
    if (translator)
        return settle_share(report, real, fingerprint, translator, translated);
    const char *guard = choose_path(report, real, fingerprint, storing);
    int lock = guard ? file_open(guard, O_RDONLY | O_DIRECTORY) : -1;
    if (lock >= 0)
        flock(lock, LOCK_EX);
    int result = settle(report, fingerprint, storing, translated);
    file_close(lock);
    return result ? result : report_check(report);
}

int report_open(struct report *report, const char *directory, const struct translation *translation)
{
    return open_report(report, directory, translation, false, NULL, &(bool){false});
}

int report_store(struct report *report, const char *directory,
                 const struct translation *translation, bool *translated)
{
    *translated = false;
    return open_report(report, directory, translation, true, NULL, translated);
}

int report_store_share(struct report *report, const char *directory,
                       const struct translation *translation, long number, long count,
                       bool *translated)
{
    *translated = false;
    return open_report(report, directory, translation, true, &(struct translator){number, count},
                       translated);
}

int report_check(const struct report *report)
{
    if (!report->database.error)
        return 0;
    char *doing OWNED = format("cannot query the database of %s", report->directory);
    return database_complain(&report->database, doing,
                             run_was_deleted(report->directory) ? NULL
                                                                : "try again with --retranslate");
}

void report_close(struct report *report)
{
    database_close(&report->database);
    if (report->symbols)
        symbols_free(report->symbols);
    run_close(&report->run);
    pool_free(&report->pool);
    free(report->path);
    free(report->shares.items);
    free(report->clocks.items);
    *report = (struct report){0};
}
