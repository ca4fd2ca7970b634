/* The `occupancy` table, and advice on work-group sizes. */
#include "report/opencl/opencl.h"

#define POOR_EFFICIENCY 0.55 /* of the best size's */

static char *size_text(const int64_t *sizes, size_t dimensions)
{
    struct text text = {0};
    for (size_t i = 0; i < dimensions; i++)
        text_printf(&text, "%s%lld", i ? "x" : "", (long long)sizes[i]);
    return text_take(&text);
}

static int64_t product(const int64_t sizes[3], bool known)
{
    return known ? sizes[0] * sizes[1] * sizes[2] : UNKNOWN;
}

/* What keeps it from being full, or why that is unknown. NULL, or else the caller frees it. */
static char *limiter_text(const struct shape *shape, const struct shape_occupancy *found)
{
    if (!found->known)
        return shape->has_global && !shape->local_size
                   ? format("unknown: the library chose the size")
                   : NULL;
    return found->exact
               ? format("%s", found->occupancy.limiter)
               : format("registers unknown: at most %.0f%%%s", 100 * found->occupancy.share,
                        shape->needs.model->amd ? "" : " (-O finds them)");
}

static char *better_size_text(const struct shape *shape, const struct shape_occupancy *found)
{
    return found->better_efficiency > 0 ? size_text(found->better_size, shape->dimensions) : NULL;
}

static void add_row(struct opencl_process *process, sqlite3_stmt *table, const struct shape *shape,
                    const struct shape_occupancy *found)
{
    const struct launch_needs *needs = &shape->needs;
    const struct occupancy *occupancy = &found->occupancy;
    const struct gpu_model *model = needs->model;
    char *limiter OWNED = limiter_text(shape, found);
    char *better_size OWNED = better_size_text(shape, found);
    INSERT(process->database, table, PROCESS_CELLS(process->analysis.process),
           text_cell(shape->device->name), text_cell(shape->kernel), text_cell(shape->global_size),
           text_cell(shape->local_size), integer_cell(needs->local_memory),
           integer_cell(needs->registers),
           integer_cell(model && found->exact ? occupancy->active_waves : UNKNOWN),
           integer_cell(model ? (int64_t)model->simds * model->waves : UNKNOWN),
           found->exact ? real_cell((double)(int64_t)(occupancy->share * 10000 + 0.5) / 100)
                        : text_cell(NULL),
           text_cell(limiter), text_cell(better_size), integer_cell(shape->count),
           integer_cell(shape->total_ns), integer_cell(shape->number));
}

/* What only CodeXL's files show. */
static void add_details(struct opencl_process *process, sqlite3_stmt *table,
                        const struct shape *shape, const struct shape_occupancy *found)
{
    const struct launch_needs *needs = &shape->needs;
    const struct occupancy *occupancy = &found->occupancy;
    const struct gpu_model *model = needs->model;
    bool waves = occupancy->wave_size > 0, exact = waves && found->exact, amd = model && model->amd;
    INSERT(process->database, table, integer_cell(shape->number), integer_cell(needs->units),
           integer_cell(waves ? occupancy->max_groups : UNKNOWN),
           integer_cell(model ? (amd ? 256 : 255) : UNKNOWN),
           integer_cell(shape->device->local_memory), integer_cell(needs->scalar_registers),
           integer_cell(shape->private_memory),
           integer_cell(waves ? occupancy->wave_size : UNKNOWN),
           integer_cell(product(needs->local, shape->has_local)),
           integer_cell(waves ? occupancy->group_waves : UNKNOWN), integer_cell(needs->group_limit),
           integer_cell(product(needs->global, shape->has_global)),
           integer_cell(exact ? occupancy->waves_by[BY_REGISTERS] : UNKNOWN),
           integer_cell(exact && amd ? occupancy->waves_by[BY_SCALAR_REGISTERS] : UNKNOWN),
           integer_cell(waves ? occupancy->waves_by[BY_LOCAL_MEMORY] : UNKNOWN),
           integer_cell(waves ? occupancy->waves_by[BY_GROUP_SIZE] : UNKNOWN),
           integer_cell(amd ? model->generation : UNKNOWN),
           integer_cell(model ? model->simds : UNKNOWN));
}

static void advise_on_size(struct opencl_process *process, const struct shape *shape,
                           const struct shape_occupancy *found)
{
    double now = found->occupancy.efficiency, best = found->better_efficiency;
    char *better_size OWNED = better_size_text(shape, found);
    if (!better_size || now > POOR_EFFICIENCY * best)
        return;
    int64_t cost_ns = (int64_t)((double)shape->total_ns * (1 - now / best));
    if (cost_matters(shape->device, cost_ns))
        advise(process, "work_group_size",
               format("%s in groups of %s", shape->kernel ? shape->kernel : "a kernel",
                      shape->local_size),
               cost_ns,
               format("Such groups can use %.2g%% of the device's lanes, and groups of %s could "
                      "use %.3g%%; The cost is the most that this may save",
                      100 * now, better_size, 100 * best),
               shape->call_site, "occupancy");
}

void add_occupancy_rows(struct opencl_process *process)
{
    sqlite3_stmt *table = database_inserter(process->database, "occupancy");
    sqlite3_stmt *details = database_inserter(process->database, "shape_details");
    EACH (item, process->analysis.shapes) {
        struct shape *shape = item->value;
        if (shape->count == 0)
            continue;
        struct shape_occupancy found = shape_occupancy(shape);
        add_row(process, table, shape, &found);
        add_details(process, details, shape, &found);
        if (process->analysis.selection->categories & CATEGORY_GPU_TRACE)
            advise_on_size(process, shape, &found);
    }
    sqlite3_finalize(table);
    sqlite3_finalize(details);
}
