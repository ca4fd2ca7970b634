/*
 * The database as a cache. It is written under a temporary name and renamed, by one process at a
 * time, and built again when it is stale or damaged.
 */
#include "common/files.h"
#include "common/hash.h"
#include "report/database/meta.h"
#include "report/database/shares.h"
#include "support/directories.h"
#include "support/messages.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#define LARGEST_CHECKED_DATABASE (32 << 20)

int answer_open_run(struct answer *answer)
{
    if (answer->symbols)
        return 0;
    if (run_open(&answer->run, answer->directory))
        return -1;
    if (!answer->has_clocks)
        answer->clocks = run_fit_clocks(&answer->run);
    answer->has_clocks = true;
    run_correct_clocks(&answer->run, answer->clocks.items, answer->clocks.count);
    log_line("%s: %zu processes", answer->directory, answer->run.processes.count);
    answer->symbols = symbols_new(&answer->run, &answer->translation.symbols);
    return 0;
}

/* Which of a job's translators this is. */
struct translator {
    long number, count;
};

/* Damage changes what is made of other processes too, and so is left to the whole translation. */
static void build_share(struct answer *answer, const struct translator *translator)
{
    size_t damage = answer->run.damage.count;
    share_take_processes(answer, translator->number, translator->count);
    answer_build_share(answer);
    if (answer->run.damage.count > damage)
        database_run(&answer->database, "INSERT INTO meta VALUES ('damaged', 1)");
}

/* Without a translator, the whole database. */
static void build(struct answer *answer, const char *path, const char *fingerprint,
                  const struct translator *translator)
{
    struct run *run = &answer->run;
    size_t damage = run->damage.count;
    database_close(&answer->database);
    database_open(&answer->database, path, true);
    answer->translation.interval_ns = translation_interval(&answer->translation);
    log_line("translating %s into %s, with options: %s %s", answer->directory,
             *path ? path : "a temporary file", meta_selection(answer), meta_details(answer));
    if (strcmp(path, ":memory:") == 0)
        database_run(&answer->database, "PRAGMA temp_store = MEMORY");
    database_run(&answer->database, "BEGIN");
    meta_write(answer, fingerprint);
    if (translator)
        build_share(answer, translator);
    else
        answer_build(answer);
    database_run(&answer->database, "COMMIT");
    log_line("translation %s", answer->database.error ? answer->database.error : "done");
    /* The database has what was found, and another pass over the chunks would find it again. */
    run->damage.count = damage;
}

/* Returns NULL, or why the database could not be stored. */
static const char *try_to_store(struct answer *answer, const char *fingerprint,
                                const struct translator *translator)
{
    char *temporary OWNED = format("%s.tmp", answer->path);
    unlink(temporary);
    int fd = file_open_private(temporary, O_RDWR | O_CREAT | O_EXCL);
    if (fd < 0)
        return strerror(-fd);
    build(answer, temporary, fingerprint, translator);
    const char *problem = answer->database.error
                              ? pool_adopt(&answer->pool, format("%s", answer->database.error))
                              : NULL;
    database_close(&answer->database);
    if (!problem && (fdatasync(fd) != 0 || rename(temporary, answer->path) != 0))
        problem = strerror(errno);
    close(fd);
    if (problem)
        unlink(temporary);
    else
        database_open(&answer->database, answer->path, false);
    return problem;
}

static int build_stored(struct answer *answer, const char *fingerprint,
                        const struct translator *translator)
{
    const char *problem = try_to_store(answer, fingerprint, translator);
    return problem ? fail("cannot write %s: %s (make room there, or copy the run elsewhere)",
                          answer->path, problem)
                   : 0;
}

/* Whether there is a stored database of this version, and it is not damaged. */
static bool open_stored(struct answer *answer, const char *path)
{
    struct stat status;
    database_close(&answer->database);
    if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    database_open(&answer->database, path, false);
    return database_integer(&answer->database, "PRAGMA user_version") == DATABASE_SCHEMA &&
           (status.st_size > LARGEST_CHECKED_DATABASE ||
            database_integer(&answer->database,
                             "SELECT quick_check = 'ok' FROM pragma_quick_check") == 1) &&
           meta_value(answer, "fingerprint");
}

enum fitness { MISSING, STALE, OTHER_OPTIONS, FIT };

static enum fitness judge(struct answer *answer, const char *path, const char *fingerprint,
                          bool inherit)
{
    if (!open_stored(answer, path))
        return MISSING;
    if (inherit)
        meta_inherit_details(answer);
    if (!meta_is(answer, "fingerprint", fingerprint))
        return STALE;
    meta_read_clocks(answer);
    if (answer->translation.more_hosts_will_do && !meta_value(answer, "host")) {
        const char *host = answer->translation.selection.host;
        answer->translation.selection.host = NULL;
        if (!meta_is(answer, "selection", meta_selection(answer)))
            answer->translation.selection.host = host;
    }
    return meta_is(answer, "selection", meta_selection(answer)) &&
                   meta_is(answer, "details", meta_details(answer))
               ? FIT
               : OTHER_OPTIONS;
}

static void find_fit_shares(struct answer *answer, const char *fingerprint, bool inherit)
{
    path_list paths = shares_find(answer);
    bool damaged = false;
    EACH (path, paths) {
        if (judge(answer, *path, fingerprint, inherit) != FIT)
            continue;
        damaged |= meta_value(answer, "damaged") != NULL;
        *PUSH(answer->shares) = *path;
    }
    if (damaged)
        answer->shares.count = 0;
}

static int refuse_other_options(struct answer *answer)
{
    const char *selection = meta_value(answer, "selection"),
               *details = meta_value(answer, "details");
    bool has_selection = selection && *selection, has_details = details && *details;
    return fail("%s was made with %s%s%s, and is left as it is (add --retranslate to replace it)",
                answer->path,
                has_selection ? selection
                : has_details ? ""
                              : "the default options",
                has_selection && has_details ? " " : "", has_details ? details : "");
}

/* Sets `path`, and returns the directory whose lock guards it, or NULL. */
static const char *choose_place(struct answer *answer, const char *real, const char *fingerprint,
                                bool storing)
{
    answer->path = format("%s/" DATABASE_FILE, real);
    if (access(real, W_OK) == 0)
        return real;
    /* A read-only run may have come with its database. */
    if (!answer->translation.again && judge(answer, answer->path, fingerprint, !storing) == FIT)
        return real;
    char *directory = private_directory("", 0700);
    if (directory)
        pool_adopt(&answer->pool, directory);
    free(answer->path);
    answer->path =
        directory ? format("%s/%016llx.db", directory, (unsigned long long)hash_text(real)) : NULL;
    return directory;
}

static int settle(struct answer *answer, const char *fingerprint, bool storing, bool *translated)
{
    bool again = answer->translation.again;
    enum fitness fitness =
        answer->path && !again ? judge(answer, answer->path, fingerprint, !storing) : MISSING;
    if (fitness == FIT)
        return 0;
    if (storing && fitness == OTHER_OPTIONS)
        return refuse_other_options(answer);
    if (!again)
        find_fit_shares(answer, fingerprint, !storing && fitness != OTHER_OPTIONS);
    if (answer_open_run(answer))
        return -1;
    *translated = true;
    /* A report on a part of the run, or with other options, leaves the stored database alone. */
    if (answer->path && (storing || (fitness != OTHER_OPTIONS && !*meta_selection(answer))) &&
        build_stored(answer, fingerprint, NULL) == 0) {
        shares_remove(answer);
        return 0;
    }
    if (storing)
        return -1;
    free(answer->path);
    answer->path = NULL;
    build(answer, "", fingerprint, NULL);
    if (answer->database.error)
        build(answer, ":memory:", fingerprint, NULL);
    return 0;
}

/* Translators take no lock, and so never wait for each other. */
static int settle_share(struct answer *answer, const char *real, const char *fingerprint,
                        const struct translator *translator, bool *translated)
{
    bool again = answer->translation.again;
    const char *whole = pool_adopt(&answer->pool, format("%s/" DATABASE_FILE, real));
    enum fitness fitness = again ? MISSING : judge(answer, whole, fingerprint, false);
    answer->path = fitness == FIT || fitness == OTHER_OPTIONS
                       ? format("%s", whole)
                       : share_path(real, translator->number, translator->count);
    if (fitness == OTHER_OPTIONS)
        return refuse_other_options(answer);
    if (fitness == FIT || (!again && judge(answer, answer->path, fingerprint, false) == FIT))
        return 0;
    if (answer_open_run(answer))
        return -1;
    if (answer->run.running)
        return fail("%s is still being recorded (share its translation once it has ended)",
                    answer->directory);
    *translated = true;
    if (build_stored(answer, fingerprint, translator))
        return -1;
    unlink(whole);
    return 0;
}

static int open_answer(struct answer *answer, const char *directory,
                       const struct translation *translation, bool storing,
                       const struct translator *translator, bool *translated)
{
    *answer = (struct answer){.directory = directory, .translation = *translation};
    char *real = realpath(directory, NULL);
    if (!real)
        return fail("cannot read %s: %s", directory, strerror(errno));
    pool_adopt(&answer->pool, real);
    const char *fingerprint = pool_adopt(
        &answer->pool, format("%016llx", (unsigned long long)run_fingerprint(directory)));
    if (translator)
        return settle_share(answer, real, fingerprint, translator, translated);
    const char *place = choose_place(answer, real, fingerprint, storing);
    int lock = place ? file_open(place, O_RDONLY | O_DIRECTORY) : -1;
    if (lock >= 0)
        flock(lock, LOCK_EX);
    int result = settle(answer, fingerprint, storing, translated);
    file_close(lock);
    return result ? result : answer_check(answer);
}

int answer_open(struct answer *answer, const char *directory, const struct translation *translation)
{
    return open_answer(answer, directory, translation, false, NULL, &(bool){false});
}

int answer_store(struct answer *answer, const char *directory,
                 const struct translation *translation, bool *translated)
{
    *translated = false;
    return open_answer(answer, directory, translation, true, NULL, translated);
}

int answer_store_share(struct answer *answer, const char *directory,
                       const struct translation *translation, long number, long count,
                       bool *translated)
{
    *translated = false;
    return open_answer(answer, directory, translation, true, &(struct translator){number, count},
                       translated);
}

int answer_check(const struct answer *answer)
{
    return answer->database.error
               ? fail("cannot query the database of %s: %s (try again with --retranslate)",
                      answer->directory, answer->database.error)
               : 0;
}

void answer_close(struct answer *answer)
{
    database_close(&answer->database);
    if (answer->symbols)
        symbols_free(answer->symbols);
    run_close(&answer->run);
    pool_free(&answer->pool);
    free(answer->path);
    free(answer->shares.items);
    free(answer->clocks.items);
    *answer = (struct answer){0};
}
