/* calltap optimize */
#include "launcher/optimize/optimize.h"

#include "launcher/commands/collect.h"
#include "support/temporary.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <wordexp.h>

#define SUFFIX ".optimized"

/* Without --runs, there are as many pairs as take about this long, within these bounds. */
#define MEASURING_NS 10e9
#define USUAL_FEWEST_PAIRS 9
#define USUAL_MOST_PAIRS 51

struct optimizer {
    struct work work;
    enum method method;
    word_list extra;
    const char *output, *id;
    bool compares_output;
    struct profile profile;
    struct comparison comparisons[STREAMS];
    struct timings timings;
};

/* ---- Options ---- */

static int split_extra(struct optimizer *optimizer, const char *given)
{
    wordexp_t words;
    if (!given)
        return 0;
    if (wordexp(given, &words, WRDE_NOCMD) != 0)
        return fail("cannot split --optimization-options '%s' into words (quote as for a shell)",
                    given);
    for (size_t i = 0; i < words.we_wordc; i++)
        *PUSH(optimizer->extra) = pool_adopt(optimizer->work.pool, strdup(words.we_wordv[i]));
    wordfree(&words);
    return 0;
}

static int read_options(struct optimizer *optimizer, const struct arguments *arguments)
{
    static const char *const methods[] = {"instrument", "sample", NULL};
    const char *method = arguments->values[OPTION_METHOD];
    int64_t pairs = 0;
    int index = method ? keyword_index("--method", span_of(method), methods) : METHOD_EITHER;
    if (index < 0 || option_number(arguments, OPTION_RUNS, FEWEST_PAIRS, &pairs) ||
        split_extra(optimizer, arguments->values[OPTION_OPTIMIZATION_OPTIONS]))
        return -1;
    optimizer->method = (enum method)index;
    optimizer->timings.pairs = (unsigned)pairs;
    optimizer->id = arguments->values[OPTION_WORK_ID];
    optimizer->compares_output = !arguments->values[OPTION_IGNORE_OUTPUT];
    if (pairs > MOST_PAIRS)
        return fail("--runs takes at most %d (give the program more work instead)", MOST_PAIRS);
    if (optimizer->id && strchr(optimizer->id, '/'))
        return fail("--runid takes a name, with no slash (--output gives the path)");
    return arguments->operand_count > 0
               ? 0
               : fail("no program is named (write `calltap optimize PROGRAM [ARGS]`)");
}

/* A link is followed, since the program finds its libraries and data from its real path. */
static int choose_output(struct optimizer *optimizer, const char *given)
{
    const char *path = optimizer->work.program.path;
    struct stat original, existing;
    char *real OWNED =
        lstat(path, &original) == 0 && S_ISLNK(original.st_mode) ? realpath(path, NULL) : NULL;
    optimizer->output =
        given ? given : pool_adopt(optimizer->work.pool, format("%s" SUFFIX, real ? real : path));
    if (stat(optimizer->output, &existing) != 0 || stat(path, &original) != 0)
        return 0;
    if (existing.st_dev == original.st_dev && existing.st_ino == original.st_ino)
        return fail("%s is the original, which is never replaced (name another file with --output)",
                    optimizer->output);
    return S_ISREG(existing.st_mode)
               ? 0
               : fail("%s is not a file (name one with --output)", optimizer->output);
}

/* ---- Phases ---- */

static int rewrite(struct optimizer *optimizer)
{
    struct work *work = &optimizer->work;
    const char *problem;
    work_phase(work, "optimize", "laying the code out anew");
    int result = bolt_rewrite(work, &optimizer->profile, &optimizer->extra, &problem);
    if (result == 1)
        return fail("%s (see %s%s)", problem, work->log_path,
                    optimizer->extra.count ? ", and check --optimization-options" : "");
    if (result == 0 && chmod(work->trial, work->program.mode & ACCESSPERMS) != 0)
        return fail("BOLT wrote no program (see %s)", work->log_path);
    return result;
}

static int run_once(struct optimizer *optimizer, enum version version, unsigned pair)
{
    struct work *work = &optimizer->work;
    struct outcome outcome;
    if (work_run(work, timed_run(work, version, pair + 1),
                 version == ORIGINAL ? work->program.path : work->trial, work->arguments, &outcome))
        return -1;
    const char *first = outcome_text(work, &(struct outcome){.status = work->status});
    if (outcome.status != work->status && version == ORIGINAL)
        return fail("%s %s at first, and now it %s (give it a workload that bears repeating)",
                    work->program.path, first, outcome_text(work, &outcome));
    if (outcome.status != work->status)
        return fail(
            "the optimized program %s where the original %s, so it was not kept (" MISCOMPILED ")",
            outcome_text(work, &outcome), first);
    optimizer->timings.wall_ns[version][pair] = (double)outcome.wall_ns;
    optimizer->timings.cpu_ns[version][pair] = (double)outcome.cpu_ns;
    return outputs_compare(work, optimizer->comparisons, version, pair + 1);
}

/* The two take turns at going first, so that neither gains by the other's warm caches. */
static int measure(struct optimizer *optimizer)
{
    unsigned *pairs = &optimizer->timings.pairs;
    double fitting = MEASURING_NS / 2 / (double)optimizer->work.first_ns;
    if (!*pairs)
        *pairs = fitting < USUAL_FEWEST_PAIRS ? USUAL_FEWEST_PAIRS
                 : fitting > USUAL_MOST_PAIRS ? USUAL_MOST_PAIRS
                                              : (unsigned)fitting;
    char *doing OWNED = format("running both programs %u times", *pairs);
    work_phase(&optimizer->work, "compare", doing);
    for (unsigned pair = 0; pair < *pairs; pair++)
        if (run_once(optimizer, pair % 2 ? OPTIMIZED : ORIGINAL, pair) ||
            run_once(optimizer, pair % 2 ? ORIGINAL : OPTIMIZED, pair))
            return -1;
    return 0;
}

static void add_advice(const struct optimizer *optimizer, bool faster, struct text *text)
{
    const struct profile *profile = &optimizer->profile;
    if (!optimizer->work.program.has_relocations)
        text_add(text, "Linked with -Wl,--emit-relocs, it could be counted exactly, and its "
                       "functions moved too.\n");
    size_t skipped = optimizer->work.program.fragile.count;
    if (skipped)
        text_printf(text,
                    "BOLT could break %s function%s that GCC has split, and was kept from "
                    "%s.\nCompiled with -fno-reorder-blocks-and-partition, none is split.\n",
                    brief_count((int64_t)skipped).text, skipped > 1 ? "s" : "",
                    skipped > 1 ? "them" : "it");
    if (profile->own_samples < profile->samples / 2)
        text_printf(text,
                    "Only %lld%% of its CPU time is in its own code, and the rest is unchanged.\n",
                    (long long)(100 * profile->own_samples / profile->samples));
    else if (!faster)
        text_add(text, "BOLT helps programs whose hot code is large. `calltap profile --sample` "
                       "shows where the time goes.\n");
}

static int report(struct optimizer *optimizer, struct text *text)
{
    struct work *work = &optimizer->work;
    text_add(text, "Wrote ");
    text_add_printable(text, span_of(optimizer->output));
    if (optimizer->profile.samples)
        text_printf(text, ", from %s samples.\n", brief_count(optimizer->profile.own_samples).text);
    else
        text_add(text, ", from a profile by instrumentation.\n");
    text_add(text, optimizer->compares_output
                       ? "Exit status and output are the same"
                       : "The exit status is the same; output was not compared");
    if (optimizer->compares_output && outputs_judge(work, optimizer->comparisons, text))
        return -1;
    text_add(text, ".\n\n");
    add_advice(optimizer, timings_describe(&optimizer->timings, text), text);
    int error = -sync_path(work->trial);
    if (!error && rename(work->trial, optimizer->output) != 0)
        error = errno;
    if (error)
        return fail("cannot write %s: %s (choose another path with --output)", optimizer->output,
                    strerror(error));
    work_log(work, "\n%s", text_string(text));
    return 0;
}

static int optimize(struct optimizer *optimizer, struct arguments *arguments)
{
    struct work *work = &optimizer->work;
    struct text text = {0};
    char path[PATH_MAX];
    enum target_kind kind;
    if (read_options(optimizer, arguments))
        return EXIT_USAGE;
    if (program_find(work->arguments[0], path, &kind) ||
        program_read(&work->program, path, kind, work->pool) ||
        !(work->bolt = bolt_find(arguments->values[OPTION_BOLT], work->pool)) ||
        choose_output(optimizer, arguments->values[OPTION_OPTIMIZED_OUTPUT]) ||
        work_begin(work, optimizer->output, optimizer->id))
        return EXIT_FAILURE;
    work_phase(work, "original", "running the original");
    bool failed = work_run_first(work) ||
                  profile_take(work, optimizer->method, &optimizer->profile) ||
                  rewrite(optimizer) || measure(optimizer) || report(optimizer, &text);
    work_end(work, failed || arguments->values[OPTION_KEEP]);
    if (!failed)
        return print_text(&text);
    text_free(&text);
    return EXIT_FAILURE;
}

static int run_optimize(struct arguments *arguments)
{
    struct optimizer *optimizer OWNED = allocate(sizeof *optimizer);
    optimizer->work = (struct work){.pool = &arguments->pool,
                                    .quiet = arguments->values[OPTION_OPTIMIZE_QUIET],
                                    .arguments = arguments->operands};
    int status = optimize(optimizer, arguments);
    free(optimizer->extra.items);
    for (int stream = 0; stream < STREAMS; stream++)
        free(optimizer->comparisons[stream].lines.items);
    return status;
}

const struct command optimize_command = {
    "optimize",
    "[--] PROGRAM [ARGS]",
    "Write a faster PROGRAM.optimized with LLVM BOLT. It runs the program many times\n"
    "Every run of the new program must end with the original's status, and print the same on "
    "stdout and stderr. Lines that vary between the original's own runs are ignored and "
    "counted. Standard input from a file or a pipe is replayed for each run.\n"
    "The two programs run in pairs, and take turns at going first. The speed-up is the median "
    "of the pairs' ratios, and its range is the median's 95% confidence interval by the sign "
    "test. The program is called faster or slower only if the wall time's range excludes 1. The "
    "file is written and the status is 0 either way.\n"
    "After a failure, the directory `PROGRAM.optimized.work-ID` stays. It has a log of each "
    "phase, such as `2-instrument.log`, the output of the first run and of each that differed, "
    "the profile in `profile.fdata`, and the rewritten programs `instrumented` and `rejected`.",
    "    calltap optimize ./solver typical-input\n"
    "    calltap optimize --optimization-options '--icf --peepholes=all' ./filter <input\n",
    OPTIMIZE_OPTIONS,
    run_optimize,
};
