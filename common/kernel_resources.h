/* What a kernel needs of its device, as the blob `resources` of an `enqueued` fact holds it. */
#ifndef CALLTAP_COMMON_KERNEL_RESOURCES_H
#define CALLTAP_COMMON_KERNEL_RESOURCES_H

#include <stdint.h>

/* Each is stored plus 1, with 0 for unknown. New members go last. */
struct kernel_resources {
    uint64_t local_memory, private_memory; /* bytes for a group, and for a work-item */
    uint64_t group_limit, group_multiple;  /* the largest group, and the preferred step */
    uint64_t required_group;               /* the first of reqd_work_group_size, or 0 */
    uint64_t registers, scalar_registers, wave_size;
};

#endif
