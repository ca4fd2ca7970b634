#include "analysis/symbols/search.h"

#include "analysis/symbols/elf_file.h"
#include "support/messages.h"

#include <errno.h>

struct search {
    const struct module *module;
    uint64_t newest_ns; /* for a module with no build id, a newer file is another build */
    char *found;
    bool saw_other_build;
};

static bool is_same_build(const struct search *search, const struct elf_file *file)
{
    struct bytes wanted = search->module->build_id, id = elf_file_build_id(file);
    const struct timespec *changed = &file->status.st_mtim;
    if (id.size > 0 || wanted.size > 0)
        return id.size == wanted.size && memcmp(id.data, wanted.data, id.size) == 0;
    return (uint64_t)changed->tv_sec * 1000000000 + (uint64_t)changed->tv_nsec <= search->newest_ns;
}

/* Takes `path` over. */
static void consider(struct search *search, char *path)
{
    struct elf_file file;
    int error = elf_file_open(&file, search->found ? NULL : path);
    if (!error || error == -ENOEXEC) {
        if (!error && is_same_build(search, &file))
            search->found = path;
        else
            search->saw_other_build = true;
        log_line("%s: %s", path, search->found ? "used for symbols" : "another build, not used");
    }
    elf_file_close(&file);
    if (search->found != path)
        free(path);
}

static void consider_directories(struct search *search, const char *directories)
{
    const char *path = search->module->path, *name = span_base_name(span_of(path)).data;
    struct bytes id = search->module->build_id;
    struct text by_id = {0};
    for (size_t i = 0; i < id.size; i++)
        text_printf(&by_id, i == 1 ? "/%02x" : "%02x", id.data[i]);
    struct span list = span_of(directories), directory;
    while (span_next(&list, ",", &directory)) {
        int length = (int)directory.size;
        consider(search, format("%.*s/%s", length, directory.data, name));
        consider(search, format("%.*s/%s", length, directory.data, path));
        consider(search, format("%.*s/%s.debug", length, directory.data, name));
        consider(search,
                 format("%.*s/.build-id/%s.debug", length, directory.data, text_string(&by_id)));
    }
    text_free(&by_id);
}

/* Where the launcher puts a binary that only another host has. */
static char *fetched_path(const struct module *module, const struct run *run)
{
    struct text path = {0};
    text_printf(&path, "%s/binaries/", run->directory);
    for (size_t i = 0; i < module->build_id.size; i++)
        text_printf(&path, "%02x", module->build_id.data[i]);
    return text_take(&path);
}

char *binary_find(const struct module *module, const struct symbol_options *options,
                  const struct run *run, const char **problem)
{
    struct search search = {.module = module,
                            .newest_ns = run->start_realtime_ns + (uint64_t)run->end_ns};
    /* What the user names comes first: it may be the same build before it was stripped. */
    consider_directories(&search, options->binary_paths);
    consider(&search, format("%s", module->path));
    consider(&search, fetched_path(module, run));
    consider_directories(&search, options->symbol_paths);
    consider_directories(&search, "/usr/lib/debug");
    *problem = search.saw_other_build ? "was rebuilt since the run" : "is gone";
    return search.found;
}
