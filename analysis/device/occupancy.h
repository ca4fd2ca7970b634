/* How much of a device a launch can keep busy, and the work-group size that would do better. */
#ifndef CALLTAP_ANALYSIS_DEVICE_OCCUPANCY_H
#define CALLTAP_ANALYSIS_DEVICE_OCCUPANCY_H

#include "common/device_kinds.h"

#include <stdbool.h>

/* One compute unit of a GPU. */
struct gpu_model {
    int generation; /* NVIDIA's compute capability times 10, or AMD's GFXIP */
    bool amd;
    int wave_size, simds, waves;  /* `waves` on each SIMD */
    int groups;                   /* on AMD, of those that have more than one wave */
    int registers, register_step; /* for each lane of a SIMD */
    int local_kib, local_step, local_reserved;
};

struct gpu_identity {
    uint64_t type;
    int64_t vendor;
    const char *name;
    int64_t major, minor; /* NVIDIA's compute capability, or AMD's GFXIP */
};

/* False for a device that has no model. */
bool gpu_model_find(const struct gpu_identity *gpu, struct gpu_model *model);

/* What is unknown is negative. No size is 0, and no product of sizes overflows. */
struct launch_needs {
    const struct gpu_model *model; /* NULL for a device without waves */
    int64_t units;
    int64_t global[3], local[3];
    int64_t local_memory, registers, scalar_registers, wave_size;
    int64_t group_limit, group_multiple;
};

enum wave_limit { BY_GROUP_SIZE, BY_REGISTERS, BY_SCALAR_REGISTERS, BY_LOCAL_MEMORY, WAVE_LIMITS };

/* A model's figures are for one compute unit. With unknown needs, they are upper bounds. */
struct occupancy {
    double share; /* of the waves, or without a model of the compute units */
    /* The same, less the lanes and units that get no work. It ranks the sizes. */
    double efficiency;
    int64_t wave_size, group_waves, max_groups, max_waves, active_waves;
    int64_t waves_by[WAVE_LIMITS];
    const char *limiter;
};

struct occupancy occupancy_of(const struct launch_needs *needs);

/* Its efficiency, with the size in `local`; or 0 when no size that divides the launch is better. */
double occupancy_best_size(const struct launch_needs *needs, int64_t local[3]);

#endif
