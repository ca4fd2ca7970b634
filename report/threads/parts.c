#include "analysis/locks/calls.h"
#include "analysis/locks/names.h"
#include "formats/trace/handoff_facts.h"
#include "formats/trace/wait_facts.h"
#include "report/calls/call_stacks.h"
#include "report/threads/locks.h"
#include "support/dictionary.h"
#include "support/messages.h"
#include "support/parallel.h"

static const char schema[] =
    "CREATE TABLE lock_parts (process INTEGER, tid INTEGER, site_id INTEGER, site_module TEXT,"
    " variable INTEGER, lock TEXT, kind TEXT, acquisitions INTEGER, failed_tries INTEGER,"
    " condition_ns INTEGER, contended INTEGER, wait_ns INTEGER, max_wait_ns INTEGER,"
    " hold_ns INTEGER, hold_unknown INTEGER, holder_site TEXT, holder_tid INTEGER,"
    " blamed_ns INTEGER)";

/* The one site that stands for each named lock. */
static const char main_sites[] =
    "CREATE TABLE lock_sites (process INTEGER, variable INTEGER, kind TEXT, site TEXT,"
    " module TEXT, PRIMARY KEY (process, variable, kind));"
    "INSERT OR IGNORE INTO lock_sites SELECT process, variable, kind, coalesce(wait_site, site), "
    "site_module"
    " FROM lock_parts JOIN sites USING (process, site_id)" WITH_WAIT_SITE
    " WHERE variable IS NOT NULL"
    " GROUP BY 1, 2, 3, 4 ORDER BY total(wait_ns) DESC, total(acquisitions) DESC";

enum { FACT_CONTENDED = 1, FACT_WAITED, FACT_RELEASED, FACT_BLOCKED };
const struct fact_kind lock_facts[] = {[FACT_CONTENDED] = {"pthread", "contended", {"lock"}},
                                       [FACT_WAITED] = {"pthread", "waited", {"lock"}},
                                       [FACT_RELEASED] = {"pthread", "released", {"lock"}},
                                       [FACT_BLOCKED] = {WAIT_API, "blocked", {"object", "kind"}},
                                       {0}};

struct locks {
    struct report *report;
    VECTOR(struct lock_analysis) analyses; /* by the process's number */
    enum handoff_reach *reaches;           /* likewise */
    size_t chunk_count;                    /* of all that are analysed */
    struct lock_rows rows;
    struct dictionary variables; /* numbers them, by module and address */
};

void *locks_begin(struct report *report)
{
    struct locks *locks = allocate(sizeof *locks);
    locks->report = locks->rows.report = report;
    locks->reaches = allocate((report->run.processes.count + 1) * sizeof *locks->reaches);
    database_run(&report->database, schema);
    EACH_SELECTED (process, report) {
        VECTOR_REACH(locks->analyses, (*process)->number + 1);
        locks->chunk_count += (*process)->chunks.count;
        if (report->translation.selection.categories & CATEGORY_THREADS)
            locks->analyses.items[(*process)->number].process = *process;
    }
    return locks;
}

void locks_take(void *state, const struct fact *fact)
{
    struct locks *locks = state;
    const uint64_t lock = fact_field(fact, 0);
    enum handoff_reach *reach = &locks->reaches[fact->process->number];
    if (fact->layout->kind == FACT_CONTENDED)
        address_set_add(&locks->analyses.items[fact->process->number].contended, lock);
    else if (*reach != SHARED_HANDOFFS &&
             (fact->layout->kind != FACT_BLOCKED || fact_field(fact, 1) == BLOCKED_ON_FUTEX))
        *reach = lock & SHARED_LOCK ? SHARED_HANDOFFS : OWN_HANDOFFS;
}

static struct cell duration_cell(const struct process *process, uint64_t raw, bool known)
{
    return integer_cell(known ? timebase_duration(&process->timebase, (int64_t)raw) : UNKNOWN);
}

/* A row with the use's own figures, and one with none for each of the holders that it waited for.
 */
static void add_use(struct locks *locks, const struct process *process, const struct lock_use *use)
{
    struct report *report = locks->report;
    const struct site *site = &process->sites.items[use->site];
    struct lock_call call = lock_call_of(site->function);
    struct text label = {0};
    char *name OWNED = text_add_lock_name(&label, report->symbols, use->module, use->variable)
                           ? text_take(&label)
                           : NULL;
    bool whole = process_has_every_call(process), held = call.action != LOCK_BARRIER;
    bool hold_known = whole && held && (use->holds > 0 || use->acquisitions == 0);
    struct cell tid = integer_cell(process_tid(process, use->thread)), none = {0};
    struct cell module = text_cell(symbols_site_module(report->symbols, site)),
                zero = integer_cell(0);
    if (use->wait > 0)
        wait_site_add(report, process, use->site);
    const uint64_t identity[] = {(uintptr_t)use->module, use->variable};
    struct cell variable =
        name ? integer_cell((int64_t)dictionary_index(&locks->variables, KEY_OF(identity))) : none;
    INSERT(&report->database, locks->rows.parts, integer_cell(process->number), tid,
           integer_cell(use->site), module, variable, text_cell(name), text_cell(call.kind),
           count_cell(use->acquisitions, whole), count_cell(use->failed_tries, whole && held),
           duration_cell(process, use->condition_wait, whole && held),
           count_cell(use->contended, held), duration_cell(process, use->wait, true),
           duration_cell(process, use->longest_wait, true),
           duration_cell(process, use->hold, hold_known), integer_cell(!whole), none, none, none);
    EACH (holder, use->holders)
        INSERT(&report->database, locks->rows.parts, integer_cell(process->number), tid,
               integer_cell(use->site), module, variable, text_cell(name), text_cell(call.kind),
               zero, zero, zero, none, none, none, none, zero,
               text_cell(symbols_wait_site(report->symbols, &process->sites.items[holder->site])),
               integer_cell(process_tid(process, holder->thread)),
               duration_cell(process, holder->time, true));
    if (use->own_wait > 0)
        INSERT(&report->database, locks->rows.thread_time, integer_cell(process->number), tid,
               text_cell("locks"), text_cell(site->function->name), zero,
               duration_cell(process, use->own_wait, true));
}

static void analyse(void *state, size_t worker, size_t index)
{
    (void)worker;
    struct locks *locks = state;
    struct lock_analysis *analysis = &locks->analyses.items[index + 1];
    const struct translation *translation = &locks->report->translation;
    /* A process that has most of the run's chunks gets most of the cores. */
    if (analysis->process)
        locks_analyse(analysis, &translation->selection,
                      1 + (unsigned)(translation->jobs * analysis->process->chunks.count /
                                     (locks->chunk_count + 1)));
}

static void note_limits(struct report *report, const struct lock_analysis *analysis)
{
    if (analysis->too_many_pairs)
        note_add(report, "note", 0,
                 "process %u nests too many different locks for all their orders to be checked",
                 analysis->process->number);
    if (analysis->too_many_variables)
        note_add(report, "note", 0,
                 "process %u uses too many global locks for all to be named; the rest are summed "
                 "by site",
                 analysis->process->number);
    if (analysis->too_many_held)
        note_add(report, "note", 0,
                 "a thread of process %u held too many locks at once, so the outermost lack their "
                 "hold times",
                 analysis->process->number);
}

void locks_fill(void *state)
{
    struct locks *locks = state;
    struct report *report = locks->report;
    progress_step("following locks");
    if (locks->analyses.count > 0)
        in_parallel(report->translation.jobs, locks->analyses.count - 1, analyse, locks);
    locks->rows.parts = database_inserter(&report->database, "lock_parts");
    locks->rows.thread_time = database_inserter(&report->database, "thread_time");
    EACH (analysis, locks->analyses) {
        EACH (use, analysis->uses)
            add_use(locks, analysis->process, *use);
        EACH (inversion, analysis->inversions)
            add_inversion(report, analysis->process, inversion);
        note_limits(report, analysis);
        dictionary_clear(&locks->variables, NULL);
        locks_free(analysis);
    }
    if (report->translation.selection.categories & CATEGORY_THREADS)
        add_handoffs(&locks->rows, locks->reaches);
    sqlite3_finalize(locks->rows.parts);
    sqlite3_finalize(locks->rows.thread_time);
    database_run(&report->database, main_sites);
}

void locks_finish(void *state)
{
    struct locks *locks = state;
    add_lock_contention(locks->report);
    if (locks->report->translation.selection.categories & CATEGORY_THREADS)
        note_unseen_locks(locks->report);
    free(locks->analyses.items);
    free(locks->reaches);
    free(locks);
}
