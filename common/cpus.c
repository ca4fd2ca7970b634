#include "common/cpus.h"

#include "common/span.h"

#include <stdio.h>
#include <stdlib.h>

void list_own_cpus(char list[CPU_LIST_SIZE])
{
    cpu_set_t cpus;
    size_t size = 0;
    *list = '\0';
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0)
        return;
    for (int first = 0, last = 0; first < CPU_SETSIZE && size < CPU_LIST_SIZE; first = ++last) {
        if (!CPU_ISSET(first, &cpus))
            continue;
        while (last + 1 < CPU_SETSIZE && CPU_ISSET(last + 1, &cpus))
            last++;
        size += (size_t)snprintf(list + size, CPU_LIST_SIZE - size,
                                 first == last ? "%s%d" : "%s%d-%d", size ? "," : "", first, last);
    }
    if (size >= CPU_LIST_SIZE)
        *list = '\0';
}

cpu_set_t parse_cpus(const char *text)
{
    cpu_set_t cpus;
    struct span list = span_of(text), item;
    CPU_ZERO(&cpus);
    while (span_next(&list, ",", &item)) {
        char *end;
        unsigned long first = strtoul(item.data, &end, 10);
        unsigned long last = *end == '-' ? strtoul(end + 1, NULL, 10) : first;
        for (unsigned long cpu = first; cpu <= last && cpu < CPU_SETSIZE; cpu++)
            CPU_SET(cpu, &cpus);
    }
    return cpus;
}
