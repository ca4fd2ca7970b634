/* Builds of programs: those that fail, and those that are repeated. */
#include "analysis/device/steps.h"

void build_logged(struct device_analysis *analysis, struct host_thread *thread,
                  const struct fact *fact)
{
    const struct blob *part = process_blob(analysis->process, fact_field(fact, LOGGED_PART));
    if (part)
        text_add_span(&thread->log, (struct span){(const char *)part->bytes, part->size});
}

static void add_failure(struct device_analysis *analysis, struct call_site *call_site,
                        const struct device *device, const struct event *event, const char *log)
{
    struct cost *cost = &call_site->costs[FAILED_BUILDS];
    cost->cost_ns = sum_of(cost->cost_ns, event->duration_ns);
    if (cost->count++ > 0)
        return;
    call_site->first_log = device_keep(analysis, log);
    cost->device = device;
}

/* Only a source that is built again, with the same options and for the same device, is repeated. */
static void add_success(struct device_analysis *analysis, struct call_site *call_site,
                        const struct device *device, const struct fact *fact)
{
    uint64_t source = fact_field(fact, BUILT_SOURCE);

    const uint64_t key[] = {source, (uintptr_t)device};
    struct dictionary_entry *seen = dictionary_add(&analysis->state->sources, KEY_OF(key));
    struct cost *cost = &call_site->costs[!source       ? BINARY_BUILDS
                                          : seen->value ? REPEATED_BUILDS
                                                        : FIRST_BUILDS];
    seen->value = call_site;
    /* A call that builds for several devices counts once. */
    if (fact_field(fact, BUILT_INDEX) == 0) {
        cost->count++;
        cost->cost_ns = sum_of(cost->cost_ns, fact->event->duration_ns);
    }
}

void build_add(struct device_analysis *analysis, struct host_thread *thread,
               const struct fact *fact)
{
    const struct event *event = fact->event;
    struct device *device = device_named(analysis, fact_field(fact, BUILT_DEVICE));
    struct call_site *call_site = call_site_of_fact(analysis, thread, fact);
    struct text log = {0};
    text_add_valid(&log, (struct span){thread->log.data, thread->log.size});
    if (fact_field(fact, BUILT_LOG_SIZE) > thread->log.size)
        text_printf(&log, "\n(%llu more bytes were not recorded)",
                    (unsigned long long)(fact_field(fact, BUILT_LOG_SIZE) - thread->log.size));
    text_free(&thread->log);
    if (fact_field(fact, BUILT_INDEX) == 0)
        *PUSH(analysis->state->builds) =
            (struct interval){event->start_ns, event->start_ns + event->duration_ns};
    if (selection_has_time(analysis->selection, event->start_ns)) {
        /* Threads may build at once, and these come in the order of their ends. */
        cover_add(&device->builds, event->start_ns, event->start_ns + event->duration_ns, true);
        analysis->listener.build(
            analysis->listener.context,
            &(struct build){device, call_site,
                            blob_text(fact->process, fact_field(fact, BUILT_FUNCTION)),
                            blob_text(fact->process, fact_field(fact, BUILT_OPTIONS)),
                            text_string(&log), fact->tid, event->start_ns, event->duration_ns,
                            (int)fact_field(fact, BUILT_STATUS)});
        if ((int)fact_field(fact, BUILT_STATUS) == BUILD_ERROR)
            add_failure(analysis, call_site, device, event, text_string(&log));
        else
            add_success(analysis, call_site, device, fact);
    }
    text_free(&log);
}

int64_t builds_time_in(struct device_analysis *analysis, int64_t from_ns, int64_t until_ns)
{
    const struct interval *builds = analysis->state->builds.items;
    size_t low = 0, high = analysis->state->builds.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (builds[middle].end_ns <= from_ns)
            low = middle + 1;
        else
            high = middle;
    }
    struct cover cover = {from_ns, 0};
    for (; low < analysis->state->builds.count && builds[low].start_ns < until_ns; low++)
        cover_add(&cover, builds[low].start_ns,
                  builds[low].end_ns < until_ns ? builds[low].end_ns : until_ns, true);
    return cover.total_ns;
}
