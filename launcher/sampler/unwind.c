/*
 * libunwind is shown one address space in which each file has a fixed range of its own, beside the
 * stack's copy. What it learns of a function then holds for every process, and past any dlclose.
 */
#include "launcher/sampler/unwind.h"

#include <asm/perf_regs.h>
#include <libunwind.h>

#define FILES_START (1ULL << 62)
#define FILE_SHIFT 40
#define ENTRIES_OFFSET (1ULL << 39) /* in a file's range, of its table's entries */
#define CACHED_ADDRESSES 16384
#define HOT_SAMPLES 2

/* A probe's registers hold their own numbers, and each word of its memory its own address. */
#define PROBE_SHIFT 32
#define PROBE_LOADED (1ULL << 44)

/* The kernel's number of each register, by libunwind's. */
#if defined __x86_64__
static const uint8_t kernel_numbers[] = {
    PERF_REG_X86_AX,  PERF_REG_X86_DX,  PERF_REG_X86_CX,  PERF_REG_X86_BX,  PERF_REG_X86_SI,
    PERF_REG_X86_DI,  PERF_REG_X86_BP,  PERF_REG_X86_SP,  PERF_REG_X86_R8,  PERF_REG_X86_R9,
    PERF_REG_X86_R10, PERF_REG_X86_R11, PERF_REG_X86_R12, PERF_REG_X86_R13, PERF_REG_X86_R14,
    PERF_REG_X86_R15, PERF_REG_X86_IP};
enum {
    IP = PERF_REG_X86_IP,
    SP = PERF_REG_X86_SP,
    FP = PERF_REG_X86_BP,
    JAVA_BYTECODE = PERF_REG_X86_R13
};
#elif defined __aarch64__
static const uint8_t kernel_numbers[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                         11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                         22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32};
enum {
    IP = PERF_REG_ARM64_PC,
    SP = PERF_REG_ARM64_SP,
    FP = PERF_REG_ARM64_X29,
    JAVA_BYTECODE = PERF_REG_ARM64_X22
};
#else
#error "the sampler knows the registers of x86-64 and AArch64 only"
#endif

/* libunwind exports this for those who bring their own tables, but declares it nowhere. */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t space, unw_word_t address, unw_dyn_info_t *table,
                        unw_proc_info_t *procedure, int need_unwind_info, void *argument);

struct view {
    const struct unwinding *unwinding;
    const struct unwind_table *table;
    uint64_t base, address;
    bool is_probe;
};

/* How a caller's registers follow from those of the frame at one return address. */
struct rule {
    bool is_known, is_simple, is_signal_frame;
    uint8_t samples; /* that fell here, until it is known */
    struct recipe {
        int32_t offset;
        uint8_t from; /* a register, by the kernel's number */
        bool is_loaded;
    } recipes[LENGTH(kernel_numbers)];
};

uint64_t unwind_register_mask(void)
{
    uint64_t mask = 0;
    for (size_t i = 0; i < LENGTH(kernel_numbers); i++)
        mask |= 1ULL << kernel_numbers[i];
    return mask;
}

void unwind_begin(struct unwinding *unwinding, const uint64_t *registers, struct bytes stack)
{
    for (uint64_t left = unwind_register_mask(); left; left &= left - 1)
        unwinding->registers[__builtin_ctzll(left)] = *registers++;
    unwinding->stack_start = unwinding->registers[SP];
    unwinding->stack = stack;
    unwinding->interrupted = true;
    unwinding->described = false;
}

uint64_t unwind_address(const struct unwinding *unwinding)
{
    return unwinding->registers[IP] - !unwinding->interrupted;
}

struct hotspot_cursor unwind_java_cursor(const struct unwinding *unwinding)
{
    const uint64_t *registers = unwinding->registers;
    return (struct hotspot_cursor){registers[IP],
                                   registers[SP],
                                   registers[FP],
                                   registers[JAVA_BYTECODE],
                                   unwinding->interrupted,
                                   .stack_low = unwinding->stack_start,
                                   .stack_high = unwinding->stack_start + unwinding->stack.size,
                                   .stack = unwinding->stack.data};
}

static bool read_word(const void *bytes, size_t size, uint64_t offset, uint64_t *word)
{
    if (size < sizeof *word || offset > size - sizeof *word)
        return false;
    memcpy(word, (const uint8_t *)bytes + offset, sizeof *word);
    return true;
}

static bool read_stack(const struct unwinding *unwinding, uint64_t address, uint64_t *word)
{
    return read_word(unwinding->stack.data, unwinding->stack.size, address - unwinding->stack_start,
                     word);
}

static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *word, int write,
                         void *argument)
{
    (void)space, (void)write;
    const struct view *view = argument;
    const struct unwind_table *table = view->table;
    uint64_t offset = address - view->base;
    if (view->is_probe && address < FILES_START) {
        *word = address | PROBE_LOADED;
        return address < PROBE_LOADED ? 0 : -UNW_EINVAL;
    }
    if (read_stack(view->unwinding, address, word) ||
        read_word(table->contents, table->size + sizeof *word, offset - table->address, word) ||
        read_word(table->entries.items, table->entries.count * sizeof(struct unwind_entry),
                  offset - ENTRIES_OFFSET, word))
        return 0;
    /* It also asks for the address of a function's exception handler, which does not matter. */
    *word = 0;
    return offset < ENTRIES_OFFSET ? 0 : -UNW_EINVAL;
}

static int access_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *word, int write,
                           void *argument)
{
    (void)space;
    const struct view *view = argument;
    if (write || (size_t)number >= LENGTH(kernel_numbers))
        return -UNW_EBADREG;
    *word = kernel_numbers[number] == IP ? view->base + view->address
                                         : view->unwinding->registers[kernel_numbers[number]];
    return 0;
}

static int find_procedure(unw_addr_space_t space, unw_word_t address, unw_proc_info_t *procedure,
                          int need_unwind_info, void *argument)
{
    const struct view *view = argument;
    unw_dyn_info_t table = {
        .start_ip = view->base,
        .end_ip = view->base + ENTRIES_OFFSET,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = view->base + view->table->address,
                  .table_data = view->base + ENTRIES_OFFSET,
                  .table_len = view->table->entries.count * sizeof(struct unwind_entry) /
                               sizeof(unw_word_t)},
    };
    /* With UNW_ENOINFO, it would start guessing. */
    return address - view->base >= ENTRIES_OFFSET ||
                   search_unwind_table(space, address, &table, procedure, need_unwind_info,
                                       argument)
               ? -UNW_EINVAL
               : 0;
}

static void put_procedure(unw_addr_space_t space, unw_proc_info_t *procedure, void *argument)
{
    (void)space, (void)procedure, (void)argument;
}

static int find_no_dynamic_code(unw_addr_space_t space, unw_word_t *list, void *argument)
{
    (void)space, (void)list, (void)argument;
    return -UNW_ENOINFO;
}

static unw_addr_space_t address_space(void)
{
    static unw_addr_space_t space;
    if (space)
        return space;
    unw_accessors_t accessors = {.find_proc_info = find_procedure,
                                 .put_unwind_info = put_procedure,
                                 .get_dyn_info_list_addr = find_no_dynamic_code,
                                 .access_mem = access_memory,
                                 .access_reg = access_register};
    space = must(unw_create_addr_space(&accessors, 0));
    unw_set_caching_policy(space, UNW_CACHE_GLOBAL);
    unw_set_cache_size(space, CACHED_ADDRESSES, 0);
    return space;
}

static enum step step_by_table(struct unwinding *unwinding, const struct mapped_file *file,
                               uint64_t address, bool is_probe)
{
    struct view view = {unwinding, &file->table, FILES_START + ((uint64_t)file->id << FILE_SHIFT),
                        address, is_probe};
    uint64_t values[LENGTH(kernel_numbers)] = {0};
    unw_cursor_t cursor;
    int result = unw_init_remote(&cursor, address_space(), &view);
    if (result == 0)
        result = unw_step(&cursor);
    if (result <= 0)
        return result == 0 ? STEP_OUTERMOST : STEP_FAILED;
    for (size_t i = 0; i < LENGTH(values); i++)
        unw_get_reg(&cursor, kernel_numbers[i] == IP ? UNW_REG_IP : (unw_regnum_t)i, &values[i]);
    for (size_t i = 0; i < LENGTH(values); i++)
        unwinding->registers[kernel_numbers[i]] = values[i];
    unwinding->interrupted = unw_is_signal_frame(&cursor) > 0;
    return STEP_TO_CALLER;
}

/* ---- Rules. Even a step that libunwind has cached takes it two system calls. ---- */

static uint64_t probe_value(unsigned number, uint32_t low_bits)
{
    return (uint64_t)(number + 1) << PROBE_SHIFT | low_bits;
}

/* Takes one step from made-up registers, and reads the rule from where they end up. */
static struct rule probe(const struct mapped_file *file, uint64_t address, uint32_t low_bits)
{
    struct unwinding made_up = {0};
    struct rule rule = {.is_known = true};
    for (unsigned number = 0; number < MAX_REGISTERS; number++)
        made_up.registers[number] = probe_value(number, low_bits);
    if (!unwind_table_function(&file->table, address, &(uint64_t){0}) ||
        step_by_table(&made_up, file, address, true) != STEP_TO_CALLER)
        return rule;
    for (size_t i = 0; i < LENGTH(kernel_numbers); i++) {
        const uint64_t value = made_up.registers[kernel_numbers[i]];
        const uint64_t from = ((value & ~PROBE_LOADED) >> PROBE_SHIFT) - 1;
        if (from >= MAX_REGISTERS || from == IP)
            return rule;
        rule.recipes[i] = (struct recipe){(int32_t)((uint32_t)value - low_bits), (uint8_t)from,
                                          value & PROBE_LOADED};
    }
    rule.is_simple = true;
    rule.is_signal_frame = made_up.interrupted;
    return rule;
}

/*
 * Two probes differ where the table rounds an address. Samples return to few addresses but fall
 * anywhere, so where one was interrupted is probed only once it has proved hot.
 */
static const struct rule *rule_at(const struct mapped_file *file, uint64_t address,
                                  bool interrupted)
{
    static struct map rules;
    if (rules.count > CACHED_ADDRESSES)
        map_clear(&rules, free);
    struct rule *rule = map_value(&rules, (uint64_t)file->id << FILE_SHIFT | address, sizeof *rule);
    if (!rule->is_known && (!interrupted || ++rule->samples > HOT_SAMPLES)) {
        const struct rule other = probe(file, address, 0x80000FF8);
        *rule = probe(file, address, 0x80000000);
        for (size_t i = 0; i < LENGTH(kernel_numbers); i++)
            rule->is_simple &=
                other.is_simple && rule->recipes[i].offset == other.recipes[i].offset;
    }
    return rule;
}

static enum step step_by_rule(struct unwinding *unwinding, const struct rule *rule)
{
    uint64_t values[LENGTH(kernel_numbers)];
    for (size_t i = 0; i < LENGTH(values); i++) {
        const struct recipe *recipe = &rule->recipes[i];
        values[i] = unwinding->registers[recipe->from] + (uint64_t)(int64_t)recipe->offset;
        if (recipe->is_loaded && !read_stack(unwinding, values[i], &values[i])) {
            if (kernel_numbers[i] == IP)
                return STEP_FAILED;
            values[i] = 0;
        }
    }
    for (size_t i = 0; i < LENGTH(values); i++)
        unwinding->registers[kernel_numbers[i]] = values[i];
    unwinding->interrupted = rule->is_signal_frame;
    return unwinding->registers[IP] ? STEP_TO_CALLER : STEP_OUTERMOST;
}

/* ---- Other steps ---- */

/* Go and JIT compilers describe no frames, but chain them. */
static enum step step_by_frame_pointer(struct unwinding *unwinding)
{
    uint64_t *registers = unwinding->registers, frame = registers[FP];
    if (frame == 0)
        return STEP_OUTERMOST;
    if (frame < registers[SP] || !read_stack(unwinding, frame, &registers[FP]) ||
        !read_stack(unwinding, frame + sizeof frame, &registers[IP]))
        return STEP_FAILED;
    registers[SP] = frame + 2 * sizeof frame;
    unwinding->interrupted = false;
    return STEP_TO_CALLER;
}

bool unwind_from_java(struct unwinding *unwinding, const struct hotspot_cursor *cursor)
{
    unwinding->registers[SP] = cursor->sp;
    unwinding->registers[FP] = cursor->fp;
    unwinding->described = false;
    return step_by_frame_pointer(unwinding) == STEP_TO_CALLER;
}

enum step unwind_step(struct unwinding *unwinding, const struct mapped_file *file, uint64_t address)
{
    uint64_t start;
    const struct rule *rule =
        file && address < ENTRIES_OFFSET ? rule_at(file, address, unwinding->interrupted) : NULL;
    if (rule && rule->is_simple) {
        unwinding->described = true;
        return step_by_rule(unwinding, rule);
    }
    unwinding->described = file && unwind_table_function(&file->table, address, &start);
    return unwinding->described ? step_by_table(unwinding, file, address, false)
                                : step_by_frame_pointer(unwinding);
}
