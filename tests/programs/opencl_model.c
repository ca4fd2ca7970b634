/*
 * The occupancy models alone. For each line of NAME CAPABILITY GROUP REGISTERS SCALARS LOCAL WAVE,
 * it prints the active waves of a compute unit. A CAPABILITY of 0 is an AMD GPU.
 */
#include "analysis/device/occupancy.h"

#include "check.h"

int main(void)
{
    char line[256];
    while (fgets(line, sizeof line, stdin)) {
        char *rest = line, *name = strsep(&rest, " ");
        long n[6];
        for (int i = 0; i < 6; i++)
            n[i] = strtol(rest, &rest, 10);
        struct gpu_model model;
        CHECK(gpu_model_find(&(struct gpu_identity){TYPE_GPU, n[0] ? VENDOR_NVIDIA : VENDOR_AMD,
                                                    name, n[0] / 10, n[0] % 10},
                             &model));
        struct launch_needs needs = {&model,
                                     .global = {n[1], 1, 1},
                                     .local = {n[1], 1, 1},
                                     .registers = n[2],
                                     .scalar_registers = n[3],
                                     .local_memory = n[4],
                                     .wave_size = n[5]};
        printf("%lld\n", (long long)occupancy_of(&needs).active_waves);
    }
    return 0;
}
