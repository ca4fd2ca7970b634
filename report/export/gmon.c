/*
 * The samples of one binary, as gprof reads them: histograms of its addresses, and with stacks the
 * arcs between its functions. An arc's count is that of the samples whose stack has it, which is
 * the share by which gprof passes a function's time on to its callers.
 */
#include "report/cpu/cpu.h"
#include "report/export/export.h"
#include "support/dictionary.h"
#include "support/messages.h"

#include <sys/gmon_out.h>

#define BIN_BYTES 2       /* the least that gprof tells apart */
#define LARGEST_GAP 65536 /* between the addresses of one histogram */

/* A bin has no `callee`. */
struct share {
    uint64_t address, callee, samples;
    uint64_t last_sample; /* that added to it: recursion counts once */
};

typedef VECTOR(struct share) share_list;

struct gmon {
    struct symbols *symbols;
    const char *event_name, *module;
    const struct sampled_event *event;
    const char *path; /* of the first binary with the module's name */
    uint64_t samples, taken;
    struct dictionary bins, arcs;
};

static bool is_in_binary(struct gmon *gmon, const struct frame *frame)
{
    if (!frame->path || !span_is(span_of(frame->function->module), gmon->module))
        return false;
    if (!gmon->path)
        gmon->path = frame->path;
    return frame->path == gmon->path;
}

static void count(struct gmon *gmon, struct dictionary *shares, uint64_t address, uint64_t callee)
{
    uint64_t key[] = {address, callee};
    struct share *share = dictionary_value(shares, KEY_OF(key), sizeof *share);
    share->address = address;
    share->callee = callee;
    share->samples += share->last_sample != gmon->samples;
    share->last_sample = gmon->samples;
}

/* A bin that a function's last byte shares with the next function would be counted for that one. */
static uint64_t bin_of(const struct frame *frame)
{
    uint64_t bin = frame->address - frame->address % BIN_BYTES;
    return frame->size >= BIN_BYTES && bin + BIN_BYTES > frame->start + frame->size
               ? bin - BIN_BYTES
               : bin;
}

static void add_sample(void *context, const struct sample *sample)
{
    struct gmon *gmon = context;
    if (strcmp(sample->event->name, gmon->event_name) != 0)
        return;
    gmon->event = sample->event;
    gmon->samples++;
    const struct stack *stack = stack_of_sample(gmon->symbols, sample->frame);
    const struct frame *callee = stack->frame;
    if (!is_in_binary(gmon, callee))
        return;
    gmon->taken++;
    count(gmon, &gmon->bins, bin_of(callee), 0);
    /* A callback's caller is the function that went into the library. */
    while ((stack = stack->caller)) {
        const struct frame *caller = stack->frame;
        if (!is_in_binary(gmon, caller))
            continue;
        count(gmon, &gmon->arcs, caller->address, callee->size ? callee->start : callee->address);
        callee = caller;
    }
}

static int compare_shares(const void *left, const void *right)
{
    const struct share *a = left, *b = right;
    return a->address != b->address ? COMPARE(a->address, b->address)
                                    : COMPARE(a->callee, b->callee);
}

static share_list take_sorted(struct dictionary *shares)
{
    share_list list = {0};
    EACH (entry, *shares)
        *PUSH(list) = *(struct share *)entry->value;
    dictionary_clear(shares, free);
    SORT(list, compare_shares);
    return list;
}

static void add_record(struct output *output, GMON_Record_Tag tag, const void *record, size_t size)
{
    text_add_char(&output->buffer, (char)tag);
    text_add_span(&output->buffer, (struct span){record, size});
}

/* Takes what fits a bin's 16 bits, and says whether any is left: gprof sums equal histograms. */
static bool add_histogram(struct output *output, const struct sampled_event *event,
                          struct share *first, struct share *last)
{
    bool timed = event->is_clock && event->period > 0 && event->period <= 100000000, more = false;
    uint64_t end = last->address + BIN_BYTES;
    uint32_t size = (uint32_t)((end - first->address) / BIN_BYTES);
    uint32_t rate = timed ? (uint32_t)(1e9 / (double)event->period + 0.5) : 1;
    struct gmon_hist_hdr header = {.dimen_abbrev = timed ? 's' : '1'};
    uint16_t *bins OWNED = allocate(size * sizeof *bins);
    memcpy(header.low_pc, &first->address, sizeof header.low_pc);
    memcpy(header.high_pc, &end, sizeof header.high_pc);
    memcpy(header.hist_size, &size, sizeof header.hist_size);
    memcpy(header.prof_rate, &rate, sizeof header.prof_rate);
    stpcpy(header.dimen, timed ? "seconds" : "samples");
    for (struct share *bin = first; bin <= last; bin++) {
        uint16_t part = bin->samples < UINT16_MAX ? (uint16_t)bin->samples : UINT16_MAX;
        bins[(bin->address - first->address) / BIN_BYTES] = part;
        bin->samples -= part;
        more |= bin->samples > 0;
    }
    add_record(output, GMON_TAG_TIME_HIST, &header, sizeof header);
    text_add_span(&output->buffer, (struct span){(const char *)bins, size * sizeof *bins});
    return output_drain(output) && more;
}

static void add_arc(struct output *output, const struct share *arc)
{
    struct gmon_cg_arc_record record;
    uint32_t samples = arc->samples < UINT32_MAX ? (uint32_t)arc->samples : UINT32_MAX;
    memcpy(record.from_pc, &arc->address, sizeof record.from_pc);
    memcpy(record.self_pc, &arc->callee, sizeof record.self_pc);
    memcpy(record.count, &samples, sizeof record.count);
    add_record(output, GMON_TAG_CG_ARC, &record, sizeof record);
}

static void write_gmon(struct gmon *gmon, struct output *output)
{
    struct gmon_hdr header = {.cookie = GMON_MAGIC};
    share_list bins = take_sorted(&gmon->bins), arcs = take_sorted(&gmon->arcs);
    memcpy(header.version, &(uint32_t){GMON_VERSION}, sizeof header.version);
    text_add_span(&output->buffer, (struct span){(const char *)&header, sizeof header});
    for (size_t first = 0, last = 0; first < bins.count; first = ++last) {
        while (last + 1 < bins.count &&
               bins.items[last + 1].address - bins.items[last].address <= LARGEST_GAP)
            last++;
        while (add_histogram(output, gmon->event, &bins.items[first], &bins.items[last]))
            continue;
    }
    /* gprof refuses a file with no arc, and passes over one that is in no function. */
    if (arcs.count == 0)
        add_arc(output, &(struct share){0});
    EACH (arc, arcs)
        add_arc(output, arc);
    free(bins.items);
    free(arcs.items);
}

int export_gmon(struct report *report, struct output *output)
{
    char *event OWNED = report_sampled_event(report);
    if (!event || !report_has_sampled_module(report, event) || report_open_run(report))
        return -1;
    char *module OWNED = database_text(
        &report->database,
        "SELECT coalesce(%Q, (SELECT module FROM functions JOIN processes USING (process)"
        " WHERE event = %Q AND self_samples > 0 AND module NOT LIKE '[%%' GROUP BY 1"
        " ORDER BY max(module = program) DESC, sum(self_samples) DESC LIMIT 1), 'any binary')",
        report->translation.sampled_module, event);
    if (!module)
        return report_check(report);
    struct gmon gmon = {report_sample_symbols(report), event, .module = module};
    samples_visit(&report->run, &report->translation.selection, add_sample, &gmon);
    write_gmon(&gmon, output);
    if (gmon.taken == 0)
        fail("%s has no samples in the file of %s, which gprof needs (choose another with "
             "--module, or give its directory with --bin-path)",
             report->directory, module);
    else if (gmon.taken * 100 < gmon.samples * 95)
        say("gprof reads one binary, so these are the %.0f%% of the samples that fell in %s "
            "(choose another with --module)",
            100 * (double)gmon.taken / (double)gmon.samples, gmon.path);
    return gmon.taken ? 0 : -1;
}
