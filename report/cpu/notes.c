/* What the tables of samples lack, and what to do about it. */
#include "report/cpu/cpu.h"

#define NOTABLE_PERCENT 5

static const char *const causes[LOSS_COUNT] = {
    [LOSS_OVERRUN] = ("samples were lost, as they came faster than they could be taken (lower "
                      "--frequency or --stack-size, or raise the event's count)"),
    [LOSS_UNWRITTEN] = "samples and readings past --max-size were counted but not stored",
    [LOSS_THROTTLED] = "bursts of samples were held back by the kernel (lower --frequency)",
    [LOSS_MAPPINGS] = "records of processes and libraries were lost, so samples may be misnamed",
};

static int64_t losses_of(const struct report *report, enum sample_loss why)
{
    const char *host = report->translation.selection.host;
    uint64_t count = 0;
    EACH (file, report->run.sample_files)
        count += !host || span_is(span_of((*file)->host), host) ? (*file)->losses[why] : 0;
    return (int64_t)(count & INT64_MAX);
}

/* Samples that nobody asked for are no loss to the run, and a few of them matter to nobody. */
static void add_losses(struct report *report, bool by_default)
{
    int64_t taken =
        database_integer(&report->database, "SELECT total(self_samples) FROM functions");
    for (enum sample_loss why = 0; why <= LOSS_MAPPINGS; why++) {
        int64_t count = losses_of(report, why);
        if (count > 0 &&
            !(by_default && why == LOSS_OVERRUN && count < taken / (100 / NOTABLE_PERCENT)))
            note_add(report, by_default ? "note" : "lost", GAP_SAMPLES, "%s %s",
                     brief_count(count).text, causes[why]);
    }
}

static void add_switch_losses(struct report *report)
{
    int64_t unwatched_ns = losses_of(report, LOSS_SWITCH_TIME);
    if (unwatched_ns > 0)
        note_add(report, "unmeasured", 0,
                 "time off the CPU, for %s in which threads switched over 4,000 times a second",
                 brief_duration((double)unwatched_ns).text);
    else if (losses_of(report, LOSS_SWITCHES) > 0)
        note_add(report, "unmeasured", 0,
                 "some time off the CPU (%s records of switches were lost)",
                 brief_count(losses_of(report, LOSS_SWITCHES)).text);
}

static void add_multiplexing(struct report *report)
{
    char *events OWNED = database_text(
        &report->database, "SELECT group_concat(event, ', ') FROM (SELECT DISTINCT event"
                           " FROM readings WHERE running_percent < 99.5 ORDER BY 1)");
    if (events)
        note_add(report, "note", 0,
                 "the readings of %s are scaled up, as they shared the CPU's counters (--count "
                 "fewer)",
                 events);
}

static bool lacks_kernel(const struct run *run)
{
    EACH (file, run->sample_files) {
        EACH_SLOT (slot, (*file)->events)
            if (((const struct sampled_event *)slot->value)->lacks_kernel)
                return true;
    }
    return false;
}

static int64_t percent_of_samples(struct report *report, const char *column, const char *condition)
{
    return database_integer(&report->database,
                            "SELECT 100 * sum(%s) / (SELECT sum(self_samples) FROM functions)"
                            " FROM functions WHERE %s",
                            column, condition);
}

static void add_quality_notes(struct report *report)
{
    if (lacks_kernel(&report->run))
        note_add(report, "unmeasured", 0,
                 "samples in the kernel (allow them with `sysctl kernel.perf_event_paranoid=1`)");
    int64_t truncated =
        percent_of_samples(report, "total_samples", "function = '" TRUNCATED_FUNCTION "'");
    if (truncated >= NOTABLE_PERCENT)
        note_add(report, "note", 0,
                 "%lld%% of the stacks are " TRUNCATED_FUNCTION
                 ": deeper than --stack-size or %d frames, or in "
                 "code with no unwind tables",
                 (long long)truncated, MAX_STACK_DEPTH);
    int64_t own = percent_of_samples(report, "self_samples", "module GLOB 'libcalltap*.so'");
    if (own >= NOTABLE_PERCENT)
        note_add(
            report, "note", 0,
            "%lld%% of the samples are in calltap's tracing of calls (sample with --trace none)",
            (long long)own);
    int64_t unnamed =
        percent_of_samples(report, "self_samples", "function = '[unknown]' AND module = '[jit]'");
    if (unnamed >= NOTABLE_PERCENT)
        note_add(report, "note", 0,
                 "%lld%% of the samples are in generated code that no /tmp/perf-PID.map names (for "
                 "Node.js, add --perf-basic-prof)",
                 (long long)unnamed);
}

void add_sampling_notes(struct report *report)
{
    if (!report->run.sample_files.count ||
        !(report->translation.selection.categories & CATEGORY_CPU))
        return;
    bool by_default = run_is_sampled_by_default(&report->run);
    add_losses(report, by_default);
    add_switch_losses(report);
    add_multiplexing(report);
    if (by_default)
        database_run(&report->database, "INSERT INTO meta VALUES ('sampled_by_default', 1)");
    else
        add_quality_notes(report);
}
