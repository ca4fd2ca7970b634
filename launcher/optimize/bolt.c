/* Finding and running LLVM BOLT. */
#include "common/target.h"
#include "launcher/optimize/optimize.h"
#include "support/contents.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#define OLDEST_VERSION 16
#define NEWEST_VERSION 40

/* Identical functions are not folded: programs may compare their addresses. */
static const char *const counted_options[] = {"--reorder-blocks=ext-tsp", "--split-functions",
                                              "--split-all-cold", "--split-eh", NULL};

/*
 * A block that no sample fell in may run often, and moving it away makes the program slower. So
 * samples split no function, and order blocks only where functions cannot be moved.
 */
static const char *const sampled_options[] = {"--reorder-blocks=ext-tsp", "--equalize-bb-counts",
                                              NULL};

/* Called by a link, it would look for its runtime library beside the link. */
const char *bolt_find(const char *given, struct pool *pool)
{
    char path[PATH_MAX];
    bool found = target_search(given ? given : "llvm-bolt", getenv("PATH"), path, sizeof path);
    for (int version = NEWEST_VERSION; !given && !found && version >= OLDEST_VERSION; version--) {
        char *name OWNED = format("llvm-bolt-%d", version);
        found = target_search(name, getenv("PATH"), path, sizeof path);
    }
    if (found && access(path, X_OK) == 0)
        return pool_adopt(pool, realpath(path, NULL));
    if (given)
        fail("cannot run %s: %s (give --bolt the path of llvm-bolt)", given,
             strerror(found ? errno : ENOENT));
    else
        fail("llvm-bolt is not on PATH (install LLVM BOLT: the packages bolt-16 and libbolt-16-dev "
             "on Debian 12, or a later number; or give its path with --bolt)");
    return NULL;
}

/* The first line of the log, from `start` on, that tells of an error. NULL when there is none. */
static const char *logged_error(struct work *work, off_t start)
{
    struct text log = {0};
    const char *found = NULL;
    text_add_file(&log, work->log_path);
    struct span rest = span_of(text_string(&log) + ((size_t)start < log.size ? (size_t)start : 0));
    for (struct span line; !found && span_next(&rest, "\n", &line);)
        if (*line.data != '$' &&
            span_matches_any(line, "*error*,*unknown*argument*,*option:*,*assertion*") &&
            !span_matches_any(line, "*skipping*"))
            found = pool_adopt(work->pool,
                               format("%.*s", (int)(line.size < 300 ? line.size : 300), line.data));
    text_free(&log);
    return found;
}

/* It frees the words. */
static int run_tool(struct work *work, word_list *words, const char **problem)
{
    struct outcome outcome;
    off_t start = lseek(work->log, 0, SEEK_END);
    *PUSH(*words) = NULL;
    int result = work_tool(work, words->items, &outcome);
    if (result == 0 && outcome.status) {
        const char *error = logged_error(work, start);
        *problem =
            pool_adopt(work->pool,
                       format("%s %s%s%s", span_base_name(span_of(words->items[0])).data,
                              outcome_text(work, &outcome), error ? ": " : "", error ? error : ""));
        work_log(work, "%s", *problem);
        result = 1;
    }
    free(words->items);
    return result;
}

static void add_words(word_list *words, const char *const *more)
{
    for (; *more; more++)
        *PUSH(*words) = *more;
}

/* BOLT takes a list of regular expressions. */
static void add_skipped(struct work *work, word_list *words)
{
    EACH (name, work->program.fragile) {
        char *option = pool_adopt(work->pool, format("--skip-funcs=%s(.cold.*|/.*)?", *name));
        for (char *at = option; (at = strpbrk(at, "$,"));)
            *at = '.';
        *PUSH(*words) = option;
    }
}

int bolt_instrument(struct work *work, const char *profile_prefix, const char **problem)
{
    word_list words = {0};
    add_words(&words, (const char *[]){work->bolt, work->program.path, "-o", work->trial,
                                       "--instrument", "--instrumentation-file", profile_prefix,
                                       "--instrumentation-file-append-pid",
                                       "--instrumentation-binpath", work->trial, NULL});
    add_skipped(work, &words);
    return run_tool(work, &words, problem);
}

int bolt_merge(struct work *work, char *const *parts, const char *profile, const char **problem)
{
    word_list words = {0};
    int directory = (int)(strrchr(work->bolt, '/') - work->bolt);
    char *tool OWNED = format("%.*s/merge-fdata", directory, work->bolt);
    add_words(&words, (const char *[]){tool, "-o", profile, NULL});
    add_words(&words, (const char *const *)parts);
    return run_tool(work, &words, problem);
}

/* Of an option that is given twice, the later holds. */
static int rewrite(struct work *work, const struct profile *profile, const word_list *extra,
                   bool with_debug, const char **problem)
{
    word_list words = {0};
    add_words(&words, (const char *[]){work->bolt, work->program.path, "-o", work->trial, "--data",
                                       profile->path, "--dyno-stats", NULL});
    add_skipped(work, &words);
    if (!profile->samples)
        add_words(&words, counted_options);
    else if (!work->program.has_relocations)
        add_words(&words, sampled_options);
    if (work->program.has_relocations)
        *PUSH(words) = "--reorder-functions=hfsort";
    if (with_debug)
        *PUSH(words) = "--update-debug-sections";
    EACH (word, *extra)
        *PUSH(words) = *word;
    return run_tool(work, &words, problem);
}

int bolt_rewrite(struct work *work, const struct profile *profile, const word_list *extra,
                 const char **problem)
{
    bool with_debug = work->program.has_debug_information;
    int result = rewrite(work, profile, extra, with_debug, problem);
    if (result == 1 && with_debug && (result = rewrite(work, profile, extra, false, problem)) == 0)
        say("warning: BOLT could not update the debug information, and has left it out");
    return result;
}
