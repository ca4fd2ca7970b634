/* The `pending` table, and deadlocks. */
#include "analysis/hangs/hangs.h"

#include "analysis/locks/names.h"
#include "analysis/records/values.h"
#include "report/calls/call_stacks.h"
#include "report/calls/calls.h"

/* NULL where that is not known. Else the caller frees it. */
static char *describe_awaited(struct symbols *symbols, const struct blocked_call *blocked)
{
    static const char *const patterns[] = {[AWAITS_THREAD] = "thread %lld",
                                           [AWAITS_RANK] = "rank %lld",
                                           [AWAITS_SEND] = "rank %lld to send",
                                           [AWAITS_RECEIVE] = "rank %lld to receive"};
    struct text text = {0};
    uint64_t lock = (uint64_t)blocked->object;
    if (blocked->awaits != AWAITS_LOCK)
        return blocked->awaits ? format(patterns[blocked->awaits], (long long)blocked->object)
                               : NULL;
    text_add_lock(&text, symbols, process_module_at(blocked->process, lock, blocked->call->start),
                  lock);
    for (size_t i = 0; i < blocked->holder_count; i++)
        text_printf(&text, i == 0 ? ", held by thread %lld" : " and %lld",
                    (long long)blocked->holders[i]);
    return text_take(&text);
}

static void add_deadlock(struct report *report, const struct deadlock *deadlock)
{
    struct text subject = {0}, message = {0};
    for (size_t i = 0; i < deadlock->count && i < MAX_MEMBERS_NAMED; i++) {
        const struct blocked_call *blocked = deadlock->members[i];
        const char *site = symbols_site(report->symbols, blocked->call->site);
        char *awaited OWNED = describe_awaited(report->symbols, blocked);
        char *who OWNED = blocked->is_of_rank
                              ? format("rank %lld", (long long)blocked->process->rank)
                              : format("thread %lld", (long long)blocked->tid);
        text_separate(&subject, ", ");
        text_add(&subject, who);
        text_separate(&message, "; ");
        text_printf(&message, "%s is in %s%s%s, and waits for %s", who,
                    blocked->call->site->function->name, site ? " at " : "", site ? site : "",
                    awaited);
    }
    if (deadlock->count > MAX_MEMBERS_NAMED)
        text_printf(&subject, " and %zu more", deadlock->count - MAX_MEMBERS_NAMED);
    finding_add(report, &(struct finding){deadlock->members[0]->process->number, "deadlock",
                                          text_string(&subject), deadlock->cost_ns,
                                          text_string(&message), .evidence = "pending"});
    text_free(&subject);
    text_free(&message);
}

void add_hangs(struct report *report)
{
    const struct selection *selection = &report->translation.selection;
    struct database *database = &report->database;
    sqlite3_stmt *pending = database_inserter(database, "pending");
    struct hangs hangs = hangs_find(&report->run);
    struct text arguments = {0};
    EACH (blocked, hangs.blocked) {
        const struct site *site = blocked->call->site;
        if (!selection_has_process(selection, blocked->process) ||
            !(site->function->category & selection->categories) ||
            blocked->start_ns >= selection->until_ns)
            continue;
        arguments.size = 0;
        text_add_arguments(&arguments, blocked->process, site->function, blocked->call->values,
                           false);
        char *awaited OWNED = describe_awaited(report->symbols, blocked);
        char *stack OWNED = call_stack_text(report->symbols, site);
        INSERT(database, pending, PROCESS_CELLS(blocked->process), integer_cell(blocked->tid),
               text_cell(site->function->name), text_cell(text_string(&arguments)),
               text_cell(symbols_site(report->symbols, site)), integer_cell(blocked->start_ns),
               text_cell(awaited), text_cell(stack));
    }
    EACH (deadlock, hangs.deadlocks)
        if (selection_has_process(selection, deadlock->members[0]->process))
            add_deadlock(report, deadlock);
    text_free(&arguments);
    hangs_free(&hangs);
    sqlite3_finalize(pending);
}
