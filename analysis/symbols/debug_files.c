/* Separate debug files, by build id or by .gnu_debuglink, and the files that dwz shares. */
#include "analysis/symbols/search.h"

#include "analysis/symbols/elf_file.h"
#include "common/files.h"
#include "support/messages.h"

#include <elfutils/libdwelf.h>
#include <zlib.h>

#define DEBUG_INFO ".debug_info,.zdebug_info"

struct search {
    struct bytes build_id;
    bool has_checksum; /* which stands in for a build id */
    GElf_Word checksum;
    const struct stat *binary; /* which is not its own debug file */
    char *found;
};

static uint32_t checksum_of(int fd)
{
    uint8_t block[1 << 16];
    uLong checksum = 0;
    ssize_t size;
    for (uint64_t at = 0; (size = file_read_at(fd, block, sizeof block, at)) > 0;
         at += (uint64_t)size)
        checksum = crc32(checksum, block, (uInt)size);
    return (uint32_t)checksum;
}

static bool belongs(const struct search *search, const struct elf_file *file)
{
    if (search->build_id.size > 0)
        return elf_file_has_build_id(file, search->build_id);
    return !search->has_checksum || checksum_of(file->fd) == search->checksum;
}

/* Takes `path` over, which may be NULL. */
static void consider(struct search *search, char *path)
{
    struct elf_file file;
    if (elf_file_open(&file, search->found ? NULL : path) == 0 &&
        (file.status.st_ino != search->binary->st_ino ||
         file.status.st_dev != search->binary->st_dev) &&
        elf_file_section(&file, DEBUG_INFO ",.symtab,.debug_str,.zdebug_str")) {
        search->found = belongs(search, &file) ? path : NULL;
        log_line("%s: %s", path,
                 search->found ? "used as a debug file" : "another build, not used");
    }
    elf_file_close(&file);
    if (search->found != path)
        free(path);
}

static struct span directory_of(const char *path)
{
    return (struct span){path, strlen(path) - span_base_name(span_of(path)).size};
}

static void consider_in(struct search *search, struct span directory, const char *subdirectory,
                        const char *name)
{
    consider(search, format("%.*s%s%s", (int)directory.size, directory.data, subdirectory, name));
}

static void consider_build_id(struct search *search, const char *roots)
{
    struct span list = span_of(roots), root;
    while (search->build_id.size > 0 && span_next(&list, ",", &root))
        consider(search, build_id_path(root, search->build_id));
}

/* As gdb does; and under each root, with less and less of the start of the binary's directory. */
static void consider_name(struct search *search, const char *roots, const char *binary,
                          const char *name)
{
    struct span list = span_of(roots), root, own = directory_of(binary);
    char *directory OWNED = format("/%.*s", (int)own.size, own.data);
    consider_in(search, own, "", name);
    consider_in(search, own, ".debug/", name);
    while (span_next(&list, ",", &root))
        for (const char *rest = directory; rest; rest = strchr(rest + 1, '/'))
            consider_in(search, root, rest, name);
}

static char *find_debug_file(struct symbols *symbols, const char *roots,
                             const struct elf_file *binary, const char *const paths[2])
{
    struct search search = {elf_file_build_id(binary), .binary = &binary->status};
    const char *link = dwelf_elf_gnu_debuglink(binary->elf, &search.checksum);
    search.has_checksum = link != NULL;
    consider_build_id(&search, roots);
    for (size_t i = 0; i < 2 && !search.found; i++) {
        char *real OWNED = realpath(paths[i], NULL);
        const char *base = span_base_name(span_of(paths[i])).data;
        char *name OWNED = link ? format("%s", link) : format("%s.debug", base);
        consider_name(&search, roots, paths[i], name);
        if (real && strcmp(real, paths[i]) != 0)
            consider_name(&search, roots, real, name);
        /* A copy that was not stripped. */
        if (!link && search.build_id.size > 0)
            consider_name(&search, roots, paths[i], base);
    }
    if (!search.found)
        consider(&search, fetch_debug_file(symbols->debuginfod, search.build_id));
    return search.found;
}

/* .gnu_debugaltlink holds a path, a zero byte and a build id. */
static void find_shared_file(struct symbols *symbols, const char *roots, struct binary_files *files,
                             const struct elf_file *holder, const char *mapped_path)
{
    struct bytes link = elf_section_contents(elf_file_section(holder, ".gnu_debugaltlink"));
    const uint8_t *end = link.data ? memchr(link.data, '\0', link.size) : NULL;
    if (!end)
        return;
    const char *name = (const char *)link.data, *base = span_base_name(span_of(name)).data;
    struct search search = {{end + 1, (size_t)(link.data + link.size - end - 1)},
                            .binary = &holder->status};
    char *real OWNED = realpath(files->debug ? files->debug : files->binary, NULL);
    char *in_dwz OWNED = format(".dwz/%s", base);
    consider_build_id(&search, roots);
    consider_in(&search, directory_of(name[0] == '/' || !real ? "" : real), "", name);
    consider_in(&search, directory_of(mapped_path), "", name);
    consider_name(&search, roots, real ? real : mapped_path, base);
    consider_name(&search, roots, real ? real : mapped_path, in_dwz);
    if (!search.found)
        consider(&search, fetch_debug_file(symbols->debuginfod, search.build_id));
    files->shared_link = format("%s", name);
    files->shared = search.found;
    if (!search.found)
        run_add_note(symbols->run,
                     "the debug information of %s is partly in %s, which is missing, so inlined "
                     "functions may have no names (give its directory with --symbol-path)",
                     mapped_path, name);
}

/* libelf knows zstd since version 0.189, where it was built with it. */
static bool is_unreadably_compressed(const struct elf_file *file)
{
    GElf_Chdr header;
    Elf_Scn *section = elf_file_section(file, ".debug_info");
    return section && gelf_getchdr(section, &header) && header.ch_type != ELFCOMPRESS_ZLIB &&
           elf_compress(section, 0, 0) < 0;
}

void search_debug_files(struct symbols *symbols, struct binary_files *files,
                        const char *mapped_path)
{
    const char *given = symbols->options.symbol_paths;
    char *roots OWNED = format("%s," SYSTEM_DEBUG_DIRECTORY, given ? given : "");
    struct elf_file binary, debug;
    bool is_open = elf_file_open(&binary, files->binary) == 0;
    bool has_dwarf = elf_file_section(&binary, DEBUG_INFO);
    if (is_open && (!has_dwarf || !elf_file_section(&binary, ".symtab")))
        files->debug =
            find_debug_file(symbols, roots, &binary, (const char *[]){files->binary, mapped_path});
    elf_file_open(&debug, files->debug);
    const struct elf_file *holder = has_dwarf ? &binary : &debug;
    find_shared_file(symbols, roots, files, holder, mapped_path);
    if (is_unreadably_compressed(holder))
        run_add_note(symbols->run,
                     "this libelf cannot unpack the debug information of %s, so its code has no "
                     "lines (compress it with zlib, or use elfutils 0.189 or later for zstd)",
                     mapped_path);
    elf_file_close(&debug);
    elf_file_close(&binary);
}
