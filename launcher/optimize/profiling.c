/* The profile that BOLT lays code out by: counted by an instrumented copy, or sampled. */
#include "common/files.h"
#include "formats/output/file.h"
#include "launcher/optimize/optimize.h"
#include "launcher/runs/reports.h"
#include "support/directories.h"

#include <dirent.h>
#include <unistd.h>

#define PART_PREFIX "counts"
#define FREQUENCY "10000"
#define ENOUGH_SAMPLES 20000
#define FEWEST_SAMPLES 50
#define MOST_SAMPLED_RUNS 5

#define RELINK "link it with -Wl,--emit-relocs"

/* ---- Instrumentation ---- */

/* One from each process that exited. The caller frees the list. */
static word_list list_parts(struct work *work)
{
    word_list parts = {0};
    DIR *directory = opendir(work->directory);
    for (struct dirent *entry; directory && (entry = readdir(directory));)
        if (span_matches_any(span_of(entry->d_name), PART_PREFIX ".*.fdata"))
            *PUSH(parts) = work_path(work, "%s", entry->d_name);
    if (directory)
        closedir(directory);
    *PUSH(parts) = NULL;
    return parts;
}

/* As bolt_instrument. */
static int count(struct work *work, const struct profile *profile, const char **problem)
{
    struct outcome outcome;
    work_phase(work, "instrument", "instrumenting a copy");
    int result = bolt_instrument(work, work_path(work, PART_PREFIX), problem);
    if (result == 1 && strstr(*problem, "libbolt_rt"))
        *problem = "BOLT lacks its runtime library (install libbolt-16-dev, or that of its number)";
    else if (result == 1 && strstr(*problem, "static binary"))
        *problem = "BOLT cannot count in a static program (link libc dynamically)";
    if (result)
        return result;
    work_phase(work, "profile", "counting branches on the workload");
    result = work_run(work, "instrumented", work->trial, work->arguments, &outcome);
    work_shelve(work, "instrumented");
    if (result)
        return result;
    word_list parts = list_parts(work);
    result = 1;
    if (outcome.status != work->status)
        *problem = pool_adopt(work->pool,
                              format("the instrumented copy %s", outcome_text(work, &outcome)));
    else if (!parts.items[0])
        *problem = "the instrumented copy wrote no profile, as when it ends by _exit or exec";
    else
        result = bolt_merge(work, (char *const *)parts.items, profile->path, problem);
    free(parts.items);
    return result;
}

/* ---- Samples ---- */

static int record(struct work *work, const char *run)
{
    char *self OWNED = must(own_program());
    const char *const start[] = {self,   "collect",  "--quiet",     "--output", run, "--trace",
                                 "none", "--sample", "--frequency", FREQUENCY,  "--"};
    word_list words = {0};
    struct outcome outcome;
    for (size_t i = 0; i < LENGTH(start); i++)
        *PUSH(words) = start[i];
    for (char **word = work->arguments; *word; word++)
        *PUSH(words) = *word;
    *PUSH(words) = NULL;
    int result = work_run(work, "sampled", self, (char *const *)words.items, &outcome);
    free(words.items);
    if (result == 0 && outcome.status != work->status)
        return fail("%s %s under the sampler, unlike its first run (see %s; the workload must bear "
                    "repeating)",
                    work->program.path, outcome_text(work, &outcome),
                    work_stream(work, "sampled", 1));
    return result;
}

static int add_samples(struct work *work, const char *run, struct profile *profile,
                       struct text *lines)
{
    struct arguments native = {.values[OPTION_NATIVE_SITES] = ""};
    struct reports reports;
    name_list runs = {&run, 1, 1};
    char *path OWNED = must(realpath(work->program.path, NULL));
    int status = reports_open(&reports, &native, &runs);
    if (status == 0)
        EACH_ROW (row, &reports.items[0].database,
                  "SELECT path = %Q, address, sum(self_samples) FROM addresses GROUP BY 1, 2",
                  path) {
            int64_t samples = row_integer(row, 2);
            uint64_t address = row_text(row, 1) ? strtoull(row_text(row, 1), NULL, 16) : 0;
            const struct code_symbol *function =
                row_integer(row, 0) == 1 ? program_function(&work->program, address) : NULL;
            profile->samples += samples;
            profile->own_samples += function ? samples : 0;
            if (function)
                text_printf(lines, "1 %s %llx %lld\n", function->name,
                            (unsigned long long)(address - function->start), (long long)samples);
        }
    status = reports_close(&reports, &native, 0, status);
    pool_free(&native.pool);
    work_log(work, "So far %lld samples, %lld of them in the program's own code.",
             (long long)profile->samples, (long long)profile->own_samples);
    return status ? -1 : 0;
}

static int sample(struct work *work, struct profile *profile)
{
    struct output output;
    work_phase(work, "sample", "sampling the workload");
    if (output_open(&output, profile->path))
        return -1;
    int result = 0;
    /* With this event, BOLT allows for long blocks getting more samples. */
    text_add(&output.buffer, "no_lbr cycles\n");
    for (int i = 1; !result && i <= MOST_SAMPLED_RUNS && profile->own_samples < ENOUGH_SAMPLES;
         i++) {
        const char *run = work_path(work, "samples-%d", i);
        result = record(work, run) || add_samples(work, run, profile, &output.buffer);
    }
    if (output_close(&output, true) || result)
        return -1;
    if (profile->samples == 0)
        return fail("no sample was taken (`calltap info` says whether sampling is allowed here; "
                    "else " RELINK ", or give it more work)");
    if (profile->own_samples < FEWEST_SAMPLES)
        return fail("only %lld of %lld samples fell in the code of %s (give it more work, or link "
                    "the libraries that do the work into it)",
                    (long long)profile->own_samples, (long long)profile->samples,
                    work->program.path);
    return 0;
}

int profile_take(struct work *work, enum method method, struct profile *profile)
{
    const char *problem = "it has no relocations (" RELINK ")";
    *profile = (struct profile){.path = work_path(work, "profile.fdata")};
    if (method == METHOD_SAMPLE || (method == METHOD_EITHER && !work->program.has_relocations))
        return sample(work, profile);
    int result = work->program.has_relocations ? count(work, profile, &problem) : 1;
    if (result != 1)
        return result;
    work_log(work, "No profile: %s.", problem);
    if (method == METHOD_INSTRUMENT)
        return fail("cannot profile %s by instrumentation: %s", work->program.path, problem);
    say("using samples, since %s", problem);
    return sample(work, profile);
}
