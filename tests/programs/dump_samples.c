/*
 * dump_samples RUN GLOBS: prints, in the order of the walk, what the readers make of each sample
 * and time off the CPU, as fields between tabs. It is linked with their objects.
 */
#include "analysis/symbols/own_code.h"

#include <stdio.h>

struct dump {
    struct symbols *symbols;
    const char *globs;
};

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static void print_sample(void *context, const struct sample *sample)
{
    struct dump *dump = context;
    struct stack *stack = stack_of_sample(dump->symbols, sample->frame);
    struct own_code own = own_code_of(dump->symbols, stack);
    printf("sample\t%lld\t%s\t%s\t%s\t%d\t%d\n", (long long)sample->time_ns, or_empty(own.function),
           or_empty(own.site), or_empty(own.callee), own.is_users,
           stack_has_function(dump->symbols, stack, dump->globs));
}

static void print_off_cpu(void *context, const struct off_cpu *off)
{
    (void)context;
    printf("off\t%lld\t%lld\t%lld\t%d\n", (long long)off->end_ns, (long long)off->tid,
           (long long)(off->end_ns - off->start_ns), off->preempted);
}

int main(int count, char **words)
{
    struct run run;
    if (count != 3 || run_open(&run, words[1]))
        return 1;
    struct dump dump = {symbols_new(&run, &(struct symbol_options){0}), words[2]};
    struct sample_visitor visitor = {print_sample, .off_cpu = print_off_cpu, .context = &dump};
    size_t unreadable = 0;
    EACH (file, run.sample_files) {
        struct sample_walk *walk = samples_begin(*file);
        while ((*file)->has_switches && samples_step(walk, &visitor))
            continue;
        unreadable += samples_end(walk);
    }
    symbols_free(dump.symbols);
    run_close(&run);
    return unreadable > 0;
}
