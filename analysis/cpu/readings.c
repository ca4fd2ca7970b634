#include "analysis/cpu/readings.h"

#include "formats/trace/samples.h"
#include "support/dictionary.h"

struct differ {
    const struct run *run;
    const struct selection *selection;
    void (*change)(void *context, const struct counter_change *change);
    void *context;
    struct map successors;  /* the row that replaced each by exec */
    struct dictionary last; /* the latest reading of each pid and counter */
    struct map read;        /* the rows that have been read at all */
};

/* What a counter that was running for only a part of the time would have counted in all of it. */
static void add_change(struct differ *differ, const struct process *row,
                       const struct counter_reading *before, const struct counter_reading *after)
{
    const struct selection *selection = differ->selection;
    uint64_t enabled_ns = after->enabled_ns - before->enabled_ns;
    uint64_t running_ns = after->running_ns - before->running_ns;
    double share = running_ns < enabled_ns ? (double)running_ns / (double)enabled_ns : 1;
    double value = share > 0 ? (double)(after->value - before->value) / share + 0.5 : 0x1p63;
    if (after->counts && selection_has_process(selection, row) &&
        selection_has_time(selection, before->time_ns))
        differ->change(differ->context,
                       &(struct counter_change){row, after->counter->name, after->time_ns,
                                                after->time_ns - before->time_ns,
                                                value < 0x1p63 ? (int64_t)value : UNKNOWN, share});
}

static const struct counter_total *total_of(const struct process *row, const char *event)
{
    EACH (total, row->counters)
        if (span_is_keyword(span_of(total->event), event) && total->since_pid_started >= 0)
            return total;
    return NULL;
}

/* A process cannot be read once it has gone, but it left its own total in the journal. */
static void end_row(struct differ *differ, struct counter_reading *last, bool counts)
{
    const struct process *row = last->process;
    const struct counter_total *total =
        last->counter->from_birth ? total_of(row, last->counter->name) : NULL;
    if (!total || row->end_ns <= last->time_ns || (uint64_t)total->since_pid_started < last->value)
        return;
    struct counter_reading end = {row, last->counter, row->end_ns,
                                  (uint64_t)total->since_pid_started, .counts = counts};
    add_change(differ, row, last, &end);
    *last = end;
}

static struct counter_reading at_birth(const struct process *row,
                                       const struct sampled_counter *counter)
{
    while (row->replaced)
        row = row->replaced;
    return (struct counter_reading){row, counter, row->start_ns, .counts = true};
}

/* Ends the programs that the pid ran before `time_ns`. */
static void follow_execs(struct differ *differ, struct counter_reading *last, int64_t time_ns,
                         bool counts)
{
    for (const struct process *next;
         (next = map_get(&differ->successors, (uintptr_t)last->process)) &&
         next->start_ns <= time_ns;
         last->process = next)
        end_row(differ, last, counts);
}

static void add_reading(void *context, const struct counter_reading *reading)
{
    struct differ *differ = context;
    struct counter_reading first = at_birth(reading->process, reading->counter);
    const void *identity[] = {first.process, reading->counter};

    struct counter_reading *last = dictionary_get(&differ->last, KEY_OF(identity));
    map_set(&differ->read, (uintptr_t)first.process, differ);
    if (!last) {
        last = dictionary_value(&differ->last, KEY_OF(identity), sizeof *last);
        *last = first;
    }
    follow_execs(differ, last, reading->time_ns, reading->counts);
    const struct process *row = last->process;
    /* A perf event has only now been opened, so the time before is not an interval of it. */
    bool starts = !reading->counter->from_birth && !last->enabled_ns &&
                  last->time_ns == first.time_ns && !last->value;
    if (!starts && reading->value >= last->value && reading->time_ns > last->time_ns)
        add_change(differ, row, last, reading);
    *last = *reading;
    last->process = row;
}

static void end_pid(struct differ *differ, struct counter_reading *last)
{
    /* Whether recording was on at its end is not known, where it was ever off. */
    bool counts = !differ->run->was_paused;
    follow_execs(differ, last, INT64_MAX, counts);
    end_row(differ, last, counts);
}

/* Those that came and went between two readings. */
static void add_unread_rows(struct differ *differ, const struct sample_file *file)
{
    EACH (item, differ->run->processes) {
        const struct process *row = *item;
        if (row->replaced || map_get(&differ->read, (uintptr_t)row) || !file->counters.count ||
            !span_is(span_of(row->host), file->host))
            continue;
        map_set(&differ->read, (uintptr_t)row, differ);
        for (uint64_t id = 1; map_get(&file->counters, id); id++) {
            struct counter_reading last = at_birth(row, map_get(&file->counters, id));
            end_pid(differ, &last);
        }
    }
}

void readings_analyse(const struct run *run, const struct selection *selection,
                      void (*change)(void *context, const struct counter_change *change),
                      void *context)
{
    struct differ differ = {run, selection, change, .context = context};
    EACH (row, run->processes)
        if ((*row)->replaced)
            map_set(&differ.successors, (uintptr_t)(*row)->replaced, *row);
    EACH (file, run->sample_files)
        if ((*file)->counters.count > 0)
            samples_walk(*file,
                         &(struct sample_visitor){.reading = add_reading, .context = &differ});
    EACH (entry, differ.last)
        end_pid(&differ, entry->value);
    EACH (file, run->sample_files)
        add_unread_rows(&differ, *file);
    map_clear(&differ.successors, NULL);
    dictionary_clear(&differ.last, free);
    map_clear(&differ.read, NULL);
}
