/* Frames in the kernel. Their names change with each boot, so the run gets those that it needs. */
#ifndef CALLTAP_SAMPLER_KERNEL_H
#define CALLTAP_SAMPLER_KERNEL_H

#include "launcher/sampler/writer.h"

/* Zeroed, no sample has been in it. */
struct kernel {
    uint32_t module;
    struct map addresses;
};

struct raw_frame kernel_frame(struct kernel *kernel, struct writer *writer, uint64_t address);
void kernel_finish(struct kernel *kernel, struct writer *writer);

#endif
