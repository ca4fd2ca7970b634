/*
 * short_work regions|kernels|chained COUNT: does short work with known page faults, under each of
 * the names below, COUNT times. Chained kernels name the one before them in a wait list.
 */
#include "timing.h"

#include "../../include/calltap.h"
#include <stdbool.h>
#include <sys/mman.h>

#ifdef WITH_KERNELS
#include "opencl.h"
#endif

#define PAGE 4096
#define LONG_PAGES 2000
#define BATCH 100

static const char *const names[] = {"steady", "periodic", "turns", "spikes"};
static char *memory;
static int touched;

static int pages_of(int name, int turn, int count)
{
    if (name < 2)
        return name == 0 ? 1 : turn % 2 * 2;
    return (name == 2 ? turn >= count - 3 : turn % (count / 4) == count / 5) ? LONG_PAGES : 0;
}

static void region(int name, int pages)
{
    calltap_begin(names[name]);
    for (int page = 0; page < pages; page++)
        ((volatile char *)memory)[(size_t)(touched + page) * PAGE] = 1;
    calltap_end();
}

#ifdef WITH_KERNELS
static cl_kernel kernels[4];
static bool is_chained;

static void make_kernels(size_t size)
{
    source = "#define TOUCH(name) kernel void name(global char *x, int first, int pages) {\\\n"
             "    for (int i = 0; i < pages; i++) x[(size_t)(first + i) * 4096] = 1; }\n"
             "TOUCH(steady) TOUCH(periodic) TOUCH(turns) TOUCH(spikes)\n";
    set_up();
    buffer = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, size, memory, NULL);
    for (int name = 0; name < 4; name++)
        kernels[name] = kernel_named(names[name]);
}

static void kernel(int name, int pages)
{
    static cl_event last;
    static int launches;
    cl_event next = NULL;
    CHECK(!clSetKernelArg(kernels[name], 1, sizeof touched, &touched));
    CHECK(!clSetKernelArg(kernels[name], 2, sizeof pages, &pages));
    CHECK(!clEnqueueNDRangeKernel(queue, kernels[name], 1, NULL, &(size_t){1}, &(size_t){1},
                                  last != NULL, last ? &last : NULL, is_chained ? &next : NULL));
    if (last)
        clReleaseEvent(last);
    last = next;
    if (++launches % BATCH == 0)
        CHECK(!clFinish(queue));
}
#endif

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    int count = (int)number(argv[2]);
    size_t size = (2 * (size_t)count + 8 * (size_t)LONG_PAGES) * PAGE;
    void (*work)(int name, int pages) = region;
    memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    madvise(memory, size, MADV_NOHUGEPAGE);
#ifdef WITH_KERNELS
    is_chained = strcmp(argv[1], "chained") == 0;
    if (strcmp(argv[1], "regions") != 0) {
        make_kernels(size);
        work = kernel;
    }
#endif
    for (int name = 0; name < 4; name++) {
        long began_ns = now_ns(CLOCK_PROCESS_CPUTIME_ID);
        int first = touched;
        for (int turn = 0; turn < count; turn++) {
            work(name, pages_of(name, turn, count));
            touched += pages_of(name, turn, count);
        }
        measured(names[name], touched - first);
        measured(names[name], now_ns(CLOCK_PROCESS_CPUTIME_ID) - began_ns);
    }
    return 0;
}
