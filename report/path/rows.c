/* Activities, summed into the rows that the user reads. */
#include "report/path/path.h"

#define MOSTLY 0.75

/* The calls on which Python and Java build their own waits. */
#define PARKING "pthread_*,sem_*,futex*,*sleep"

/* The text that most of the row's time has, if that is at least `share` of it. */
static const char *heaviest_text(const struct path_model *model, const struct path_row *row,
                                 size_t offset, double share)
{
    struct map weights = {0};
    const char *heaviest = NULL;
    double most = -1;
    EACH (activity, row->activities) {
        const char *text =
            *(const char *const *)((const char *)&model->labels[(*activity)->id] + offset);
        double *weight = map_value(&weights, (uintptr_t)text, sizeof *weight);
        *weight += (*activity)->path_ns;
        if (*weight > most) {
            most = *weight;
            heaviest = text;
        }
    }
    map_clear(&weights, free);
    return most >= share * row->path_ns ? heaviest : NULL;
}

/* Only then does the caller say more than the function does. */
static bool has_callers(const struct path_model *model, const struct path_row *row)
{
    const char *first = NULL;
    EACH (activity, row->activities) {
        const char *caller = model->labels[(*activity)->id].caller;
        if (first && caller && caller != first)
            return true;
        first = first ? first : caller;
    }
    return false;
}

static int compare_rows(const void *left, const void *right)
{
    const struct path_row *a = left, *b = right;
    return a->path_ns != b->path_ns
               ? COMPARE(b->path_ns, a->path_ns)
               : COMPARE(a->activities.items[0]->id, b->activities.items[0]->id);
}

path_rows path_rows_of(const struct path_model *model, bool by_process,
                       bool (*has)(const void *context, const struct activity *activity),
                       const void *context)
{
    path_rows rows = {0};
    struct dictionary indexes = {0};
    EACH (item, model->graph.activities) {
        const struct activity *activity = *item;
        const enum activity_kind kind = activity->key.kind;
        struct label label =
            kind == ACTIVITY_CPU_WAIT ? (struct label){0} : model->labels[activity->id];
        if (activity->parts.count > 0 || (has && !has(context, activity)))
            continue;
        const struct process *process = by_process ? activity->key.process : NULL;
        const char *where = kind == ACTIVITY_CODE || kind == ACTIVITY_KERNEL ? NULL
                            : label.name                                     ? label.site
                                                                             : label.function;
        const uintptr_t key[] = {(uintptr_t)process, kind, (uintptr_t)label.name, (uintptr_t)where};
        size_t index = dictionary_index(&indexes, KEY_OF(key));
        struct path_row *row = index < rows.count ? &rows.items[index] : PUSH(rows);
        if (row->activities.count == 0)
            *row = (struct path_row){process, kind, .label = label};
        row->path_ns += activity->path_ns;
        row->total_ns += activity->total_ns;
        *PUSH(row->activities) = activity;
    }
    dictionary_clear(&indexes, NULL);
    EACH (row, rows) {
        row->label.caller = NULL;
        if (row->kind == ACTIVITY_CPU_WAIT || row->path_ns == 0)
            continue;
        row->label.site = heaviest_text(model, row, offsetof(struct label, site), 0);
        row->label.callee = heaviest_text(model, row, offsetof(struct label, callee), 0.5);
        row->label.caller = has_callers(model, row)
                                ? heaviest_text(model, row, offsetof(struct label, caller), MOSTLY)
                                : NULL;
    }
    SORT(rows, compare_rows);
    return rows;
}

void path_rows_free(path_rows *rows)
{
    EACH (row, *rows)
        free(row->activities.items);
    free(rows->items);
}

/* Adds a function or a site without the parameters that C++ has in a name. */
static void add_briefly(struct text *text, const char *whole)
{
    const char *where = strrchr(whole, '(');
    const char *end =
        where && where > whole && where[-1] == ' ' ? where - 1 : whole + strlen(whole);
    const char *parameters = memchr(whole, '(', (size_t)(end - whole));
    bool can_cut = parameters && parameters > whole && parameters[-1] != ' ' &&
                   !strstr(whole, "operator") &&
                   !memchr(whole, '<', (size_t)(parameters - whole)) &&
                   !memmem(parameters, (size_t)(end - parameters), ")::", 3);
    text_add_span(text, (struct span){whole, (size_t)((can_cut ? parameters : end) - whole)});
    text_add(text, end);
}

char *describe_row(enum activity_kind kind, const struct label *label)
{
    const char *name = label->name, *site = label->site;
    if (kind == ACTIVITY_CPU_WAIT)
        return format("waiting for a CPU");
    if (kind == ACTIVITY_KERNEL)
        return format("kernel %s", name);
    struct text text = {0};
    /* `Thread.sleep` says more than the condition that it waits on, but `import` less than `read`.
     */
    if (kind != ACTIVITY_CODE && name && label->callee && !span_matches_any(span_of(name), PARKING))
        text_printf(&text, "%s by ", name);
    const char *doing = kind == ACTIVITY_CODE || (name && label->callee) ? label->callee
                        : name                                           ? name
                                                                         : "off the CPU";
    const char *where = kind != ACTIVITY_CODE || (name && name == label->function && site) ? site
                        : name                                                             ? name
                               : "own code";
    text_printf(&text, "%s%s", doing ? doing : "", doing && where ? " in " : "");
    add_briefly(&text, where ? where : "");
    if (label->caller) {
        text_add(&text, " from ");
        add_briefly(&text, label->caller);
    }
    return text_take(&text);
}
