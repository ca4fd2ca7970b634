#include "analysis/os/os.h"

#include "analysis/records/walk.h"

static const struct os_reader *const readers[] = {&io_reader, &memory_reader, &schedule_reader};

struct os_state {
    void *states[LENGTH(readers)];
    uint8_t reader_of_site[]; /* its index, plus 1 */
};

bool os_prepare(struct os_analysis *analysis)
{
    const struct process *process = analysis->process;
    struct os_state *state = NULL;
    EACH (site, process->sites) {
        for (size_t i = 0; site->function && i < LENGTH(readers); i++) {
            if (strcmp(site->function->api, readers[i]->api) != 0)
                continue;
            state = state ? state : allocate(sizeof *state + process->sites.count);
            state->reader_of_site[site - process->sites.items] = (uint8_t)(i + 1);
        }
    }
    for (size_t i = 0; state && i < LENGTH(readers); i++)
        state->states[i] = readers[i]->begin(analysis);
    analysis->state = state;
    return state != NULL;
}

void os_read(struct os_analysis *analysis)
{
    struct os_state *state OWNED = analysis->state;
    struct scan scan = scan_of_categories(CATEGORY_OS);
    struct walk walk = walk_begin(&scan, analysis->process, NULL, NULL);
    for (const struct walk_thread *thread; (thread = walk_next(&walk));) {
        unsigned reader = state->reader_of_site[thread->cursor.event.site_id];
        if (reader)
            readers[reader - 1]->take(state->states[reader - 1], &thread->cursor);
    }
    walk_end(&walk);
    scan_end(&scan);
    for (size_t i = 0; i < LENGTH(readers); i++)
        readers[i]->end(state->states[i]);
    analysis->state = NULL;
}

void os_free(struct os_analysis *analysis)
{
    dictionary_clear(&analysis->files, free);
    dictionary_clear(&analysis->allocations, free);
    free(analysis->threads.items);
}
