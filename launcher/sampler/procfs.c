#include "launcher/sampler/procfs.h"

#include "common/files.h"
#include "support/contents.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <unistd.h>

#define LONGEST_COMMAND 16384

struct text procfs_read(pid_t pid, const char *name)
{
    struct text text = {0};
    char *path OWNED = format("/proc/%d/%s", pid, name);
    text_add_file(&text, path);
    return text;
}

const char *procfs_field(struct text *status, const char *key)
{
    char *start OWNED = format("\n%s:", key);
    const char *found = strstr(text_string(status), start);
    return found ? found + strlen(start) : "";
}

uint64_t procfs_stat_field(struct text *stat, int position)
{
    /* The second field is the name, which may hold anything. */
    struct span fields = span_of(strrchr(text_string(stat), ')')), field;
    for (int at = 2; span_next(&fields, " ", &field); at++)
        if (at == position)
            return strtoull(field.data, NULL, 10);
    return 0;
}

id_list procfs_threads(pid_t pid)
{
    id_list threads = {0};
    char *path OWNED = format("/proc/%d/task", pid);
    DIR *listing = opendir(path);
    for (struct dirent *file; listing && (file = readdir(listing));)
        if (file->d_name[0] != '.')
            *PUSH(threads) = (pid_t)strtol(file->d_name, NULL, 10);
    if (listing)
        closedir(listing);
    return threads;
}

void procfs_add_children(id_list *into, pid_t pid, pid_t tid)
{
    char *name OWNED = format("task/%d/children", tid);
    struct text children = procfs_read(pid, name);
    struct span list = span_of(text_string(&children)), child;
    while (span_next(&list, " ", &child))
        *PUSH(*into) = (pid_t)strtol(child.data, NULL, 10);
    text_free(&children);
}

static void add_children(id_list *tree, pid_t pid)
{
    id_list threads = procfs_threads(pid);
    EACH (tid, threads)
        procfs_add_children(tree, pid, *tid);
    free(threads.items);
}

id_list procfs_tree(pid_t root)
{
    id_list tree = {0};
    *PUSH(tree) = root;
    /* The launcher may be a child of the shell that it is attached to. */
    for (size_t i = 0; i < tree.count;) {
        if (i > 0 && tree.items[i] == getpid())
            tree.items[i] = tree.items[--tree.count];
        else
            add_children(&tree, tree.items[i++]);
    }
    return tree;
}

/* START-END PERMISSIONS OFFSET DEVICE INODE PATH */
static bool read_region(struct span line, struct region *region, struct pool *pool)
{
    struct span fields[5];
    char *end;
    for (size_t i = 0; i < LENGTH(fields); i++)
        if (!span_next(&line, " ", &fields[i]))
            return false;
    const char *rest = pool_adopt(pool, strndup(line.size ? line.data : "", line.size));
    *region = (struct region){.start = strtoull(fields[0].data, &end, 16),
                              .offset = strtoull(fields[2].data, NULL, 16),
                              .inode = strtoull(fields[4].data, NULL, 10),
                              .is_readable = fields[1].data[0] == 'r',
                              .is_executable = memchr(fields[1].data, 'x', fields[1].size),
                              .path = rest + strspn(rest, " ")};
    region->end = strtoull(end + 1, NULL, 16);
    return true;
}

region_list procfs_parse_regions(struct text *maps, struct pool *pool)
{
    region_list regions = {0};
    struct span lines = span_of(text_string(maps)), line;
    for (struct region region; span_next(&lines, "\n", &line);)
        if (read_region(line, &region, pool))
            *PUSH(regions) = region;
    if (regions.items)
        pool_adopt(pool, regions.items);
    return regions;
}

region_list procfs_regions(pid_t pid, struct pool *pool)
{
    struct text maps = procfs_read(pid, "maps");
    region_list regions = procfs_parse_regions(&maps, pool);
    text_free(&maps);
    return regions;
}

static pid_t inner_pid_in(struct text *status)
{
    const char *pids = procfs_field(status, "NSpid");
    const char *last = memrchr(pids, '\t', strcspn(pids, "\n"));
    return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

pid_t procfs_inner_pid(pid_t pid)
{
    struct text status = procfs_read(pid, "status");
    pid_t inner = inner_pid_in(&status);
    text_free(&status);
    return inner;
}

uint32_t procfs_define(struct writer *writer, struct process_description description)
{
    pid_t pid = (pid_t)description.pid;
    char *namespace OWNED = format("/proc/%d/ns/pid", pid);
    char *link OWNED = format("/proc/%d/exe", pid), program[PATH_MAX] = "";
    struct text status = procfs_read(pid, "status"), arguments = procfs_read(pid, "cmdline");
    description.inner_pid = (uint64_t)inner_pid_in(&status);
    description.inner_namespace = namespace_id(namespace);
    if (!description.ppid)
        description.ppid = strtoull(procfs_field(&status, "PPid"), NULL, 10);
    /* It may have gone on to another program, whose arguments these are. */
    if (readlink(link, program, sizeof program - 1) > 0 &&
        (!description.program || strcmp(description.program, program) == 0)) {
        description.program = program;
        if (arguments.size > LONGEST_COMMAND) {
            arguments.size = LONGEST_COMMAND;
            text_add(&arguments, "...");
        }
        description.arguments = (struct bytes){(const uint8_t *)arguments.data, arguments.size};
    }
    uint32_t id = writer_process(writer, &description);
    text_free(&status);
    text_free(&arguments);
    return id;
}

bool procfs_may_inspect(pid_t pid)
{
    char *link OWNED = format("/proc/%d/exe", pid), target[1];
    return readlink(link, target, sizeof target) >= 0 || errno != EACCES;
}
