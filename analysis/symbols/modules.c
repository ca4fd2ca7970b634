#include "analysis/symbols/modules.h"

#include "analysis/symbols/elf_file.h"
#include "analysis/symbols/search.h"

/* The kernel maps this into each process, from no file. */
#define VDSO_NAMES "linux-vdso.so.1,[vdso]"

#define RUNTIME_NAMES \
    VDSO_NAMES \
    ",libc.so*,libc-*.so,ld-*.so*,libm.so*,libmvec.so*,libpthread*,libdl.so*,librt.so*," \
    "libstdc++.so*,libc++*.so*,libgcc_s.so*,libgfortran.so*,libgomp*,libomp.so*,libiomp*"

/* Libraries that are no user's own, wherever they have been installed. */
#define PACKAGE_NAMES \
    "libmpi.so*,libmpi_*,libmpich*,libmpicxx*,libmpifort*,libopen-*,mca_*.so,libpmix*,libfabric*," \
    "libuc?.so*,libOpenCL*,libpocl*,libcuda*,libnvidia*,libLLVM*,libclang*,libmkl_*,lib*blas*," \
    "liblapack*,libfftw*,libhdf5*,libtbb*,libjvm.so,libpython*," \
    "python3*,MPI.cpython*,_cl.cpython*,libffi*,libboost_*"

#define PACKAGE_PATHS \
    "/usr/lib*,/lib/*,/lib64/*,/usr/bin/*,/usr/sbin/*,/bin/*,/sbin/*,/usr/local/lib*,/opt/*/lib/" \
    "*," \
    "/opt/*/lib64/*,*/site-packages/*,*/dist-packages/*,*conda*/lib/*,*mamba*/lib/*,*/opt/spack/" \
    "*," \
    "/nix/store/*,*/.rustup/*,*/lib/python3*/*,*/lib/jvm/*"

static enum module_owner owner_of(const char *path)
{
    struct span name = span_base_name(span_of(path));
    if (span_matches_any(name, "libcalltap*.so"))
        return OWNER_CALLTAP;
    if (span_matches_any(name, RUNTIME_NAMES))
        return OWNER_RUNTIME;
    return span_matches_any(name, PACKAGE_NAMES) || span_matches_any(span_of(path), PACKAGE_PATHS)
               ? OWNER_PACKAGE
               : OWNER_USER;
}

struct code_module *module_new(struct symbols *symbols, const char *path)
{
    struct code_module *module = allocate(sizeof *module);
    module->symbols = symbols;
    module->path = path;
    module->owner = path ? owner_of(path) : OWNER_RUNTIME;
    module->name = path ? symbols_intern(symbols, span_base_name(span_of(path))) : NULL;
    return *PUSH(symbols->modules) = module;
}

void module_free(struct code_module *module)
{
    if (module->binary)
        binary_close(module->binary);
    symbol_table_free(&module->table);
    map_clear(&module->frames, NULL);
    map_clear(&module->functions, NULL);
    map_clear(&module->files, NULL);
    free(module);
}

/* Takes `path` over, which may be NULL. */
static struct binary *open_binary(struct symbols *symbols, char *path, const char *mapped_path)
{
    struct binary_files files = {.binary = path};
    search_debug_files(symbols, &files, mapped_path);
    return binary_open(files);
}

/* Builds with no build id are told apart by the copies that the run has of them. */
static struct code_module *open_file(struct symbols *symbols, const struct module *record)
{
    const char *problem;
    char *id OWNED = build_id_text(record->build_id);
    char *key OWNED = format("%s\n%s", *id || !record->copy ? id : record->copy, record->path);
    struct code_module *module = dictionary_get(&symbols->modules_by_file, span_of(key));
    if (module)
        return module;
    module = module_new(symbols, record->path);
    dictionary_add(&symbols->modules_by_file, span_of(key))->value = module;
    char *path = search_binary(symbols, record, &problem);
    if (!path && !span_matches_any(span_of(module->name), VDSO_NAMES))
        run_add_note(symbols->run, "%s %s, so its sites have no names (%s)", record->path, problem,
                     *id || !record->copy ? "give the original's directory with --bin-path"
                                          : "link it with --build-id");
    module->binary = open_binary(symbols, path, record->path);
    return module;
}

struct code_module *module_of_site(struct symbols *symbols, const struct module *record)
{
    struct code_module *module = map_get(&symbols->modules_by_record, (uintptr_t)record);
    if (!module) {
        module = record ? open_file(symbols, record) : module_new(symbols, NULL);
        map_set(&symbols->modules_by_record, (uintptr_t)record, module);
    }
    return module;
}

/* How far the kernel's start in `table` is from where it was during the run, as far as is known. */
static uint64_t kernel_shift(const struct symbol_table *table, const struct symbol_table *recorded)
{
    const struct symbol *given = symbol_table_named(table, KERNEL_START_SYMBOL);
    const struct symbol *then = symbol_table_named(recorded, KERNEL_START_SYMBOL);
    return given && then ? given->start - then->start : 0;
}

static void open_kernel(struct symbols *symbols, struct code_module *kernel)
{
    struct symbol_table given = {0};
    kernel->owner = OWNER_KERNEL;
    if (symbols->kallsyms_path)
        symbol_table_read_kallsyms(&given, symbols->kallsyms_path);
    if (symbols->vmlinux_path)
        kernel->binary =
            open_binary(symbols, format("%s", symbols->vmlinux_path), symbols->vmlinux_path);
    if (kernel->binary)
        kernel->binary_shift = kernel_shift(binary_symbols(kernel->binary),
                                            kernel->table.symbols.count ? &kernel->table : &given);
    bool tells = !symbols->told_of_kernel;
    symbols->told_of_kernel = true;
    if (tells && kernel->binary && !binary_symbols(kernel->binary)->symbols.count)
        run_add_note(symbols->run, "%s has no symbols (give --vmlinux-path the uncompressed image)",
                     symbols->vmlinux_path);
    if (given.symbols.count > 0) {
        kernel->table_shift = kernel_shift(&given, &kernel->table);
        symbol_table_free(&kernel->table);
        kernel->table = given;
        return;
    }
    symbol_table_free(&given);
    if (tells && symbols->kallsyms_path)
        run_add_note(symbols->run, "%s has no addresses of functions (copy /proc/kallsyms as root)",
                     symbols->kallsyms_path);
    else if (tells && !kernel->table.symbols.count && !kernel->binary)
        run_add_note(symbols->run, "the kernel's symbols were not recorded (copy /proc/kallsyms as "
                                   "root, and give it to --kallsyms-path)");
}

static struct code_module *open_sampled(struct symbols *symbols,
                                        const struct sampled_module *record)
{
    const char *path = record->module.path;
    /* A build id may find now what the sampler could not open. */
    if (record->kind == MODULE_FILE ||
        (record->kind == MODULE_UNREADABLE && record->module.build_id.size > 0))
        return open_file(symbols, &record->module);
    struct code_module *module = module_new(symbols, path);
    module->is_generated = record->kind == MODULE_JIT;
    if (record->kind == MODULE_UNREADABLE && path[0] == '/')
        run_add_note(symbols->run,
                     "%s could not be read while it ran, so its samples have no names (link it "
                     "with --build-id, and give its directory with --bin-path)",
                     path);
    else if (record->module.copy)
        symbol_table_read_map(&module->table, record->module.copy);
    if (record->kind == MODULE_KERNEL)
        open_kernel(symbols, module);
    return module;
}

struct code_module *module_of_sample(struct symbols *symbols, const struct sampled_module *record)
{
    struct code_module *module = map_get(&symbols->modules_by_record, (uintptr_t)record);
    if (!module) {
        /* Samples that nobody asked for are not worth downloading a library's debug file. */
        struct debuginfod *servers = symbols->debuginfod;
        if (owner_of(record->module.path) != OWNER_USER && run_is_sampled_by_default(symbols->run))
            symbols->debuginfod = NULL;
        module = open_sampled(symbols, record);
        symbols->debuginfod = servers;
        map_set(&symbols->modules_by_record, (uintptr_t)record, module);
    }
    return module;
}
