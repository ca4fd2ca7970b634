/*
 * libunwind's own way of unwinding this process takes the loader's lock, allocates, and writes to a
 * pipe that the program may have closed. So it is never shown the stack. It makes one step from
 * registers that hold symbols, and the symbols that come out are the rule.
 */
#include "preload/unwinder.h"

#include <dlfcn.h>
#include <libunwind.h>
#include <sys/resource.h>
#include <sys/single_threaded.h>

#ifdef __x86_64__
#define LIBRARY "libunwind-x86_64.so.8"
#define FRAME_POINTER UNW_X86_64_RBP
#define PROGRAM_COUNTER UNW_X86_64_RIP
#else
#define LIBRARY "libunwind-aarch64.so.8"
#define FRAME_POINTER UNW_AARCH64_X29
#define PROGRAM_COUNTER UNW_AARCH64_PC
#endif

/* A symbol is an address that no memory has, with room on both sides for an offset. */
#define SYMBOL_SHIFT 56
#define SYMBOL(number) ((uint64_t)(number) << SYMBOL_SHIFT | 1ULL << 40)
#define MAX_SYMBOLS 100
enum { OTHER_REGISTER = BASE_COUNT, FIRST_LOAD };

/* The start of .eh_frame_hdr, in the encodings that linkers write. The sorted table follows. */
struct table_header {
    uint8_t version, frames_encoding, count_encoding, table_encoding;
    uint32_t frames, count;
};
#define USUAL_ENCODINGS "\x01\x1b\x03\x3b"

#define QUOTED(name) #name
#define NAME_OF(function) QUOTED(function)
#define FIND(map, function) \
    (libunwind.function = module_symbol(map, NAME_OF(function), false), libunwind.function != NULL)
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)

static struct {
    __typeof__(unw_create_addr_space) *unw_create_addr_space;
    __typeof__(unw_set_caching_policy) *unw_set_caching_policy;
    __typeof__(unw_init_remote) *unw_init_remote;
    __typeof__(unw_step) *unw_step;
    __typeof__(unw_get_reg) *unw_get_reg;
    __typeof__(unw_is_signal_frame) *unw_is_signal_frame;
    int (*search_unwind_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t *, unw_proc_info_t *,
                               int, void *);
    unw_addr_space_t space;
} libunwind;

/* Of the step in progress. */
static struct {
    bool busy; /* still set in the child of a fork that cut in, whose libunwind may be locked */
    uintptr_t instruction;
    const struct module *module;
    const struct table_header *table;
    uint64_t loaded_from[MAX_SYMBOLS];
    unsigned symbols;
    unw_cursor_t cursor;
} step;

bool unwinder_is_loaded;

/* ---- What libunwind sees ---- */

static int read_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                       void *unused)
{
    (void)space, (void)write, (void)unused;
    if (!(address >> SYMBOL_SHIFT)) {
        *value = 0;
        if (address >= step.module->start && address < step.module->end)
            memcpy(value, (const void *)address, sizeof *value);
        return 0;
    }
    unsigned symbol = FIRST_LOAD;
    while (symbol < step.symbols && step.loaded_from[symbol] != address)
        symbol++;
    if (symbol == MAX_SYMBOLS)
        return -UNW_EINVAL;
    step.symbols += symbol == step.symbols;
    step.loaded_from[symbol] = address;
    *value = SYMBOL(symbol);
    return 0;
}

static int read_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int write,
                         void *unused)
{
    (void)space, (void)write, (void)unused;
    *value = number == PROGRAM_COUNTER ? step.instruction
             : number == UNW_REG_SP    ? SYMBOL(BASE_SP)
             : number == FRAME_POINTER ? SYMBOL(BASE_FP)
                                       : SYMBOL(OTHER_REGISTER);
    return 0;
}

static int find_function(unw_addr_space_t space, unw_word_t address, unw_proc_info_t *function,
                         int need_unwind_info, void *unused)
{
    unw_dyn_info_t table = {.start_ip = step.module->start,
                            .end_ip = step.module->end,
                            .format = UNW_INFO_FORMAT_REMOTE_TABLE,
                            .u.rti = {.segbase = (uintptr_t)step.table,
                                      .table_data = (uintptr_t)(step.table + 1),
                                      .table_len = step.table->count}};
    /* Any other error would have it guess. */
    return address < table.start_ip || address >= table.end_ip ||
                   libunwind.search_unwind_table(space, address, &table, function, need_unwind_info,
                                                 unused)
               ? -UNW_EINVAL
               : 0;
}

static void forget_function(unw_addr_space_t space, unw_proc_info_t *function, void *unused)
{
    (void)space, (void)function, (void)unused;
}

static int find_generated_code(unw_addr_space_t space, unw_word_t *list, void *unused)
{
    (void)space, (void)list, (void)unused;
    return -UNW_ENOINFO;
}

/* ---- Rules ---- */

static struct recipe recipe_of(uint64_t value, uint64_t callers_sp)
{
    unsigned symbol = value >> SYMBOL_SHIFT;
    bool loads = symbol >= FIRST_LOAD && symbol < step.symbols && value == SYMBOL(symbol);
    if (loads) {
        value = step.loaded_from[symbol];
        symbol = value >> SYMBOL_SHIFT;
    }
    if (symbol == BASE_SP || symbol == BASE_FP)
        return (struct recipe){(int32_t)(value - SYMBOL(symbol)), (uint8_t)symbol, loads};
    /* A function that realigns its stack keeps the caller's stack pointer in memory. */
    if (callers_sp && symbol == callers_sp >> SYMBOL_SHIFT)
        return (struct recipe){(int32_t)(value - callers_sp), BASE_CALLERS_SP, loads};
    return (struct recipe){0};
}

static struct unwind_rule make_step(void)
{
    unw_word_t sp = 0, ip = 0, fp = 0;
    int result = libunwind.unw_init_remote(&step.cursor, libunwind.space, NULL);
    if (result == 0)
        result = libunwind.unw_step(&step.cursor);
    if (result <= 0)
        return (struct unwind_rule){.outermost = result == 0};
    libunwind.unw_get_reg(&step.cursor, UNW_REG_SP, &sp);
    libunwind.unw_get_reg(&step.cursor, UNW_REG_IP, &ip);
    libunwind.unw_get_reg(&step.cursor, FRAME_POINTER, &fp);
    return (struct unwind_rule){recipe_of(sp, 0), recipe_of(ip, sp), recipe_of(fp, sp),
                                .signal = libunwind.unw_is_signal_frame(&step.cursor) > 0};
}

struct unwind_rule unwinder_rule(uintptr_t instruction, const struct module *module)
{
    struct dl_find_object found;
    if (step.busy || _dl_find_object((void *)instruction, &found) != 0 || !found.dlfo_eh_frame ||
        memcmp(found.dlfo_eh_frame, USUAL_ENCODINGS, strlen(USUAL_ENCODINGS)) != 0)
        return (struct unwind_rule){0};
    __atomic_store_n(&step.busy, true, __ATOMIC_SEQ_CST);
    step.instruction = instruction;
    step.module = module;
    step.table = found.dlfo_eh_frame;
    step.symbols = FIRST_LOAD;
    struct unwind_rule rule = make_step();
    __atomic_store_n(&step.busy, false, __ATOMIC_SEQ_CST);
    return rule;
}

/* ---- Loading ---- */

/*
 * libunwind opens its pipe as it starts, and does without when it can have no descriptors. Where
 * that limit would hit other threads too, the pipe stays, and is never used.
 */
static void start_without_pipe(void)
{
    struct rlimit files;
    bool limited = __libc_single_threaded && getrlimit(RLIMIT_NOFILE, &files) == 0 &&
                   setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, files.rlim_max}) == 0;
    libunwind.unw_set_caching_policy(libunwind.space, UNW_CACHE_NONE);
    if (limited)
        setrlimit(RLIMIT_NOFILE, &files);
}

static const struct link_map *open_library(void)
{
    struct module module;
    const struct link_map *last = _r_debug.r_map;
    while (last->l_next)
        last = last->l_next;
    /* It exports _Unwind_*, which in the global scope would replace the C++ runtime's. */
    const struct link_map *map = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    while (__libc_single_threaded && (last = last->l_next))
        if (module_find((uintptr_t)last->l_ld, &module))
            memory_adopt(module.start, module.end);
    return map;
}

static void load(void)
{
    unw_accessors_t accessors = {.find_proc_info = find_function,
                                 .put_unwind_info = forget_function,
                                 .get_dyn_info_list_addr = find_generated_code,
                                 .access_mem = read_memory,
                                 .access_reg = read_register};
    const struct link_map *map = open_library();
    if (map && FIND(map, unw_create_addr_space) && FIND(map, unw_set_caching_policy) &&
        FIND(map, unw_init_remote) && FIND(map, unw_step) && FIND(map, unw_get_reg) &&
        FIND(map, unw_is_signal_frame) && FIND(map, search_unwind_table))
        libunwind.space = libunwind.unw_create_addr_space(&accessors, 0);
    if (!libunwind.space) {
        dlerror();
        calltap_unmeasured("stacks of calls", true, "cannot load " LIBRARY ": install libunwind8");
        return;
    }
    start_without_pipe();
    __atomic_store_n(&unwinder_is_loaded, true, __ATOMIC_RELEASE);
}

void calltap_load_unwinder(void)
{
    static bool done;
    calltap_once(&done, load);
}
