/* --gpu-counters: for each of NVIDIA's GPUs, a thread of the launcher and a .samples file. */
#ifndef CALLTAP_LAUNCHER_GPU_GPU_SAMPLER_H
#define CALLTAP_LAUNCHER_GPU_GPU_SAMPLER_H

#include "common/control.h"

struct gpu_samplers;

/*
 * Returns once they all sample. What cannot be had is told of, and the program runs without it.
 * `max_size` is for each file.
 */
struct gpu_samplers *gpu_samplers_start(const char *run, const struct control *control,
                                        uint64_t max_size);

/* Completes their files, and frees them. It takes NULL. */
void gpu_samplers_stop(struct gpu_samplers *samplers);

#endif
