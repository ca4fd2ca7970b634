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
    const struct code_place *function; /* any place in it */
    const struct spot *spot, *end;     /* those that are not listed yet */
    const char *file;                  /* of the last source line that was shown */
    int line;
};

/* Its output, or NULL after a message. */
static FILE *start_objdump(const struct code_place *place, pid_t *child)
{
    char *start OWNED = format("--start-address=0x%llx", (unsigned long long)place->start);
    char *stop OWNED =
        format("--stop-address=0x%llx", (unsigned long long)place->start + place->size);
    char *words[] = {"objdump",
                     "--disassemble",
                     "--disassemble-zeroes",
                     "--demangle",
                     "--no-show-raw-insn",
                     start,
                     stop,
                     "--",
                     (char *)place->path,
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
    const struct code_place *function = disassembly->function;
    struct code_place *place = &(struct code_place){
        .path = function->path, .address = address, .binary = function->binary};
    struct text *text = disassembly->listing->text;
    code_find_line(disassembly->listing->code, place);
    if (!place->file || (place->file == disassembly->file && place->line == disassembly->line))
        return;
    if (place->file != disassembly->file) {
        text_add(text, "  ");
        text_add_printable(text, span_of(place->file));
        text_add_char(text, '\n');
    }
    listing_add_margin(disassembly->listing, disassembly->hot, 0);
    listing_add_line(disassembly->listing, place->file, place->line, place->path);
    disassembly->file = place->file;
    disassembly->line = place->line;
}

/* ADDRESS:<tab>INSTRUCTION. Returns whether the row was one. */
static bool add_instruction(struct disassembly *disassembly, char *row)
{
    char *rest;
    uint64_t address = strtoull(row, &rest, 16);
    int64_t samples = 0;
    if (rest == row || strncmp(rest, ":\t", 2) != 0)
        return false;
    while (disassembly->spot < disassembly->end && disassembly->spot->place->address <= address)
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

static bool has_instructions(const struct code_place *place)
{
    return place->path && place->size > 0;
}

/* Those with no instructions come last. */
static int compare_addresses(const void *left, const void *right)
{
    const struct code_place *a = ((const struct spot *)left)->place,
                            *b = ((const struct spot *)right)->place;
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
    int64_t unplaced = 0;
    /* An inlined function, or a static one with a common name, is in several places. */
    while (spot < end && has_instructions(spot->place)) {
        struct disassembly disassembly = {listing, hot, spot->place, .spot = spot};
        while (spot < end && spot->place->path == disassembly.function->path &&
               spot->place->start == disassembly.function->start)
            spot++;
        disassembly.end = spot;
        if (list_extent(&disassembly))
            return -1;
        while (disassembly.spot < spot)
            unplaced += disassembly.spot++->samples;
    }
    for (; spot < end; spot++)
        unplaced += spot->samples;
    if (unplaced > 0) {
        listing_add_margin(listing, hot, unplaced);
        text_add(listing->text, "no file has these instructions\n");
    }
    return 0;
}
