/* The kinds of core of a hybrid CPU, as perf events know them. */
#ifndef CALLTAP_COMMON_CORES_H
#define CALLTAP_COMMON_CORES_H

#include <stdint.h>

#define MAX_CORE_KINDS 3

struct core_kinds {
    unsigned count; /* 0 where all cores are alike */
    uint32_t pmu_types[MAX_CORE_KINDS];
};

/* The first call reads them, and is not for two threads at once. It allocates nothing. */
const struct core_kinds *core_kinds(void);

#endif
