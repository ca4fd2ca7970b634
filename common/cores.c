#include "common/cores.h"

#include "common/files.h"
#include "common/span.h"
#include "common/system.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#define PMUS "/sys/bus/event_source/devices"
#define PMUS_OF_CORES "cpu_*,armv?_*"

/* Every process asks, so most are spared the listing. */
static bool may_be_hybrid(void)
{
#ifdef __x86_64__
    return file_accessible(PMUS "/cpu_atom", F_OK);
#else
    return true;
#endif
}

static void add_kind(struct core_kinds *kinds, const char *pmu)
{
    char path[sizeof PMUS + 64], type[16];
    if (kinds->count == MAX_CORE_KINDS || !span_matches_any(span_of(pmu), PMUS_OF_CORES))
        return;
    snprintf(path, sizeof path, PMUS "/%.48s/type", pmu);
    file_read_line(path, type, sizeof type);
    if (*type)
        kinds->pmu_types[kinds->count++] = (uint32_t)strtoul(type, NULL, 10);
}

const struct core_kinds *core_kinds(void)
{
    static struct core_kinds kinds __attribute__((section(".data.start")));
    static bool known __attribute__((section(".data.start")));
    _Alignas(struct dirent64) char entries[512];
    int directory = !known && may_be_hybrid() ? file_open(PMUS, O_RDONLY | O_DIRECTORY) : -1;
    known = true;
    if (directory < 0)
        return &kinds;
    for (ssize_t size; (size = directory_read(directory, entries, sizeof entries)) > 0;)
        for (ssize_t at = 0; at < size; at += ((const struct dirent64 *)(entries + at))->d_reclen)
            add_kind(&kinds, ((const struct dirent64 *)(entries + at))->d_name);
    file_close(directory);
    kinds.count = kinds.count > 1 ? kinds.count : 0;
    return &kinds;
}
