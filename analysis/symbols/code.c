#include "analysis/symbols/code.h"

#include "analysis/symbols/binary.h"
#include "common/hash.h"

#define UNKNOWN_FUNCTION "[unknown]"
#define POCL_PREFIX "_pocl_kernel_"
#define POCL_SUFFIX "_workgroup"

/* Where the names of one sampled module come from. */
struct origin {
    const char *name;
    uint64_t key;
    struct binary *binary;
    uint64_t binary_shift; /* from the sampled addresses to the binary's, */
    struct symbol_table table;
    uint64_t table_shift; /* and to the table's */
    bool has_offsets;     /* the sampled addresses are offsets in the binary's file */
    bool is_generated;
};

struct code {
    struct run *run;
    struct symbols *symbols;
    struct code_options options;
    struct map origins, functions, places, texts;
    source_frames frames;
    bool told_of_kernel;
};

struct code *code_new(struct run *run, struct symbols *symbols, const struct code_options *options)
{
    struct code *code = allocate(sizeof *code);
    *code = (struct code){.run = run, .symbols = symbols, .options = *options};
    return code;
}

static void origin_free(void *origin)
{
    symbol_table_free(&((struct origin *)origin)->table);
    free(origin);
}

static void place_free(void *place)
{
    free(((struct code_place *)place)->functions.items);
    free(place);
}

void code_free(struct code *code)
{
    map_clear(&code->origins, origin_free);
    map_clear(&code->places, place_free);
    map_clear(&code->functions, free);
    map_clear(&code->texts, free);
    free(code->frames.items);
    free(code);
}

/* Equal texts get the same pointer. */
static const char *keep(struct code *code, struct span bytes)
{
    uint64_t key = hash_bytes(bytes.data, bytes.size);
    struct text text = {0};
    if (!map_get(&code->texts, key)) {
        text_add_valid(&text, bytes);
        map_set(&code->texts, key, text_take(&text));
    }
    return map_get(&code->texts, key);
}

static const struct code_function *function_named(struct code *code, struct span name,
                                                  const char *module)
{
    struct code_function wanted = {(uint32_t)code->functions.count + 1, keep(code, name), module};
    const char *identity[] = {wanted.name, module};
    uint64_t key = hash_bytes(identity, sizeof identity);
    if (!map_get(&code->functions, key))
        map_set(&code->functions, key, memcpy(allocate(sizeof wanted), &wanted, sizeof wanted));
    return map_get(&code->functions, key);
}

static const struct code_function *function_of_symbol(struct code *code, const char *symbol,
                                                      const char *module)
{
    struct text name = {0};
    /* PoCL compiles each OpenCL kernel into a library of its own. */
    if (span_matches_any(span_of(symbol), POCL_PREFIX "?*" POCL_SUFFIX))
        text_add_span(&name, (struct span){symbol + strlen(POCL_PREFIX),
                                           strlen(symbol) - strlen(POCL_PREFIX POCL_SUFFIX)});
    else
        text_add_demangled(&name, symbol);
    const struct code_function *function =
        function_named(code, span_of(text_string(&name)), module);
    text_free(&name);
    return function;
}

/* How far the kernel's start in `table` is from where it was during the run, as far as is known. */
static uint64_t kernel_shift(const struct symbol_table *table, const struct symbol_table *recorded)
{
    const struct symbol *given = symbol_table_named(table, KERNEL_START_SYMBOL);
    const struct symbol *then = symbol_table_named(recorded, KERNEL_START_SYMBOL);
    return given && then ? given->start - then->start : 0;
}

static void open_kernel(struct code *code, struct origin *origin)
{
    const struct code_options *options = &code->options;
    struct symbol_table given = {0};
    if (options->kallsyms_path)
        symbol_table_read_kallsyms(&given, options->kallsyms_path);
    if (options->vmlinux_path)
        origin->binary = symbols_open_file(code->symbols, options->vmlinux_path);
    if (origin->binary)
        origin->binary_shift = kernel_shift(binary_symbols(origin->binary),
                                            origin->table.symbols.count ? &origin->table : &given);
    bool tells = !code->told_of_kernel;
    code->told_of_kernel = true;
    if (tells && options->vmlinux_path && !binary_symbols(origin->binary)->symbols.count)
        run_add_note(code->run, "%s has no symbols (give --vmlinux-path the uncompressed image)",
                     options->vmlinux_path);
    if (given.symbols.count > 0) {
        origin->table_shift = kernel_shift(&given, &origin->table);
        symbol_table_free(&origin->table);
        origin->table = given;
        return;
    }
    symbol_table_free(&given);
    if (tells && options->kallsyms_path)
        run_add_note(code->run, "%s has no addresses of functions (copy /proc/kallsyms as root)",
                     options->kallsyms_path);
    else if (tells && !origin->table.symbols.count && !origin->binary)
        run_add_note(code->run, "the kernel's symbols were not recorded (copy /proc/kallsyms as "
                                "root, and give it to --kallsyms-path)");
}

/* The sampler could not open it, but its build id may find it now. */
static void open_unreadable(struct code *code, struct origin *origin, const struct module *module)
{
    origin->has_offsets = true;
    if (module->build_id.size > 0)
        origin->binary = symbols_open(code->symbols, module);
    else if (module->path[0] == '/')
        run_add_note(code->run,
                     "%s could not be read while it ran, so its samples have no names (link it "
                     "with --build-id, and give its directory with --bin-path)",
                     module->path);
}

static struct origin *origin_of(struct code *code, const struct sampled_module *module)
{
    struct origin *origin = map_get(&code->origins, (uintptr_t)module);
    if (origin)
        return origin;
    map_set(&code->origins, (uintptr_t)module, origin = allocate(sizeof *origin));
    if (!module)
        return origin;
    origin->name = keep(code, span_base_name(span_of(module->module.path)));
    if (module->kind == MODULE_FILE)
        origin->binary = module->copy ? symbols_open_file(code->symbols, module->copy)
                                      : symbols_open(code->symbols, &module->module);
    else if (module->kind == MODULE_UNREADABLE)
        open_unreadable(code, origin, &module->module);
    else if (module->copy)
        symbol_table_read_map(&origin->table, module->copy);
    origin->is_generated = module->kind == MODULE_JIT;
    if (module->kind == MODULE_KERNEL)
        open_kernel(code, origin);
    origin->key = module->kind == MODULE_FILE ? (uintptr_t)origin->binary : (uintptr_t)module;
    return origin;
}

/* A function with no symbol is named by its start, so that its samples still add up. */
static const struct code_function *name_in_binary(struct code *code, const struct origin *origin,
                                                  struct code_place *place)
{
    struct symbol found;
    if (!binary_function(origin->binary, place->address, &found))
        return NULL;
    place->start = found.start;
    place->size = found.size;
    place->symbol = found.name ? keep(code, span_of(found.name)) : NULL;
    if (found.name)
        return function_of_symbol(code, found.name, origin->name);
    char *name OWNED = binary_is_plt(origin->binary, place->address)
                           ? format("[plt]")
                           : format("%s+0x%llx", origin->name, (unsigned long long)found.start);
    return function_named(code, span_of(name), origin->name);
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

static const struct code_function *name_place(struct code *code, const struct origin *origin,
                                              const struct sampled_frame *frame,
                                              struct code_place *place)
{
    const struct code_function *function = NULL;
    if (origin->binary && binary_path(origin->binary)) {
        place->binary = origin->binary;
        place->path = binary_path(origin->binary);
        place->address = origin->has_offsets ? binary_address(origin->binary, frame->address)
                                             : frame->address + origin->binary_shift;
        function = name_in_binary(code, origin, place);
    }
    const struct symbol *symbol =
        function ? NULL : symbol_table_find(&origin->table, frame->address + origin->table_shift);
    if (symbol) {
        *place = (struct code_place){.id = place->id, .address = frame->address};
        const char *name = origin->is_generated ? without_java_result(symbol->name) : symbol->name;
        return function_named(code, span_of(name), origin->name);
    }
    bool truncated = !frame->module && frame->address == FRAME_TRUNCATED;
    return function
               ? function
               : function_named(code, span_of(truncated ? TRUNCATED_FUNCTION : UNKNOWN_FUNCTION),
                                origin->name);
}

void code_find_line(struct code *code, struct code_place *place)
{
    code->frames.count = 0;
    if (place->binary && !place->has_line)
        source_find(binary_source(place->binary), place->address, place->symbol, &code->frames);
    place->has_line = true;
    const struct source_frame *frame = code->frames.items;
    if (code->frames.count == 0 || !frame->file || frame->line <= 0)
        return;
    bool relative = frame->file[0] != '/' && frame->directory && frame->directory[0] == '/';
    char *path OWNED =
        relative ? format("%s/%s", frame->directory, frame->file) : format("%s", frame->file);
    place->file = keep(code, span_of(path));
    place->line = frame->line;
}

static void add_inlined(struct code *code, struct code_place *place, const char *module)
{
    code_find_line(code, place);
    for (size_t i = code->frames.count; i-- > 1;) {
        const char *name = code->frames.items[i - 1].function;
        *PUSH(place->functions) = function_of_symbol(code, name ? name : UNKNOWN_FUNCTION, module);
    }
}

struct code_place *code_place(struct code *code, const struct sampled_frame *frame)
{
    const struct origin *origin = origin_of(code, frame->module);
    uint64_t identity[] = {origin->key, frame->address},
             key = hash_bytes(identity, sizeof identity);
    struct code_place *place = map_get(&code->places, key);
    if (place)
        return place;
    map_set(&code->places, key, place = allocate(sizeof *place));
    *place = (struct code_place){.id = (uint32_t)code->places.count, .address = frame->address};
    const struct code_function *function = name_place(code, origin, frame, place);
    *PUSH(place->functions) = function;
    if (code->options.show_inlining)
        add_inlined(code, place, origin->name);
    return place;
}
