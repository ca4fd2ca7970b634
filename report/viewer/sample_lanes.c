/* What each thread was running: a sample stands for the period before it, and like ones join. */
#include "analysis/symbols/own_code.h"
#include "analysis/symbols/spinning.h"
#include "report/cpu/cpu.h"
#include "report/viewer/datasets.h"
#include "report/viewer/timeline.h"

/* What the samples with one stack are shown as. */
struct running {
    size_t name;
    struct own_code own;
};

struct stretch {
    const struct shown_track *thread;
    struct shown_track *shown;
    const struct running *running; /* at the site that has most of its samples */
    struct map counts;             /* by the site */
    int64_t from_ns, until_ns, period_ns, samples, most;
};

struct sampling {
    struct timeline *timeline;
    struct symbols *symbols;
    struct map by_stack, by_thread;
    const char *event; /* the first clock that is met; a second would count the time again */
};

static const struct running *running_of(struct sampling *sampling, struct stack *stack)
{
    struct running *running = map_get(&sampling->by_stack, stack->id);
    if (running)
        return running;
    const char *innermost = functions_or_spinning(sampling->symbols, stack)->frame->function->name;
    running = map_value(&sampling->by_stack, stack->id, sizeof *running);
    running->own = own_code_of(sampling->symbols, stack);
    running->name = timeline_name(sampling->timeline, "own",
                                  strcmp(innermost, SPINNING_FUNCTION) == 0 ? innermost
                                  : running->own.callee                     ? running->own.callee
                                  : running->own.function                   ? running->own.function
                                                                            : innermost);
    return running;
}

static void end_stretch(struct timeline *timeline, struct stretch *stretch)
{
    struct lane *lane = stretch->samples ? lane_beside(timeline, stretch->thread, &stretch->shown,
                                                       ASPECT_SAMPLES, 0)
                                         : NULL;
    struct piece *piece =
        lane ? lane_add_event(&timeline->lanes, lane, stretch->from_ns, stretch->until_ns) : NULL;
    if (piece)
        piece->name = stretch->running->name;
    if (piece && piece->count == 1) {
        struct text json = {0};
        json_add_text(&json, "{\"site\":", stretch->running->own.site);
        json_add_text(&json, ",\"caller\":", stretch->running->own.caller);
        json_add_integer(&json, ",\"samples\":", stretch->samples);
        json_add_integer(&json, ",\"period_ns\":", stretch->period_ns);
        text_add(&json, "}");
        piece->details = text_take(&json);
    }
    map_clear(&stretch->counts, free);
    stretch->samples = stretch->most = 0;
}

static void add_sample(void *context, const struct sample *sample)
{
    struct sampling *sampling = context;
    const struct shown_track *thread = thread_of(sampling->timeline, sample->process, sample->tid);
    const int64_t period_ns = (int64_t)sample->event->period;
    if (!thread || !sample->event->is_clock || period_ns <= 0 || period_ns > MAX_TIME_NS)
        return;
    sampling->event = sampling->event ? sampling->event : sample->event->name;
    struct stretch *stretch = map_value(&sampling->by_thread, thread->index, sizeof *stretch);
    if (sample->time_ns <= stretch->until_ns || strcmp(sample->event->name, sampling->event) != 0)
        return;
    const struct running *running =
        running_of(sampling, stack_of_sample(sampling->symbols, sample->frame));
    const int64_t from_ns = sample->time_ns - period_ns;
    stretch->thread = thread;
    stretch->period_ns = period_ns;
    if (!stretch->samples || stretch->running->name != running->name ||
        stretch->running->own.function != running->own.function ||
        stretch->running->own.caller != running->own.caller ||
        from_ns > stretch->until_ns + period_ns / 8) {
        end_stretch(sampling->timeline, stretch);
        stretch->from_ns = from_ns > stretch->until_ns ? from_ns : stretch->until_ns;
    }
    int64_t *count = map_value(&stretch->counts, (uintptr_t)running->own.site, sizeof *count);
    if (++*count > stretch->most) {
        stretch->most = *count;
        stretch->running = running;
    }
    stretch->until_ns = sample->time_ns;
    stretch->samples++;
}

void add_sample_lanes(struct timeline *timeline)
{
    struct report *report = timeline->report;
    struct sampling sampling = {timeline, .symbols = report_sample_symbols(report)};
    samples_visit(&report->run, &report->translation.selection, add_sample, &sampling);
    EACH_SLOT (slot, sampling.by_thread)
        end_stretch(timeline, slot->value);
    map_clear(&sampling.by_thread, free);
    map_clear(&sampling.by_stack, free);
}
