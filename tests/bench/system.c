/* system CALLS heap|write|backtrace: makes the calls from 16 frames deep. Prints ns a call. */
#include <execinfo.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define DEPTH 16

static void *volatile block;

__attribute__((noinline)) static void work(int depth, long calls, char kind)
{
    void *frames[2 * DEPTH];
    int fd = depth ? -1 : open("/dev/null", O_WRONLY);
    if (depth)
        work(depth - 1, calls, kind);
    for (long i = 0; !depth && i < calls; i++) {
        if (kind == 'b')
            backtrace(frames, 2 * DEPTH);
        else if (kind == 'w' && write(fd, "", 1) != 1)
            exit(EXIT_FAILURE);
        else if (kind == 'h' && i % 2 == 0)
            block = malloc(64);
        else if (kind == 'h')
            free(block);
    }
    __asm__ volatile("");
}

int main(int argc, char **argv)
{
    struct timespec start, end;
    long calls = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
    if (calls < 1)
        return EXIT_FAILURE;
    clock_gettime(CLOCK_MONOTONIC, &start);
    work(DEPTH, calls, argv[2][0]);
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("ns %.3f\n",
           ((double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec)) /
               (double)calls);
    return EXIT_SUCCESS;
}
