/* Takes as many page faults as it is told on each of the first two CPUs, in a thread of their own.
 */
#include "check.h"

#include <sched.h>
#include <sys/mman.h>

static long pages;

static void *fault_on_each_cpu(void *unused)
{
    for (int cpu = 0; cpu < 2; cpu++) {
        cpu_set_t only;
        size_t size = (size_t)(pages * getpagesize());
        CPU_ZERO(&only);
        CPU_SET(cpu, &only);
        CHECK(sched_setaffinity(0, sizeof only, &only) == 0);
        usleep(50000);
        char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(memory != MAP_FAILED && madvise(memory, size, MADV_NOHUGEPAGE) == 0);
        memset(memory, 1, size);
    }
    usleep(50000);
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    pages = number(argv[1]);
    usleep(50000);
    return pthread_join(start_thread(fault_on_each_cpu, NULL), NULL);
}
