#include "analysis/device/occupancy.h"

#include <stdlib.h>
#include <string.h>

#define LARGEST_GROUP 4096
#define USUAL_GROUP 128 /* of sizes that do equally well, the nearest to this is named */
#define WORTH_NAMING 1.05

static int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t divide_up(int64_t value, int64_t step)
{
    return (value + step - 1) / step;
}

static int64_t round_up(int64_t value, int64_t step)
{
    return divide_up(value, step) * step;
}

static bool nvidia_model(int64_t major, int64_t minor, struct gpu_model *model)
{
    static const struct {
        int capability, warps, blocks, shared_kib;
    } rows[] = {
        {50, 64, 32, 64},   {52, 64, 32, 96},   {53, 64, 32, 64},   {60, 64, 32, 64},
        {61, 64, 32, 96},   {62, 64, 32, 64},   {70, 64, 32, 96},   {72, 64, 32, 96},
        {75, 32, 16, 64},   {80, 64, 32, 164},  {86, 48, 16, 100},  {87, 48, 16, 164},
        {89, 48, 24, 100},  {90, 64, 32, 228},  {100, 64, 32, 228}, {103, 64, 32, 228},
        {110, 48, 24, 228}, {120, 48, 24, 100}, {121, 48, 24, 100},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        int capability = rows[i].capability, simds = capability == 60 ? 2 : 4;
        if (capability / 10 != major || capability % 10 != minor)
            continue;
        *model = (struct gpu_model){.generation = capability,
                                    .wave_size = 32,
                                    .simds = simds,
                                    .waves = rows[i].warps / simds,
                                    .groups = rows[i].blocks,
                                    .registers = 65536 / 32 / simds,
                                    .register_step = 8,
                                    .local_kib = rows[i].shared_kib,
                                    .local_step = major < 8 ? 256 : 128,
                                    .local_reserved = major < 8 ? 0 : 1024};
        return true;
    }
    return false;
}

/* From RDNA on, the compute unit is a work-group processor. The first row that matches counts. */
static bool amd_model(const char *name, int64_t gfxip, struct gpu_model *model)
{
    static const struct {
        char prefix[8];
        int gfxip, waves, registers, step, local_kib;
    } rows[] = {
        {"gfx6", 6, 10, 256, 4, 64},        {"gfx7", 7, 10, 256, 4, 64},
        {"gfx8", 8, 10, 256, 4, 64},        {"gfx90a", 9, 8, 512, 8, 64},
        {"gfx94", 9, 8, 512, 8, 64},        {"gfx90", 9, 10, 256, 4, 64},
        {"gfx101", 10, 20, 1024, 8, 128},   {"gfx103", 10, 16, 1024, 16, 128},
        {"gfx1100", 11, 16, 1536, 24, 128}, {"gfx1101", 11, 16, 1536, 24, 128},
        {"gfx1102", 11, 16, 1024, 16, 128}, {"gfx1103", 11, 16, 1024, 16, 128},
        {"gfx1151", 11, 16, 1536, 24, 128}, {"gfx115", 11, 16, 1024, 16, 128},
        {"gfx950", 9, 8, 512, 8, 160},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        bool rdna = rows[i].gfxip >= 10;
        if (strncmp(name, rows[i].prefix, strlen(rows[i].prefix)) != 0 &&
            !(gfxip == rows[i].gfxip && gfxip <= 8))
            continue;
        *model = (struct gpu_model){.generation = rows[i].gfxip,
                                    .amd = true,
                                    .wave_size = rdna ? 32 : 64,
                                    .simds = 4,
                                    .waves = rows[i].waves,
                                    .groups = rdna ? 32 : 16,
                                    .registers = rows[i].registers,
                                    .register_step = rows[i].step,
                                    .local_kib = rows[i].local_kib,
                                    .local_step = rows[i].gfxip == 6         ? 256
                                                  : rows[i].local_kib == 160 ? 1280
                                                                             : 512};
        return true;
    }
    return false;
}

bool gpu_model_find(const struct gpu_identity *gpu, struct gpu_model *model)
{
    return (gpu->type & TYPE_GPU) &&
           ((gpu->vendor == VENDOR_NVIDIA && nvidia_model(gpu->major, gpu->minor, model)) ||
            (gpu->vendor == VENDOR_AMD && amd_model(gpu->name, gpu->major, model)));
}

/* These two are for one SIMD. */
static int64_t waves_by_registers(const struct launch_needs *needs, int64_t wave_size)
{
    const struct gpu_model *model = needs->model;
    /* A wave of twice the SIMD's own width takes two of each register. */
    int64_t width = wave_size / model->wave_size;
    return needs->registers <= 0
               ? model->waves
               : model->registers / round_up(needs->registers * width, model->register_step);
}

static int64_t waves_by_scalar_registers(const struct launch_needs *needs)
{
    const struct gpu_model *model = needs->model;
    int64_t used = needs->scalar_registers;
    if (!model->amd || model->generation >= 10 || used <= 0)
        return model->waves;
    return model->generation >= 8 ? 800 / used : 512 / round_up(used, 8);
}

static void limit_waves(const struct launch_needs *needs, int64_t group, struct occupancy *result)
{
    static const char *const names[] = {"work-group size", "registers", "scalar registers",
                                        "local memory"};
    const struct gpu_model *model = needs->model;
    result->wave_size = needs->wave_size == 64 ? 64 : model->wave_size;
    int64_t waves = result->group_waves = divide_up(group, result->wave_size);
    int64_t most = result->max_waves = (int64_t)model->simds * model->waves;
    int64_t local =
        round_up((needs->local_memory > 0 ? needs->local_memory : 0) + model->local_reserved,
                 model->local_step);
    result->max_groups = model->amd && waves == 1 ? most : model->groups;
    const int64_t groups[WAVE_LIMITS] = {
        [BY_GROUP_SIZE] = result->max_groups,
        [BY_REGISTERS] = model->simds * waves_by_registers(needs, result->wave_size) / waves,
        [BY_SCALAR_REGISTERS] = model->simds * waves_by_scalar_registers(needs) / waves,
        [BY_LOCAL_MEMORY] = local ? model->local_kib * 1024LL / local : most,
    };
    result->active_waves = most;
    result->limiter = "none";
    for (int limit = 0; limit < WAVE_LIMITS; limit++) {
        result->waves_by[limit] = least(groups[limit], most / waves) * waves;
        if (result->waves_by[limit] < result->active_waves) {
            result->active_waves = result->waves_by[limit];
            result->limiter = names[limit];
        }
    }
    result->share = (double)result->active_waves / (double)most;
}

struct occupancy occupancy_of(const struct launch_needs *needs)
{
    struct occupancy result = {.limiter = "groups per compute unit (the device has no waves)"};
    int64_t group = 1, groups = 1, units = needs->units > 0 ? needs->units : 1;
    for (int i = 0; i < 3; i++) {
        group *= needs->local[i];
        groups *= divide_up(needs->global[i], needs->local[i]);
    }
    int64_t lanes = needs->group_multiple > 0 ? needs->group_multiple : 1;
    if (needs->model) {
        limit_waves(needs, group, &result);
        lanes = result.wave_size;
        /* A launch with too few groups cannot reach the share that its needs allow. */
        double offered = (double)groups * (double)result.group_waves /
                         ((double)units * (double)result.max_waves);
        result.efficiency = (offered < result.share ? offered : result.share);
        /* Idle units help only those waves that now take turns on a SIMD. */
        const int64_t simds = needs->model->simds;
        if (groups < units)
            result.efficiency *= (double)(groups * least(result.group_waves, simds)) /
                                 (double)least(groups * result.group_waves, units * simds);
    } else {
        result.efficiency = result.share = (double)groups / (double)round_up(groups, units);
    }
    result.efficiency *= (double)group / (double)round_up(group, lanes);
    return result;
}

static int64_t common_divisor(int64_t a, int64_t b)
{
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

double occupancy_best_size(const struct launch_needs *needs, int64_t local[3])
{
    struct launch_needs trial = *needs;
    double now = occupancy_of(needs).efficiency, best = 0;
    int64_t items = needs->global[0] * needs->global[1] * needs->global[2], chosen = 0;
    int64_t limit =
        now * WORTH_NAMING > 1 ? 0 : least(least(needs->group_limit, LARGEST_GROUP), items);
    for (int64_t size = 1; size <= limit; size++) {
        if (items % size)
            continue;
        /* The first dimension gets all that it can take, as it is the one that memory follows. */
        for (int64_t i = 0, rest = size; i < 3; rest /= trial.local[i++])
            trial.local[i] = common_divisor(needs->global[i], rest);
        double efficiency = occupancy_of(&trial).efficiency;
        if (efficiency > best + 1e-9 ||
            (efficiency > best - 1e-9 && llabs(size - USUAL_GROUP) < llabs(chosen - USUAL_GROUP))) {
            best = efficiency;
            chosen = size;
            memcpy(local, trial.local, sizeof trial.local);
        }
    }
    return best > now * WORTH_NAMING ? best : 0;
}
