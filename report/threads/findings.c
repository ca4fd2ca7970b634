/* The rules lock_contention and lock_order. */
#include "analysis/locks/handoffs.h"
#include "analysis/locks/names.h"
#include "report/summary/summary.h"
#include "report/threads/locks.h"

#define COSTLIEST_LOCKS 5
#define LEAST_WAIT_NS 1000000
/* Under this, handing the lock over costs more than what is done with it. */
#define BRIEF_HOLD_NS 2000

enum { PROCESS, LOCK, KIND, SITE, ACQUISITIONS, CONTENDED, WAIT, LONGEST, HOLD, HOLDER };

static bool has_only_handoffs(sqlite3_stmt *row)
{
    for (enum handoff_kind kind = HANDOFF_NONE + 1; kind < HANDOFF_KINDS; kind++)
        if (span_is(span_of(row_text(row, KIND)), handoff_kind_names[kind]))
            return true;
    return false;
}

static void describe_contention(struct text *message, sqlite3_stmt *row)
{
    int64_t acquisitions = row_integer(row, ACQUISITIONS), hold_ns = row_integer(row, HOLD);
    text_add_count(message, row_integer(row, CONTENDED), "call", "calls");
    if (row_text(row, LOCK) && row_text(row, SITE))
        text_printf(message, ", foremost at %s,", row_text(row, SITE));
    text_printf(message, " found it held and waited up to %s", duration_at(row, LONGEST).text);
    if (row_text(row, HOLDER))
        text_printf(message, "; its holder %s it at %s",
                    has_only_handoffs(row) ? "released" : "had taken", row_text(row, HOLDER));
    if (span_is(span_of(row_text(row, KIND)), handoff_kind_names[HANDOFF_PYTHON_GIL]))
        text_add(message,
                 "; one thread at a time runs Python: use processes, or move the work into "
                 "code that releases the GIL");
    else if (acquisitions > 0 && hold_ns != UNKNOWN && hold_ns / acquisitions < BRIEF_HOLD_NS &&
             row_text(row, LOCK))
        text_printf(message, "; it is taken %s times: take it less often, or split it",
                    brief_count(acquisitions).text);
    else
        text_add(message, "; do less while holding it, or split it");
}

/* Waiting at a barrier is imbalance, and waiting on a condition is in no row at all. */
/* A Java program can do nothing about how long the JVM holds its own locks. */
void add_lock_contention(struct report *report)
{
    EACH_ROW (row, &report->database,
              "SELECT process, lock, kind, site, acquisitions, contended, wait_ns, max_wait_ns,"
              " hold_ns, holder_site FROM (SELECT *,"
              "  row_number() OVER (PARTITION BY process ORDER BY wait_ns DESC) AS position"
              "  FROM locks JOIN process_time USING (process)"
              "  WHERE contended > 0 AND wait_ns >= max(wall_ns / 100, %d)"
              "  AND module IS NOT 'libjvm.so') WHERE position <= %d",
              LEAST_WAIT_NS, COSTLIEST_LOCKS) {
        /* A semaphore that nobody held was a signal. */
        if (has_only_handoffs(row) && !row_text(row, HOLDER))
            continue;
        struct text message = {0};
        const char *site = row_text(row, SITE);
        char *subject OWNED = row_text(row, LOCK)
                                  ? format("%s", row_text(row, LOCK))
                                  : format("%s at %s", row_text(row, KIND), site ? site : "?");
        describe_contention(&message, row);
        finding_add(report, &(struct finding){row_integer(row, PROCESS), "lock_contention", subject,
                                              row_integer(row, WAIT), text_string(&message), site,
                                              .evidence = "locks"});
        text_free(&message);
    }
}

static const char *site_of(struct report *report, const struct process *process, uint32_t site)
{
    const char *label = symbols_site(report->symbols, &process->sites.items[site]);
    return label ? label : "?";
}

void add_inversion(struct report *report, const struct process *process,
                   const struct inversion *inversion)
{
    struct text subject = {0}, message = {0};
    const char *site = NULL;
    for (size_t i = 0; i < inversion->count; i++) {
        const struct nesting *step = &inversion->steps[i];
        site = site_of(report, process, step->inner.site);
        text_separate(&subject, i + 1 < inversion->count ? ", " : " and ");
        text_add_lock(&subject, report->symbols, inversion->modules[i], step->outer.address);
        text_printf(&message, "thread %lld took ", (long long)process_tid(process, step->thread));
        text_add_lock(&message, report->symbols, inversion->modules[i], step->outer.address);
        text_printf(&message, " at %s, then ", site_of(report, process, step->outer.site));
        text_add_lock(&message, report->symbols, inversion->modules[(i + 1) % inversion->count],
                      step->inner.address);
        text_printf(&message, " at %s; ", site);
    }
    text_printf(&message, "%sthis can deadlock: take them in one order",
                inversion->doubtful ? "unless other locks reused these addresses, " : "");
    finding_add(report,
                &(struct finding){process->number, "lock_order", text_string(&subject), UNKNOWN,
                                  text_string(&message), site, .evidence = "findings"});
    text_free(&subject);
    text_free(&message);
}
