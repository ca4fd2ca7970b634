/*
 * The critical path as a lane. It is walked from the end, so the lane is filled with the times
 * negated, and then turned round.
 */
#include "report/path/path.h"
#include "report/viewer/datasets.h"
#include "report/viewer/timeline.h"

#define MOSTLY 0.5
#define NEARLY_ALL 0.99
#define PORTIONS_NAMED 4

/* What the stretches of one activity are shown as. */
struct appearance {
    size_t name;
    char *details; /* NULL until it is known */
};

struct walk {
    struct timeline *timeline;
    const struct path_model *model;
    struct appearance *appearances; /* by the activity's id */
    /* The stretch that later ones may still lengthen. */
    const struct activity *activity;
    int64_t from_ns, until_ns;
};

/* Those parts of an activity that have one name. */
struct portion {
    char *name;
    const struct activity *activity;
    double share;
};

typedef VECTOR(struct portion) portion_list;

/* Code goes by its function alone, so that a loop over several lines is one stretch. */
static void add_portion(portion_list *portions, const struct path_model *model,
                        const struct activity *activity, double share)
{
    const struct label *label = &model->labels[activity->id];
    const bool is_code = activity->key.kind == ACTIVITY_CODE;
    char *name =
        describe_row(activity->key.kind,
                     &(struct label){.name = label->name, .site = is_code ? NULL : label->site});
    EACH (portion, *portions) {
        if (strcmp(portion->name, name) == 0) {
            portion->share += share;
            free(name);
            return;
        }
    }
    *PUSH(*portions) = (struct portion){name, activity, share};
}

static int compare_shares(const void *left, const void *right)
{
    return COMPARE(((const struct portion *)right)->share, ((const struct portion *)left)->share);
}

/* The largest first. Short stretches of code were measured together, and have only their shares. */
static portion_list portions_of(const struct path_model *model, const struct activity *activity)
{
    portion_list portions = {0};
    EACH (part, activity->parts)
        add_portion(&portions, model, part->activity, part->share);
    if (portions.count == 0)
        add_portion(&portions, model, activity, 1);
    SORT(portions, compare_shares);
    return portions;
}

static char *describe(const char *site, const portion_list *portions)
{
    struct text json = {0}, shares = {0};
    for (size_t i = 0; i < portions->count && i < PORTIONS_NAMED; i++) {
        text_separate(&shares, "; ");
        text_printf(&shares, "%.0f%% %s", 100 * portions->items[i].share, portions->items[i].name);
    }
    json_add_text(&json, "{\"site\":", site);
    if (portions->items[0].share < NEARLY_ALL)
        json_add_text(&json, ",\"on_average\":", text_string(&shares));
    text_add(&json, "}");
    text_free(&shares);
    return text_take(&json);
}

static const struct appearance *appearance_of(struct walk *walk, const struct activity *activity)
{
    struct appearance *appearance = &walk->appearances[activity->id];
    if (appearance->details)
        return appearance;
    const struct activity_key *key = &activity->key;
    const int64_t tid = key->process ? walk->model->graph.lines.items[key->line].tid : UNKNOWN;
    portion_list portions = portions_of(walk->model, activity);
    const struct portion *largest = portions.items;
    const struct activity *shown = largest->share > MOSTLY ? largest->activity : activity;
    char *name OWNED =
        largest->share > MOSTLY
            ? format("%s%s", largest->share < NEARLY_ALL ? "mostly " : "", largest->name)
            : format("own code");
    char *category OWNED =
        format("path/%s/%u/%lld", activity_kind_names[shown->key.kind],
               key->process ? key->process->number : 0, tid == UNKNOWN ? 0 : (long long)tid);
    *appearance = (struct appearance){timeline_name(walk->timeline, category, name),
                                      describe(walk->model->labels[shown->id].site, &portions)};
    EACH (portion, portions)
        free(portion->name);
    free(portions.items);
    return appearance;
}

static void end_stretch(struct walk *walk)
{
    struct timeline *timeline = walk->timeline;
    struct piece *piece = walk->activity ? lane_add_event(&timeline->lanes, timeline->path,
                                                          -walk->until_ns, -walk->from_ns)
                                         : NULL;
    if (piece)
        piece->name = appearance_of(walk, walk->activity)->name;
    if (piece && piece->count == 1)
        piece->details = must(strdup(appearance_of(walk, walk->activity)->details));
}

static void add_stretch(void *context, const struct activity *activity, int64_t from_ns,
                        int64_t until_ns)
{
    struct walk *walk = context;
    if (walk->activity &&
        appearance_of(walk, walk->activity)->name == appearance_of(walk, activity)->name) {
        const struct activity *longer =
            until_ns - from_ns > walk->until_ns - walk->from_ns ? activity : walk->activity;
        walk->activity = longer;
        walk->from_ns = from_ns;
        return;
    }
    end_stretch(walk);
    walk->activity = activity;
    walk->from_ns = from_ns;
    walk->until_ns = until_ns;
}

static void turn_round(struct lane *lane)
{
    for (size_t i = 0; i < lane->count / 2; i++) {
        struct piece first = lane->items[i];
        lane->items[i] = lane->items[lane->count - 1 - i];
        lane->items[lane->count - 1 - i] = first;
    }
    EACH (piece, *lane) {
        int64_t end_ns = -piece->start_ns;
        piece->start_ns = -piece->end_ns;
        piece->end_ns = end_ns;
    }
}

void add_path_lane(struct timeline *timeline, struct path_model *model)
{
    const size_t count = model->graph.activities.count;
    struct appearance *appearances OWNED = allocate(count * sizeof *appearances);
    struct walk walk = {timeline, model, .appearances = appearances};
    timeline->path = lanes_new(&timeline->lanes, false);
    graph_visit_path(&model->graph, add_stretch, &walk);
    end_stretch(&walk);
    turn_round(timeline->path);
    for (size_t i = 0; i < count; i++)
        free(appearances[i].details);
}
