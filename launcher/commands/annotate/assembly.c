/* A function's instructions, as objdump prints them, beside their samples. */
#include "launcher/commands/annotate/listing.h"
#include "support/messages.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

struct disassembly {
    struct listing *listing;
    const struct hot_function *hot;
    const struct frame *function;  /* any frame in it */
    const struct spot *spot, *end; /* those that are not listed yet */
    const char *file;              /* of the last source line that was shown */
    int line;
};

/* Its output, or NULL after a message. */
static FILE *start_objdump(const struct frame *frame, pid_t *child)
{
    char *start OWNED = format("--start-address=0x%llx", (unsigned long long)frame->start);
    char *stop OWNED =
        format("--stop-address=0x%llx", (unsigned long long)frame->start + frame->size);
    char *words[] = {"objdump",
                     "--disassemble",
                     "--disassemble-zeroes",
                     "--demangle",
                     "--no-show-raw-insn",
                     start,
                     stop,
                     "--",
                     (char *)frame->path,
                     NULL};
    posix_spawn_file_actions_t actions;
    int ends[2], error = pipe2(ends, O_CLOEXEC) == 0 ? 0 : errno;
    if (!error) {
        posix_spawn_file_actions_init(&actions);
        posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
        error = posix_spawnp(child, words[0], &actions, NULL, words, environ);
        posix_spawn_file_actions_destroy(&actions);
        close(ends[1]);
        if (!error)
            return must(fdopen(ends[0], "r"));
        close(ends[0]);
    }
    fail("cannot run objdump, which --assembly needs: %s (install binutils)", strerror(error));
    return NULL;
}

static void add_source_line(struct disassembly *disassembly, uint64_t address)
{
    struct frame *frame = frame_beside(disassembly->function, address);
    struct text *text = disassembly->listing->text;
    frame_find_line(frame);
    if (!frame->file || (frame->file == disassembly->file && frame->line == disassembly->line))
        return;
    if (frame->file != disassembly->file) {
        text_add(text, "  ");
        text_add_printable(text, span_of(frame->file));
        text_add_char(text, '\n');
    }
    listing_add_margin(disassembly->listing, disassembly->hot, 0);
    listing_add_line(disassembly->listing, frame, frame->line);
    disassembly->file = frame->file;
    disassembly->line = frame->line;
}

/* ADDRESS:<tab>INSTRUCTION. Returns whether the row was one. */
static bool add_instruction(struct disassembly *disassembly, char *row)
{
    char *rest;
    uint64_t address = strtoull(row, &rest, 16);
    int64_t samples = 0;
    if (rest == row || strncmp(rest, ":\t", 2) != 0)
        return false;
    while (disassembly->spot < disassembly->end && disassembly->spot->frame->address <= address)
        samples += disassembly->spot++->samples;
    add_source_line(disassembly, address);
    listing_add_margin(disassembly->listing, disassembly->hot, samples);
    struct span instruction = {rest + 2, strcspn(rest + 2, "\n")};
    for (char *tab = rest; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    while (instruction.size > 0 && isblank((unsigned char)instruction.data[instruction.size - 1]))
        instruction.size--;
    text_printf(disassembly->listing->text, "%12llx:  ", (unsigned long long)address);
    text_add_printable(disassembly->listing->text, instruction);
    text_add_char(disassembly->listing->text, '\n');
    return true;
}

static int list_extent(struct disassembly *disassembly)
{
    pid_t child;
    FILE *rows = start_objdump(disassembly->function, &child);
    char *row OWNED = NULL;
    bool listed = false;
    if (!rows)
        return -1;
    for (size_t size = 0; getline(&row, &size, rows) > 0;)
        listed |= add_instruction(disassembly, row);
    fclose(rows);
    waitpid(child, NULL, 0);
    return listed ? 0
                  : fail("objdump found no instructions in %s (give the binary's directory with "
                         "--bin-path, or install binutils for its processor)",
                         disassembly->function->path);
}

static bool has_instructions(const struct frame *frame)
{
    return frame->path && frame->size > 0;
}

/* Those with no instructions come last. */
static int compare_addresses(const void *left, const void *right)
{
    const struct frame *a = ((const struct spot *)left)->frame,
                       *b = ((const struct spot *)right)->frame;
    if (!has_instructions(a) || !has_instructions(b))
        return COMPARE(!has_instructions(a), !has_instructions(b));
    return a->path != b->path     ? strcmp(a->path, b->path)
           : a->start != b->start ? COMPARE(a->start, b->start)
                                  : COMPARE(a->address, b->address);
}

int list_assembly(struct listing *listing, struct hot_function *hot)
{
    SORT(hot->spots, compare_addresses);
    const struct spot *spot = hot->spots.items, *end = spot + hot->spots.count;
    int64_t unlisted = 0;
    /* An inlined function, or a static one with a common name, has several ranges of addresses. */
    while (spot < end && has_instructions(spot->frame)) {
        struct disassembly disassembly = {listing, hot, spot->frame, .spot = spot};
        while (spot < end && spot->frame->path == disassembly.function->path &&
               spot->frame->start == disassembly.function->start)
            spot++;
        disassembly.end = spot;
        if (list_extent(&disassembly))
            return -1;
        while (disassembly.spot < spot)
            unlisted += disassembly.spot++->samples;
    }
    for (; spot < end; spot++)
        unlisted += spot->samples;
    if (unlisted > 0) {
        listing_add_margin(listing, hot, unlisted);
        text_add(listing->text, "no file has these instructions\n");
    }
    return 0;
}
