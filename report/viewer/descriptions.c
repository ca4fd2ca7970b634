/* What the timeline tells of a single event, as JSON. */
#include "report/viewer/datasets.h"
#include "report/viewer/timeline.h"

#define MAX_DETAIL_WIDTH 400

/* With its last call, which most often is just like the next. */
struct described_site {
    const char *text;
    char *details;
    uint64_t result, values[RECORD_MAX_VALUES];
};

static struct described_site *described_site_of(struct timeline *timeline, const struct site *site)
{
    struct described_site *described = map_get(&timeline->sites, (uintptr_t)site);
    if (!described) {
        described = map_value(&timeline->sites, (uintptr_t)site, sizeof *described);
        described->text = symbols_wait_site(timeline->report->symbols, site);
    }
    return described;
}

const char *timeline_site(struct timeline *timeline, const struct site *site)
{
    return described_site_of(timeline, site)->text;
}

char *details_of_site(const char *site)
{
    struct text json = {0};
    json_add_text(&json, "{\"site\":", site);
    text_add(&json, "}");
    return text_take(&json);
}

static char *describe_anew(struct timeline *timeline, const struct track *track,
                           const struct slice *slice)
{
    struct details *details = &timeline->details;
    struct text *json = &timeline->scratch;
    details_of_slice(details, timeline->report, track, slice);
    json->size = 0;
    text_add(json, "{");
    for (size_t i = 0; i < details->count; i++) {
        if (slice->event && strcmp(details->names[i], "site") == 0)
            details->cells[i] =
                text_cell(timeline_site(timeline, event_stack_site(track->process, slice->event)));
        struct cell cell = details->cells[i];
        if (cell.type == CELL_TEXT && cell.text.size > MAX_DETAIL_WIDTH)
            cell.text = text_fitting(cell.text, MAX_DETAIL_WIDTH);
        text_add_json_string(json, details->names[i]);
        text_add(json, ":");
        text_add_json(json, &cell);
        if (cell.type == CELL_TEXT && cell.text.size < details->cells[i].text.size) {
            json->size--;
            text_add(json, "...\"");
        }
        text_add(json, ",");
    }
    const struct lock_call *call =
        slice->event ? lock_call_at(&timeline->holds, track->process, slice->event) : NULL;
    if (call && call->action == LOCK_TAKE)
        text_printf(json, "\"takes\":\"%u.%llx\"", track->process->number,
                    (unsigned long long)lock_address(call, slice->event->values));
    json_close(json, "}");
    return must(strdup(text_string(json)));
}

char *describe_slice(struct timeline *timeline, const struct track *track,
                     const struct slice *slice)
{
    const struct event *event = slice->event;
    if (!event || slice->command || slice->pending ||
        event->flags & (RECORD_POLLS | RECORD_UNWOUND))
        return describe_anew(timeline, track, slice);
    struct described_site *last =
        described_site_of(timeline, event_stack_site(track->process, event));
    const size_t size = event->site->function->prototype.count * sizeof *event->values;
    if (!last->details || last->result != event->result ||
        (size > 0 && memcmp(last->values, event->values, size) != 0)) {
        free(last->details);
        last->details = describe_anew(timeline, track, slice);
        last->result = event->result;
        if (size > 0)
            memcpy(last->values, event->values, size);
    }
    return must(strdup(last->details));
}

void described_site_free(void *memory)
{
    free(((struct described_site *)memory)->details);
    free(memory);
}
