/* Sleeps, the disk, children and pipes; and the steps that scripts and steps.make run. */
#include "corpus.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

#define BLOCK_SIZE 65536 /* fills a pipe */
#define BLOCKS 40
#define SLOW_SYNC_MS 0.2

COMPUTES(handle)
COMPUTES(convert)
COMPUTES(generate)
COMPUTES(digest)
COMPUTES(compile)
COMPUTES(link_objects)
SLEEPS(back_off)

static char block[BLOCK_SIZE];
static char **words;

/* ---- Time off the CPU ---- */

static void retries(void)
{
    REPEAT (request, 10) {
        handle(5);
        back_off(slow(30));
    }
}

SEPARATE static void await_reply(int fd)
{
    CHECK(poll(&(struct pollfd){fd, POLLIN, 0}, 1, (int)slow(32)) == 0);
}

static void timeouts(void)
{
    int silent[2];
    CHECK(pipe(silent) == 0);
    REPEAT (request, 10) {
        handle(5);
        await_reply(silent[0]);
    }
}

SEPARATE static void commit(int fd)
{
    CHECK(write(fd, block, 4096) == 4096 && fsync(fd) == 0);
}

/* It commits for 300 ms, however many times that is on this disk. The fix is to commit once. */
static void commits(void)
{
    int fd = open("ledger", O_WRONLY | O_CREAT | O_TRUNC, 0600), count = 0;
    handle(50.0 * scale);
    for (double end = CLOCK_MS(CLOCK_MONOTONIC) + 300.0 * scale;
         count == 0 || (!fixed && CLOCK_MS(CLOCK_MONOTONIC) < end); count++) {
        commit(fd);
        if (count > 300 * scale / SLOW_SYNC_MS)
            exit(CANNOT_SHOW);
    }
}

/* ---- Children ---- */

static void await_child(void)
{
    int status;
    CHECK(wait(&status) > 0 && status == 0);
}

static void forked_child(void)
{
    if (fork() == 0) {
        convert(slow(340) * scale);
        _exit(0);
    }
    handle(50.0 * scale);
    await_child();
}

static void system_command(void)
{
    char command[4096];
    snprintf(command, sizeof command, "'%s' link_step %s %d", words[0], fixed ? "fixed" : "",
             scale);
    handle(50.0 * scale);
    CHECK(system(command) == 0);
}

/* ---- Pipes ---- */

static void write_block(int fd)
{
    CHECK(write(fd, block, BLOCK_SIZE) == BLOCK_SIZE);
}

/* False at the end. */
static int read_block(int fd)
{
    ssize_t size = 0, got = 1;
    while (size < BLOCK_SIZE && (got = read(fd, block, (size_t)(BLOCK_SIZE - size))) > 0)
        size += got;
    return got > 0;
}

static void write_blocks(int fd, double milliseconds)
{
    REPEAT (number, BLOCKS) {
        generate(milliseconds);
        write_block(fd);
    }
}

static void read_blocks(int fd, double milliseconds)
{
    while (read_block(fd))
        digest(milliseconds);
}

static void pipe_from_child(double writer_ms, double reader_ms)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    if (fork() == 0) {
        write_blocks(ends[1], writer_ms);
        _exit(0);
    }
    close(ends[1]);
    read_blocks(ends[0], reader_ms);
    await_child();
}

static void slow_writer(void)
{
    pipe_from_child(slow(8), 1);
}

static void slow_reader(void)
{
    pipe_from_child(1, slow(8));
}

/* ---- Steps ---- */

static void source_step(void)
{
    write_blocks(STDOUT_FILENO, 0.5);
}

static void filter_step(void)
{
    while (read_block(STDIN_FILENO)) {
        convert(slow(8));
        write_block(STDOUT_FILENO);
    }
}

static void sink_step(void)
{
    read_blocks(STDIN_FILENO, 0.5);
}

static void compile_step(void)
{
    compile(35.0 * scale);
}

static void link_step(void)
{
    link_objects(slow(300) * scale);
}

int main(int argc, char **argv)
{
    (void)argc;
    words = argv;
    return run_case((struct corpus_case[]){CASE(retries),
                                           CASE(timeouts),
                                           CASE(commits),
                                           CASE(forked_child),
                                           CASE(system_command),
                                           CASE(slow_writer),
                                           CASE(slow_reader),
                                           CASE(source_step),
                                           CASE(filter_step),
                                           CASE(sink_step),
                                           CASE(compile_step),
                                           CASE(link_step),
                                           {0}},
                    argv);
}
