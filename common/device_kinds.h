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

#define DEVICE_UUID_SIZE 16
#define DEVICE_UUID_TEXT_SIZE (2 * DEVICE_UUID_SIZE + 1)

/* OpenCL and CUDA give one GPU the same bytes. */
static inline void device_uuid_text(const uint8_t uuid[DEVICE_UUID_SIZE],
                                    char text[DEVICE_UUID_TEXT_SIZE])
{
    for (size_t i = 0; i < DEVICE_UUID_TEXT_SIZE - 1; i++)
        text[i] = "0123456789abcdef"[uuid[i / 2] >> (i % 2 ? 0 : 4) & 15];
    text[DEVICE_UUID_TEXT_SIZE - 1] = '\0';
}

#endif
