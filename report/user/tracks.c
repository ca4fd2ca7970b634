/* The values of calltap_value as counters, and the regions that never ended. */
#include "report/tracks/visiting.h"
#include "report/user/user.h"

/* The site of a region that never ended is that of the fact of its beginning. */
static void add_unfinished(struct report *report, const struct process *process, uint32_t thread,
                           void (*add)(void *context, const struct event *event), void *context)
{
    EACH_ROW (row, &report->database,
              "SELECT site_id, name_blob, depth, start_ns, duration_ns FROM unfinished_regions"
              " WHERE process = %u AND thread = %u AND site_id BETWEEN 0 AND %lld"
              " AND abs(start_ns) < %!.0f AND duration_ns BETWEEN 0 AND %!.0f",
              process->number, thread, (long long)process->sites.count - 1, MAX_TIME_NS,
              MAX_TIME_NS) {
        const struct site *site = &process->sites.items[row_integer(row, 0)];
        if (!site->function)
            continue;
        uint64_t values[RECORD_MAX_VALUES] = {(uint64_t)row_integer(row, 1),
                                              (uint64_t)row_integer(row, 2)};
        struct function region = *site->function;
        struct site as_call = *site;
        struct event event = {(uint32_t)row_integer(row, 0), .site = &as_call,
                              .start_ns = row_integer(row, 3), .duration_ns = row_integer(row, 4),
                              .values = values};
        region.fact = false;
        region.name = "region";
        as_call.function = &region;
        bool is_selected = selection_has_call(&report->translation.selection, process, &event);
        event.site = site;
        if (is_selected)
            add(context, &event);
    }
}

const struct topic_tracks user_tracks = {
    .values = "SELECT process, 1, name, time_ns, time_ns, value FROM series",
    .unfinished = add_unfinished,
};
