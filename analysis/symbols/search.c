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
    return elf_file_has_build_id(file, search->module->build_id) &&
           (search->module->build_id.size > 0 ||
            modification_ns(&file->status) <= search->newest_ns);
}

/* Takes `path` over, which may be NULL. */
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

char *build_id_path(struct span directory, struct bytes build_id)
{
    char *id OWNED = build_id_text(build_id);
    return format("%.*s/.build-id/%.2s/%s.debug", (int)directory.size, directory.data, id,
                  id + strnlen(id, 2));
}

static void consider_directories(struct search *search, const char *directories)
{
    const char *path = search->module->path, *name = span_base_name(span_of(path)).data;
    struct span list = span_of(directories), directory;
    while (span_next(&list, ",", &directory)) {
        int length = (int)directory.size;
        consider(search, format("%.*s/%s", length, directory.data, name));
        consider(search, format("%.*s/%s", length, directory.data, path));
        consider(search, format("%.*s/%s.debug", length, directory.data, name));
        consider(search, build_id_path(directory, search->module->build_id));
    }
}

/* The runtime's and those from other hosts; then the sampler's, which may have only exports. */
static void consider_copies(struct search *search, const struct run *run)
{
    struct bytes id = search->module->build_id;
    char *id_text OWNED = build_id_text(id);
    if (search->found || id.size == 0)
        return;
    consider(search, format("%s/" BINARIES_DIRECTORY "/%s", run->directory, id_text));
    EACH (file, run->sample_files) {
        EACH_SLOT (slot, (*file)->modules) {
            const struct module *other = &((const struct sampled_module *)slot->value)->module;
            if (other->copy && other->build_id.size == id.size &&
                memcmp(other->build_id.data, id.data, id.size) == 0)
                consider(search, format("%s", other->copy));
        }
    }
}

char *search_binary(struct symbols *symbols, const struct module *module, const char **problem)
{
    const struct run *run = symbols->run;
    struct search search = {.module = module,
                            .newest_ns = run->start_realtime_ns + (uint64_t)run->end_ns};
    /* Its path had several builds during the run, or may have had, and nothing tells them apart. */
    if (module->copy && module->build_id.size == 0) {
        search.newest_ns = UINT64_MAX;
        consider(&search, format("%s", module->copy));
        *problem = "was replaced during the run, which has no copy of it";
        return search.found;
    }
    /* What the user names comes first: it may be the same build before it was stripped. */
    consider_directories(&search, symbols->options.binary_paths);
    consider(&search, format("%s", module->path));
    consider_copies(&search, run);
    consider_directories(&search, symbols->options.symbol_paths);
    consider_directories(&search, SYSTEM_DEBUG_DIRECTORY);
    if (!search.found)
        consider(&search, fetch_executable(symbols->debuginfod, module->build_id));
    if (!search.found)
        consider(&search, fetch_debug_file(symbols->debuginfod, module->build_id));
    *problem = search.saw_other_build ? "was rebuilt since the run" : "is gone";
    return search.found;
}
