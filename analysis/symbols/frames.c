#include "analysis/symbols/frames.h"

#include "analysis/symbols/demangle.h"
#include "analysis/symbols/libraries.h"
#include "analysis/symbols/modules.h"

#define UNKNOWN_FUNCTION "[unknown]"
#define POCL_PREFIX "_pocl_kernel_"
#define POCL_SUFFIX "_workgroup"
#define CXX_LIBRARIES "libstdc++.so*,libc++.so*,libc++abi.so*"

/* Without debug information, a static library's functions are known by their scope. */
#define LIBRARY_SYMBOLS "_ZNSt*,_ZNKSt*,_ZSt*,_ZN9__gnu_cxx*,_ZL*__gthread_*,_ZN3std*,_ZN4core*"

/* clang reaches GCC's headers by a path through lib/gcc, wherever GCC is installed. */
#define SYSTEM_HEADERS \
    "/usr/include/*,/usr/local/include/*,*/sysroot/usr/include/*,*/lib/gcc/*,*/lib64/gcc/*," \
    "/usr/lib/llvm*,*/lib/clang/*,*/include/c++/*,*/include/*/c++/*,/rustc/*,/rust/deps/*," \
    "/usr/src/rustc-*,*/rustc-*-src/library/*,*/lib/rustlib/src/*," \
    "*/calltap.h,*/opencl.hpp,*/cl2.hpp,*/cl.hpp,*/boost/mpi/*"

struct code_function *function_named(struct symbols *symbols, struct span name, const char *module)
{
    const char *key[] = {symbols_intern(symbols, name), module};
    struct code_function *function =
        dictionary_value(&symbols->functions, KEY_OF(key), sizeof *function);
    if (!function->id)
        *function =
            (struct code_function){(uint32_t)symbols->functions.count, key[0], .module = module};
    return function;
}

static void tell_of_long_symbol(struct code_module *module, const char *symbol)
{
    if (module->told_of_long_symbol || !symbol_is_too_long(symbol))
        return;
    module->told_of_long_symbol = true;
    run_add_note(module->symbols->run,
                 "symbols of %s that are longer than %d bytes stay mangled (`c++filt "
                 "--no-recurse-limit` reads them)",
                 module->path, LONGEST_DEMANGLED_SYMBOL);
}

/* `symbol` must last as long as the module. */
static struct code_function *function_of_symbol(struct code_module *module, const char *symbol)
{
    struct code_function *function = map_get(&module->functions, (uintptr_t)symbol);
    struct text name = {0};
    if (function)
        return function;
    /* PoCL compiles each OpenCL kernel into a library of its own. */
    if (span_matches_any(span_of(symbol), POCL_PREFIX "?*" POCL_SUFFIX))
        text_add_span(&name, (struct span){symbol + strlen(POCL_PREFIX),
                                           strlen(symbol) - strlen(POCL_PREFIX POCL_SUFFIX)});
    else if (module->binary && binary_is_go(module->binary)) /* `main.cold` is a whole name */
        text_add_demangled(&name, symbol);
    else
        text_add_source_name(&name, symbol);
    tell_of_long_symbol(module, symbol);
    function = function_named(module->symbols, span_of(text_string(&name)), module->name);
    map_set(&module->functions, (uintptr_t)symbol, function);
    text_free(&name);
    return function;
}

/* A function with no symbol is named by its start, so that its samples still add up. */
static void name_in_binary(struct frame *frame)
{
    struct code_module *module = frame->module;
    struct symbol found;
    frame->path = binary_path(module->binary);
    if (!frame->path || !binary_function(module->binary, frame->address, &found))
        return;
    frame->start = found.start;
    frame->size = found.size;
    if (found.name) {
        frame->symbol = symbols_intern(module->symbols, span_of(found.name));
        /* Only the debug information has the scope of a nested function. */
        size_t count = symbol_is_numbered(found.name) ? frame_locations(frame)->count : 0;
        frame->function = count ? frame->locations.items[count - 1].function
                                : function_of_symbol(module, found.name);
        return;
    }
    char *name OWNED = binary_is_plt(module->binary, frame->address)
                           ? format("[plt]")
                           : format("%s+0x%llx", module->name, (unsigned long long)found.start);
    frame->function = function_named(module->symbols, span_of(name), module->name);
}

/* A JVM writes `TYPE CLASS.METHOD(TYPES)`, and a narrow column would show only the type. */
static const char *without_java_result(const char *name)
{
    const char *rest = name + strcspn(name, " :(");
    return *rest == ' ' && rest[1 + strcspn(rest + 1, " (")] == '(' &&
                   span_matches_any(span_of(rest), "*.*(*)")
               ? rest + 1
               : name;
}

static void name_in_table(struct frame *frame)
{
    struct code_module *module = frame->module;
    uint64_t sampled = frame->address - module->binary_shift;
    const struct symbol *symbol = symbol_table_find(&module->table, sampled + module->table_shift);
    if (!symbol)
        return;
    frame->path = NULL;
    frame->address = sampled;
    frame->function = module->is_generated
                          ? function_named(module->symbols,
                                           span_of(without_java_result(symbol->name)), module->name)
                          : function_of_symbol(module, symbol->name);
}

struct frame *frame_new(struct symbols *symbols)
{
    struct frame *frame = allocate(sizeof *frame);
    *PUSH(symbols->frames) = frame;
    frame->id = (uint32_t)symbols->frames.count;
    return frame;
}

static struct frame *frame_at(struct code_module *module, uint64_t address)
{
    struct frame *frame = map_get(&module->frames, address);
    if (frame)
        return frame;
    map_set(&module->frames, address, frame = frame_new(module->symbols));
    frame->module = module;
    frame->address = address;
    if (module->binary)
        name_in_binary(frame);
    if (!frame->function)
        name_in_table(frame);
    if (!frame->function)
        frame->function = function_named(module->symbols, span_of(UNKNOWN_FUNCTION), module->name);
    return frame;
}

struct frame *frame_of_site(struct symbols *symbols, const struct site *site)
{
    if (!site->address)
        return NULL;
    /* The call is the instruction before, which may belong to another line or function. */
    return frame_at(module_of_site(symbols, site->module),
                    site->address - 1 - (site->module ? site->module->bias : 0));
}

struct frame *frame_of_sample(struct symbols *symbols, const struct sampled_frame *sampled)
{
    if (!sampled->module)
        return marker_frame(symbols, sampled->address == FRAME_TRUNCATED);
    struct code_module *module = module_of_sample(symbols, sampled->module);
    bool is_offset = sampled->module->kind == MODULE_UNREADABLE;
    return frame_at(module, is_offset && module->binary && binary_path(module->binary)
                                ? binary_address(module->binary, sampled->address)
                                : sampled->address + module->binary_shift);
}

struct frame *named_frame(struct symbols *symbols, const char *name)
{
    return function_frame(symbols, function_named(symbols, span_of(name), NULL));
}

struct frame *marker_frame(struct symbols *symbols, bool truncated)
{
    return named_frame(symbols, truncated ? TRUNCATED_FUNCTION : UNKNOWN_FUNCTION);
}

struct frame *frame_beside(const struct frame *frame, uint64_t address)
{
    return frame_at(frame->module, address);
}

struct frame *function_frame(struct symbols *symbols, struct code_function *function)
{
    if (!function->frame) {
        function->frame = frame_new(symbols);
        function->frame->function = function;
    }
    return function->frame;
}

/* NULL where the line is not known. */
static const char *file_of(struct code_module *module, const struct source_frame *found)
{
    if (!found->file || found->line <= 0)
        return NULL;
    const char *file = map_get(&module->files, (uintptr_t)found->file);
    if (file)
        return file;
    bool relative = found->file[0] != '/' && found->directory && found->directory[0] == '/';
    char *path OWNED =
        relative ? format("%s/%s", found->directory, found->file) : format("%s", found->file);
    file = symbols_intern(module->symbols, span_of(path));
    map_set(&module->files, (uintptr_t)found->file, (void *)file);
    return file;
}

void frame_find_line(struct frame *frame)
{
    struct source_frame found;
    if (frame->path && !frame->has_line &&
        source_line(binary_source(frame->module->binary), frame->address, &found) &&
        (frame->file = file_of(frame->module, &found)))
        frame->line = found.line;
    frame->has_line = true;
}

static void tell_of_split(struct code_module *module)
{
    const char *missing = binary_source(module->binary)->missing_split;
    if (!missing || module->told_of_split)
        return;
    module->told_of_split = true;
    run_add_note(module->symbols->run,
                 "%s of %s cannot be read, so inlined functions are not told from their callers "
                 "(keep the .dwo files where they were built; a .dwp file needs elfutils 0.191)",
                 missing, module->path);
}

const source_locations *frame_locations(struct frame *frame)
{
    struct code_module *module = frame->module;
    source_frames chain = {0};
    if (!frame->path || frame->has_locations)
        return &frame->locations;
    frame->has_locations = true;
    source_find(binary_source(module->binary), frame->address, frame->symbol, &chain);
    tell_of_split(module);
    frame->knows_inlining = chain.count > 0 && chain.items->is_described;
    EACH (found, chain) {
        const char *file = file_of(module, found);
        struct code_function *function =
            function_of_symbol(module, found->function ? found->function : UNKNOWN_FUNCTION);
        *PUSH(frame->locations) = (struct source_location){
            function, file, file ? found->line : 0, span_matches_any(span_of(file), SYSTEM_HEADERS),
            is_named_library(module, function, file)};
    }
    free(chain.items);
    return &frame->locations;
}

struct code_function *frame_shown_function(struct frame *frame)
{
    return frame->path && frame->module->symbols->options.show_inlining &&
                   frame_locations(frame)->count > 1
               ? frame->locations.items->function
               : frame->function;
}

static bool is_library(struct frame *frame)
{
    if (span_matches_any(span_of(frame->module->name), CXX_LIBRARIES))
        return true;
    const source_locations *locations = frame_locations(frame);
    EACH (location, *locations)
        if (!location->in_system_header && !location->is_in_library)
            return false;
    return frame->knows_inlining || is_named_library(frame->module, frame->function, NULL) ||
           (frame->symbol && span_matches_any(span_of(frame->symbol), LIBRARY_SYMBOLS));
}

bool frame_is_library(struct frame *frame)
{
    if (frame->origin == NOT_JUDGED)
        frame->origin = frame->module && is_library(frame) ? LIBRARY_CODE : OTHER_CODE;
    return frame->origin == LIBRARY_CODE;
}

static void add_lines(struct text *label, struct frame *frame, bool of_libraries)
{
    const source_locations *locations = frame_locations(frame);
    EACH (location, *locations) {
        if (!location->file || location->in_system_header ||
            (location->is_in_library && !of_libraries))
            continue;
        text_separate(label, " inlined in ");
        text_printf(label, "%s (%s:%d)", location->function->name,
                    span_base_name(span_of(location->file)).data, location->line);
        if (!frame->module->symbols->options.show_inlining)
            break;
    }
}

static void add_return_address(struct text *label, const struct frame *frame)
{
    if (frame->symbol) {
        text_add_demangled(label, frame->symbol);
        text_add(label, "+");
    }
    text_printf(label, "0x%llx (%s)",
                (unsigned long long)(frame->address + 1 - (frame->symbol ? frame->start : 0)),
                frame->module->name ? frame->module->name : "generated code");
}

const char *frame_label(struct frame *frame)
{
    struct text label = {0};
    if (!frame->module || frame->label)
        return frame->label ? frame->label : frame->function->name;
    add_lines(&label, frame, false);
    if (label.size == 0)
        add_lines(&label, frame, true);
    if (label.size == 0)
        add_return_address(&label, frame);
    return frame->label = text_take(&label);
}

char *frame_fetch_source(const struct frame *frame)
{
    const struct code_module *module = frame->module;
    return !module->binary ? NULL
                           : fetch_source(module->symbols->debuginfod,
                                          binary_build_id(module->binary), frame->file);
}

bool frame_is_in_users_binary(const struct frame *frame)
{
    return frame->path && frame->module->owner == OWNER_USER;
}

void frame_read_ahead(const struct frame *frame, unsigned threads)
{
    if (frame->path)
        binary_read_ahead(frame->module->binary, threads);
}
