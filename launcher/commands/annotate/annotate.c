/* calltap annotate */
#include "analysis/symbols/own_code.h"
#include "formats/output/file.h"
#include "launcher/commands/annotate/listing.h"
#include "launcher/runs/reports.h"
#include "report/cpu/cpu.h"

#include <sys/stat.h>

#define DEFAULT_LIMIT 5

struct annotation {
    struct symbols *symbols;
    const char *event, *module, *wanted; /* the last two may be NULL */
    int64_t samples;
    VECTOR(struct spot) spots;             /* by their frame's id */
    VECTOR(struct hot_function) functions; /* by their id, until they are sorted */
};

static void add_sample(void *context, const struct sample *sample)
{
    struct annotation *annotation = context;
    if (strcmp(sample->event->name, annotation->event) != 0)
        return;
    struct frame *frame = stack_of_sample(annotation->symbols, sample->frame)->frame;
    VECTOR_REACH(annotation->spots, frame->id + 1);
    annotation->spots.items[frame->id].frame = frame;
    annotation->spots.items[frame->id].samples++;
    annotation->samples++;
}

static bool is_wanted(const struct annotation *annotation, const struct code_function *function)
{
    return (!annotation->module || span_is(span_of(function->module), annotation->module)) &&
           (!annotation->wanted || function_matches(function->name, annotation->wanted));
}

static int compare_samples(const void *left, const void *right)
{
    const struct hot_function *a = left, *b = right;
    return a->samples != b->samples || !a->samples ? COMPARE(b->samples, a->samples)
                                                   : strcmp(a->function->name, b->function->name);
}

/* 0, or -1 after a message. */
static int find_functions(struct annotation *annotation, const char *run)
{
    struct suggestion suggestion = {.typed = span_of(annotation->wanted)};
    EACH (spot, annotation->spots) {
        if (!spot->frame)
            continue;
        const struct code_function *function = frame_shown_function(spot->frame);
        if (!is_wanted(annotation, function)) {
            suggestion_consider(&suggestion, function->name);
            continue;
        }
        VECTOR_REACH(annotation->functions, function->id + 1);
        struct hot_function *hot = &annotation->functions.items[function->id];
        hot->function = function;
        hot->samples += spot->samples;
        *PUSH(hot->spots) = *spot;
    }
    SORT(annotation->functions, compare_samples);
    while (annotation->functions.count > 0 &&
           !annotation->functions.items[annotation->functions.count - 1].samples)
        annotation->functions.count--;
    return annotation->functions.count > 0
               ? 0
               : fail("no sample of %s fell in '%s' (%s)", run,
                      annotation->wanted ? annotation->wanted : annotation->module,
                      suggestion_text(&suggestion, "", "`calltap report -t functions` lists them"));
}

static void add_heading(struct text *text, const struct annotation *annotation,
                        const struct hot_function *hot)
{
    char *heading OWNED =
        format("%s (%s): %s of %s samples of %s, %.1f%%", hot->function->name,
               hot->function->module ? hot->function->module : "no module",
               brief_count(hot->samples).text, brief_count(annotation->samples).text,
               annotation->event, 100 * (double)hot->samples / (double)annotation->samples);
    text_add(text, hot == annotation->functions.items ? "" : "\n");
    text_add_printable(text, span_of(heading));
    text_add_char(text, '\n');
}

static int list_functions(struct annotation *annotation, const struct arguments *arguments,
                          size_t limit, struct output *output)
{
    struct listing listing = {&output->buffer,
                              .source_paths = arguments->values[OPTION_SOURCE_PATH]};
    size_t count = annotation->functions.count, shown = 0;
    int result = 0;
    for (; result == 0 && shown < count && (!limit || shown < limit); shown++) {
        struct hot_function *hot = &annotation->functions.items[shown];
        if (shown > 0 && !annotation->wanted && !arguments->values[OPTION_ANNOTATE_LIMIT] &&
            hot->samples * 100 < annotation->samples)
            break;
        add_heading(listing.text, annotation, hot);
        if (arguments->values[OPTION_ASSEMBLY])
            result = list_assembly(&listing, hot);
        else
            list_source(&listing, hot);
        output_drain(output);
    }
    if (shown < count)
        text_printf(listing.text, "\nLeft out: %zu with fewer samples (--limit 0 shows all)\n",
                    count - shown);
    listing_free(&listing);
    return result;
}

static int annotate(struct report *report, const struct arguments *arguments, const char *wanted,
                    size_t limit)
{
    char *event OWNED = report_sampled_event(report);
    struct output output;
    if (!event || !report_has_sampled_module(report, event) || report_open_run(report) ||
        output_open(&output, arguments->values[OPTION_ANNOTATE_OUTPUT]))
        return -1;
    struct annotation annotation = {report_sample_symbols(report), event,
                                    report->translation.sampled_module, .wanted = wanted};
    samples_visit(&report->run, &report->translation.selection, add_sample, &annotation);
    EACH (note, report->run.notes)
        say("%s", *note);
    int result = find_functions(&annotation, report->directory) ||
                 list_functions(&annotation, arguments, limit, &output);
    EACH (hot, annotation.functions)
        free(hot->spots.items);
    free(annotation.functions.items);
    free(annotation.spots.items);
    return output_close(&output, result == 0) || result ? -1 : 0;
}

/* The last operand, unless it is the only one and can be the run. */
static const char *take_function(struct arguments *arguments)
{
    struct stat status;
    size_t count = arguments->operand_count;
    const char *last = count ? arguments->operands[count - 1] : NULL;
    if (!last ||
        (count == 1 && !arguments->values[OPTION_INPUT] && !arguments->values[OPTION_RUNID] &&
         (strchr(last, '/') || (stat(last, &status) == 0 && S_ISDIR(status.st_mode)))))
        return NULL;
    arguments->operands[--arguments->operand_count] = NULL;
    return last;
}

static int run_annotate(struct arguments *arguments)
{
    const char *wanted = take_function(arguments), *run;
    int64_t limit = DEFAULT_LIMIT;
    struct reports reports;
    if (option_number(arguments, OPTION_ANNOTATE_LIMIT, 0, &limit))
        return EXIT_USAGE;
    int status = run_find_one(arguments, &run);
    if (status)
        return status;
    status = reports_open(&reports, arguments, &(name_list){&run, 1, 1});
    if (!status && annotate(reports.items, arguments, wanted, (size_t)limit))
        status = EXIT_FAILURE;
    return reports_close(&reports, arguments, GAP_SAMPLES, status);
}

const struct command annotate_command = {
    "annotate",
    "[RUN] [FUNCTION]",
    "Show source lines or instructions beside their CPU samples\n"
    "Without a function, it shows the hottest ones. The name may be a pattern, and a C++ name "
    "needs no scope or parameters.",
    "    calltap annotate run\n"
    "    calltap annotate run 'deflate*' --assembly\n",
    READ_OPTIONS | ANNOTATE_OPTIONS,
    run_annotate,
};
