/* Which command of a script or a build has most of the path, with all that it started. */
#include "report/path/path.h"

#define NEARLY_ALL 0.9
#define HEAD_WIDTH 18
#define TAIL_WIDTH 40

struct subtree {
    double path_ns;
    size_t children;
    const struct process *heaviest_child, *last_program; /* the second is by exec */
};

/* The programs that one pid ran in turn count as the first of them. */
static const struct process *first_program(const struct process *process)
{
    while (process && process->replaced)
        process = process->replaced;
    return process;
}

static struct subtree *sum_subtrees(const struct path_model *model)
{
    const struct run *run = &model->report->run;
    struct subtree *trees = allocate((run->processes.count + 1) * sizeof *trees);
    EACH (activity, model->graph.activities)
        if ((*activity)->key.process)
            trees[first_program((*activity)->key.process)->number].path_ns += (*activity)->path_ns;
    /* A process comes after its parent. */
    for (size_t i = run->processes.count; i-- > 0;) {
        const struct process *process = run->processes.items[i];
        const struct process *parent = first_program(process->parent);
        struct subtree *own = &trees[first_program(process)->number];
        struct subtree *above = &trees[parent ? parent->number : 0];
        own->last_program = own->last_program ? own->last_program : process;
        if (process->replaced || (parent && parent->number >= process->number))
            continue;
        above->path_ns += own->path_ns;
        above->children++;
        if (!above->heaviest_child || own->path_ns > trees[above->heaviest_child->number].path_ns)
            above->heaviest_child = process;
    }
    return trees;
}

/* A compiler's file is at the end of its line. */
static char *shorten(const char *command)
{
    size_t size = strlen(command), head = HEAD_WIDTH, tail = size - TAIL_WIDTH;
    if (size <= HEAD_WIDTH + TAIL_WIDTH + strlen("..."))
        return format("%s", command);
    while ((command[head] & 0xC0) == 0x80 && head > 0)
        head--;
    while ((command[tail] & 0xC0) == 0x80)
        tail++;
    return format("%.*s...%s", (int)head, command, command + tail);
}

char *longest_command(const struct path_model *model, double *path_ns)
{
    struct subtree *trees OWNED = sum_subtrees(model), *above = trees;
    while (above->heaviest_child) {
        struct subtree *child = &trees[above->heaviest_child->number];
        bool holds_all = child->children > 1 && child->path_ns >= NEARLY_ALL * trees->path_ns;
        if (above->children > 1 && !holds_all) {
            const struct process *process = child->last_program;
            *path_ns = child->path_ns;
            return process->command && !process->forked ? shorten(process->command) : NULL;
        }
        above = child;
    }
    return NULL;
}
