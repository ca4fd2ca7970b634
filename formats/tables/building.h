/* What the files that fill the database share. */
#ifndef CALLTAP_TABLES_BUILDING_H
#define CALLTAP_TABLES_BUILDING_H

#include "formats/analysis/aggregate.h"
#include "formats/tables/tables.h"
#include "formats/tables/translation.h"

/* The first four cells of most rows. */
#define PROCESS_CELLS(process) \
    integer_cell((process)->number), text_cell((process)->host), \
        integer_cell((int64_t)(process)->pid), integer_cell((process)->rank)

#define EACH_SELECTED(row, answer) \
    EACH (row, (answer)->run.processes) \
        if (selection_has_process(&(answer)->translation.selection, *(row)))

/* ---- process_rows.c ---- */

/* Fills processes, threads, counters, pending and findings. */
void add_process_rows(struct answer *answer);

/* ---- notes.c ---- */

/* Fills `notes`, with all that a reader should know the tables lack. */
void add_notes(struct answer *answer);

/* Adds what the process lost, and why, to `text`. Returns how many records. */
int64_t describe_losses(const struct process *process, struct text *text);

/* ---- commands.c ---- */

struct commands;

/* Also fills dispatch_counters, which the tables with counters need first. */
struct commands *commands_begin(struct answer *answer);
void commands_add(struct commands *commands, const struct thread_place *place,
                  const struct fact_layout *layout, const struct event *event);

/* Fills dispatches and device_time, and frees `commands`. */
void commands_finish(struct commands *commands);

#endif
