/* OpenCL's device types and the vendors' ids, for code that is built without its headers. */
#ifndef CALLTAP_COMMON_DEVICE_KINDS_H
#define CALLTAP_COMMON_DEVICE_KINDS_H

#include <stddef.h>
#include <stdint.h>

enum { TYPE_CPU = 2, TYPE_GPU = 4, TYPE_ACCELERATOR = 8 };
enum { VENDOR_AMD = 0x1002, VENDOR_NVIDIA = 0x10DE, VENDOR_INTEL = 0x8086 };

/* NULL for 0. A simulator may claim several types. */
static inline const char *device_type_name(uint64_t type)
{
    return type & TYPE_GPU           ? "GPU"
           : type & TYPE_CPU         ? "CPU"
           : type & TYPE_ACCELERATOR ? "accelerator"
           : type                    ? "custom"
                                     : NULL;
}

#endif
