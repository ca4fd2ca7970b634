#include "analysis/cpu/samples.h"

#include "analysis/symbols/spinning.h"
#include "support/dictionary.h"

struct filter {
    const struct selection *selection;
    void (*visit)(void *context, const struct sample *sample);
    void *context;
};

static void pass_selected(void *context, const struct sample *sample)
{
    const struct filter *filter = context;
    if (selection_has_process(filter->selection, sample->process) &&
        selection_has_time(filter->selection, sample->time_ns))
        filter->visit(filter->context, sample);
}

size_t samples_visit(const struct run *run, const struct selection *selection,
                     void (*visit)(void *, const struct sample *), void *context)
{
    struct filter filter = {selection, visit, context};
    size_t unreadable = 0;
    if (selection->categories & CATEGORY_CPU)
        EACH (file, run->sample_files)
            unreadable +=
                samples_walk(*file, &(struct sample_visitor){pass_selected, .context = &filter});
    return unreadable;
}

struct part {
    uint32_t series; /* an index in the summer's */
    void *subject;
    int64_t self, total;
    const struct part *last_counted; /* the stack that last added to `total` */
};

struct summer {
    const struct sample_summing *summing;
    struct dictionary series;
    const struct sample_file *file;
    int64_t interval;
    struct map parts[SUM_KINDS]; /* by their series and their subject's id */
    struct map functions;        /* by the id of a sample's stack */
};

static struct part *part_of(struct map *parts, uint32_t series, void *subject, uint32_t id)
{
    uint64_t key = (uint64_t)series << 32 | id;
    struct part *part = map_get(parts, key);
    if (!part) {
        map_set(parts, key, part = allocate(sizeof *part));
        *part = (struct part){series, .subject = subject};
    }
    return part;
}

/* A function that recurs in the stack counts once. */
static void add_to_functions(struct summer *summer, const struct part *of_stack)
{
    const struct stack *innermost = of_stack->subject;
    for (const struct stack *stack = innermost; stack; stack = stack->caller) {
        struct code_function *function = stack->frame->function;
        struct part *part =
            part_of(&summer->parts[BY_FUNCTION], of_stack->series, function, function->id);
        part->self += stack == innermost ? of_stack->self : 0;
        part->total += part->last_counted == of_stack ? 0 : of_stack->self;
        part->last_counted = of_stack;
        if (!summer->file->has_stacks)
            break;
    }
}

static void hand_over(const struct summer *summer, enum sum_kind kind, const struct part *part)
{
    struct sample_sum sum = {kind, .interval = summer->interval, .subject = part->subject,
                             .self = part->self,
                             .total = summer->file->has_stacks ? part->total : UNKNOWN};
    memcpy(&sum.series, summer->series.items[part->series].key.data, sizeof sum.series);
    summer->summing->take(summer->summing->context, &sum);
}

static void end_interval(struct summer *summer)
{
    for (enum sum_kind kind = BY_STACK; kind < SUM_KINDS; kind++) {
        EACH_SLOT (slot, summer->parts[kind]) {
            hand_over(summer, kind, slot->value);
            if (kind == BY_STACK)
                add_to_functions(summer, slot->value);
        }
        map_clear(&summer->parts[kind], free);
    }
}

static struct stack *functions_of(struct summer *summer, struct stack *stack)
{
    struct stack *functions = map_get(&summer->functions, stack->id);
    if (!functions)
        map_set(&summer->functions, stack->id,
                functions = functions_or_spinning(summer->summing->symbols, stack));
    return functions;
}

static void add_sample(void *context, const struct sample *sample)
{
    struct summer *summer = context;
    const struct sample_summing *summing = summer->summing;
    int64_t interval = summing->interval_ns > 0 && sample->time_ns > 0
                           ? sample->time_ns / summing->interval_ns
                           : 0;
    if (interval != summer->interval || sample->file != summer->file)
        end_interval(summer);
    summer->interval = interval;
    summer->file = sample->file;
    struct sample_series key = {sample->process, sample->event, sample->tid};
    uint32_t series = (uint32_t)dictionary_index(&summer->series, KEY_OF(key));
    struct stack *stack = stack_of_sample(summing->symbols, sample->frame);
    struct stack *functions = functions_of(summer, stack);
    part_of(&summer->parts[BY_STACK], series, functions, functions->id)->self++;
    part_of(&summer->parts[BY_FRAME], series, stack->frame, stack->frame->id)->self++;
    if (!sample->file->by_default || frame_is_in_users_binary(stack->frame))
        frame_read_ahead(stack->frame, summing->spare_threads);
}

size_t samples_sum(const struct run *run, const struct selection *selection,
                   const struct sample_summing *summing)
{
    struct summer summer = {.summing = summing};
    size_t unreadable = samples_visit(run, selection, add_sample, &summer);
    end_interval(&summer);
    dictionary_clear(&summer.series, NULL);
    map_clear(&summer.functions, NULL);
    return unreadable;
}
