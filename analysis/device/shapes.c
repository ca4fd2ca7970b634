/* Each kernel's launch shapes: their occupancy, and advice on work-group sizes. */
#include "common/hash.h"
#include "common/kernel_resources.h"
#include "report/opencl/opencl.h"

#define MAX_ITEMS (1LL << 50)
#define POOR_EFFICIENCY 0.55 /* of the best size's */

static struct bytes blob_bytes(const struct fact *fact, int field)
{
    const struct blob *blob = map_get(&fact->process->blobs, fact_field(fact, field));
    return blob ? blob->raw : (struct bytes){0};
}

/* False for none, and for sizes that no device would take. */
static bool read_sizes(struct bytes blob, int64_t sizes[3])
{
    int64_t product = 1;
    sizes[0] = sizes[1] = sizes[2] = 1;
    if (blob.size == 0 || blob.size > 3 * sizeof *sizes)
        return false;
    memcpy(sizes, blob.data, blob.size);
    for (int i = 0; i < 3; product *= sizes[i++])
        if (sizes[i] <= 0 || sizes[i] > MAX_ITEMS / product)
            return false;
    return true;
}

static int64_t need(uint64_t stored)
{
    return stored && stored <= INT32_MAX ? (int64_t)stored - 1 : UNKNOWN;
}

static void describe(struct study *study, const struct fact *fact, struct shape *shape)
{
    struct kernel_resources resources = {0};
    struct bytes blob = blob_bytes(fact, ENQUEUED_RESOURCES);
    if (blob.size)
        memcpy(&resources, blob.data, blob.size < sizeof resources ? blob.size : sizeof resources);
    shape->kernel = blob_text(fact->process, fact_field(fact, ENQUEUED_KERNEL));
    shape->global_size = fact_text(study, fact, ENQUEUED_GLOBAL);
    shape->local_size = fact_text(study, fact, ENQUEUED_LOCAL);
    shape->needs = (struct launch_needs){.local_memory = need(resources.local_memory),
                                         .registers = need(resources.registers),
                                         .scalar_registers = need(resources.scalar_registers),
                                         .wave_size = need(resources.wave_size),
                                         .group_limit = need(resources.group_limit),
                                         .group_multiple = need(resources.group_multiple)};
    shape->private_memory = need(resources.private_memory);
    shape->size_required = need(resources.required_group) > 0;
    shape->has_global = read_sizes(blob_bytes(fact, ENQUEUED_GLOBAL), shape->needs.global);
    shape->has_local = read_sizes(blob_bytes(fact, ENQUEUED_LOCAL), shape->needs.local);
    shape->dimensions = blob_bytes(fact, ENQUEUED_GLOBAL).size / sizeof(uint64_t);
}

struct shape *shape_of(struct study *study, const struct fact *fact, const struct command *command)
{
    /* By contents, as the trace may define the same bytes twice. */
    uint64_t hash = (uintptr_t)command->device;
    for (int field = ENQUEUED_KERNEL; field <= ENQUEUED_RESOURCES; field++) {
        struct bytes blob = blob_bytes(fact, field);
        hash = hash * 31 + (blob.size ? hash_bytes(blob.data, blob.size) : 0);
    }
    struct shape *shape = entry_at(&study->shapes_by_hash, hash, sizeof *shape);
    if (!shape->device) {
        *shape = (struct shape){command->device, .place = command->place};
        describe(study, fact, shape);
        *PUSH(study->shapes) = shape;
    }
    return shape;
}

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

/* What is known of a shape's occupancy, and no more. */
struct verdict {
    struct occupancy occupancy;
    bool exact;
    char *limiter, *better_size;
    double better_efficiency;
};

static struct verdict judge(const struct shape *shape)
{
    const struct launch_needs *needs = &shape->needs;
    struct verdict verdict = {0};
    int64_t better[3];
    if (!shape->has_global || !shape->has_local || needs->units <= 0) {
        if (shape->has_global && !shape->local_size)
            verdict.limiter = format("unknown: the library chose the size");
        return verdict;
    }
    verdict.occupancy = occupancy_of(needs);
    verdict.exact = !needs->model || (needs->registers >= 0 && needs->local_memory >= 0);
    verdict.limiter =
        verdict.exact ? format("%s", verdict.occupancy.limiter)
                      : format("registers unknown: at most %.0f%%%s", 100 * verdict.occupancy.share,
                               needs->model->amd ? "" : " (-O finds them)");
    verdict.better_efficiency = shape->size_required ? 0 : occupancy_best_size(needs, better);
    if (verdict.better_efficiency > 0)
        verdict.better_size = size_text(better, shape->dimensions);
    return verdict;
}

static void add_row(struct study *study, sqlite3_stmt *table, const struct shape *shape,
                    const struct verdict *verdict)
{
    const struct launch_needs *needs = &shape->needs;
    const struct occupancy *occupancy = &verdict->occupancy;
    const struct gpu_model *model = needs->model;
    INSERT(study->database, table, PROCESS_CELLS(study->process), text_cell(shape->device->name),
           text_cell(shape->kernel), text_cell(shape->global_size), text_cell(shape->local_size),
           integer_cell(needs->local_memory), integer_cell(needs->registers),
           integer_cell(model && verdict->exact ? occupancy->active_waves : UNKNOWN),
           integer_cell(model ? (int64_t)model->simds * model->waves : UNKNOWN),
           verdict->exact ? real_cell((double)(int64_t)(occupancy->share * 10000 + 0.5) / 100)
                          : text_cell(NULL),
           text_cell(verdict->limiter), text_cell(verdict->better_size), integer_cell(shape->count),
           integer_cell(shape->total_ns), integer_cell(shape->number));
}

/* What only CodeXL's files show. */
static void add_details(struct study *study, sqlite3_stmt *table, const struct shape *shape,
                        const struct verdict *verdict)
{
    const struct launch_needs *needs = &shape->needs;
    const struct occupancy *occupancy = &verdict->occupancy;
    const struct gpu_model *model = needs->model;
    bool waves = occupancy->wave_size > 0, exact = waves && verdict->exact,
         amd = model && model->amd;
    INSERT(study->database, table, integer_cell(shape->number), integer_cell(needs->units),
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

static void advise_on_size(struct study *study, const struct shape *shape,
                           const struct verdict *verdict)
{
    double now = verdict->occupancy.efficiency, best = verdict->better_efficiency;
    if (!verdict->better_size || now > POOR_EFFICIENCY * best)
        return;
    int64_t cost_ns = (int64_t)((double)shape->total_ns * (1 - now / best));
    if (cost_matters(shape->device, cost_ns))
        advise(study, "work_group_size",
               format("%s in groups of %s", shape->kernel ? shape->kernel : "a kernel",
                      shape->local_size),
               cost_ns,
               format("Such groups can use %.2g%% of the device's lanes, and groups of %s could "
                      "use %.3g%%; The cost is the most that this may save",
                      100 * now, verdict->better_size, 100 * best),
               shape->place, "occupancy");
}

void shapes_finish(struct study *study)
{
    sqlite3_stmt *table = database_inserter(study->database, "occupancy");
    sqlite3_stmt *details = database_inserter(study->database, "shape_details");
    EACH (item, study->shapes) {
        struct shape *shape = *item;
        if (shape->count == 0)
            continue;
        shape->needs.model = shape->device->has_model ? &shape->device->model : NULL;
        shape->needs.units = shape->device->units;
        struct verdict verdict = judge(shape);
        add_row(study, table, shape, &verdict);
        add_details(study, details, shape, &verdict);
        if (study->selection->categories & CATEGORY_GPU_TRACE)
            advise_on_size(study, shape, &verdict);
        free(verdict.limiter);
        free(verdict.better_size);
    }
    sqlite3_finalize(table);
    sqlite3_finalize(details);
}
