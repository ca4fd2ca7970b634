/*
 * Rules from a module's .eh_frame, for the three registers that a walk needs. A slow call takes its
 * stack wherever it returns, even in a signal handler or inside malloc. No unwinding library can be
 * loaded there, and loading one beforehand would slow the start of every process.
 */
#include "preload/unwinder.h"

#include <dlfcn.h>

/* DWARF's numbers of the registers. */
#ifdef __x86_64__
enum { FRAME_POINTER = 6, STACK_POINTER = 7 };
#else
enum { FRAME_POINTER = 29, STACK_POINTER = 31 };
#endif

/* DW_CFA_*. The last three have an operand in their low six bits. */
enum instruction {
    NOP = 0x00,
    ADVANCE_LOC1 = 0x02,
    ADVANCE_LOC2,
    ADVANCE_LOC4,
    OFFSET_EXTENDED,
    RESTORE_EXTENDED,
    UNDEFINED,
    SAME_VALUE,
    REGISTER,
    REMEMBER_STATE,
    RESTORE_STATE,
    DEF_CFA,
    DEF_CFA_REGISTER,
    DEF_CFA_OFFSET,
    DEF_CFA_EXPRESSION,
    EXPRESSION,
    OFFSET_EXTENDED_SF,
    DEF_CFA_SF,
    DEF_CFA_OFFSET_SF,
    VAL_OFFSET,
    VAL_OFFSET_SF,
    VAL_EXPRESSION,
    NEGATE_RA_STATE = 0x2D,
    GNU_ARGS_SIZE,
    ADVANCE_LOC = 0x40,
    OFFSET = 0x80,
    RESTORE = 0xC0,
};

/* DW_OP_* */
enum { OP_DEREF = 0x06, OP_BREG0 = 0x70 };

#define TINY_FUNCTION 64 /* bytes */
#define MAX_REMEMBERED 8

/* The start of .eh_frame_hdr, in the encodings that linkers write. Offsets count from it. */
struct index {
    uint8_t encodings[4];
    uint32_t frames, count;
    struct {
        int32_t function, description;
    } sorted[];
};
#define USUAL_ENCODINGS "\x01\x1b\x03\x3b"

/* ---- Reading. Past the end come zeros, and `failed` is set. ---- */

struct input {
    uintptr_t at, end;
    bool failed;
};

static struct input take(struct input *input, uint64_t size)
{
    input->failed |= size > input->end - input->at;
    struct input part = {input->at, input->at + (input->failed ? 0 : size), input->failed};
    input->at = input->failed ? input->end : part.end;
    return part;
}

static uint64_t fixed(struct input *input, unsigned size)
{
    uint64_t value = 0;
    struct input part = take(input, size);
    for (unsigned i = 0; i < part.end - part.at; i++)
        value |= (uint64_t)((const uint8_t *)part.at)[i] << 8 * i;
    return value;
}

static int64_t leb128(struct input *input, bool is_signed)
{
    uint64_t value = 0, byte;
    unsigned shift = 0;
    do {
        byte = fixed(input, 1);
        value |= (byte & 0x7F) << shift;
        shift += 7;
    } while (byte & 0x80 && shift < 63);
    return (int64_t)(is_signed && byte & 0x40 ? value | ~0ULL << shift : value);
}

/* Of a DW_EH_PE_* encoding, only the size matters here. */
static uint64_t encoded(struct input *input, uint64_t encoding)
{
    unsigned format = encoding & 7;
    return format == 1 ? (uint64_t)leb128(input, false)
                       : fixed(input, format == 2   ? 2
                                      : format == 3 ? 4
                                                    : 8);
}

/* The contents of the CIE or FDE at `address`. */
static struct input entry_at(uintptr_t address, const struct module *module)
{
    bool inside = address >= module->start && address < module->end;
    struct input rest = {address, inside ? module->end : address, !inside};
    return take(&rest, fixed(&rest, 4));
}

/* ---- Running a description's instructions ---- */

struct machine {
    uint64_t code_unit, return_column, encoding;
    int64_t data_unit;
    bool has_augmentation;
    uintptr_t location;
    struct unwind_rule rule, initial, remembered[MAX_REMEMBERED];
    unsigned depth;
};

static const struct recipe unchanged_fp = {.base = BASE_FP};

static uint8_t base_of(int64_t column)
{
    return column == STACK_POINTER ? BASE_SP : column == FRAME_POINTER ? BASE_FP : BASE_NONE;
}

/* Compilers and libc write a register and an offset, with at most one load. */
static struct recipe expression(struct input *input, bool is_address)
{
    struct input body = take(input, (uint64_t)leb128(input, false));
    uint8_t base = base_of((int64_t)fixed(&body, 1) - OP_BREG0);
    int32_t offset = (int32_t)leb128(&body, true);
    bool loads = body.at < body.end;
    if (loads && (is_address || fixed(&body, 1) != OP_DEREF || body.at < body.end))
        return (struct recipe){0};
    return (struct recipe){offset, base, loads || is_address};
}

/* `saved` has the ways to both registers that matter. It is taken for the one of that column. */
static void set(struct machine *machine, int64_t column, struct unwind_rule saved)
{
    if (column == FRAME_POINTER) {
        machine->rule.fp = saved.fp;
    } else if ((uint64_t)column == machine->return_column) {
        machine->rule.ip = saved.ip;
        machine->rule.outermost = saved.outermost;
    }
}

static struct unwind_rule by_recipe(struct recipe recipe)
{
    return (struct unwind_rule){.ip = recipe, .fp = recipe};
}

static struct unwind_rule by_offset(const struct machine *machine, struct input *input,
                                    bool is_signed, bool loads)
{
    uint64_t offset = (uint64_t)leb128(input, is_signed) * (uint64_t)machine->data_unit;
    return by_recipe((struct recipe){(int32_t)offset, BASE_CALLERS_SP, loads});
}

/* How an instruction says that a register is saved. Its column has been read. */
static struct unwind_rule saving(const struct machine *machine, struct input *input, unsigned code)
{
    switch (code) {
    case OFFSET:
    case OFFSET_EXTENDED:
    case OFFSET_EXTENDED_SF:
        return by_offset(machine, input, code == OFFSET_EXTENDED_SF, true);
    case VAL_OFFSET:
    case VAL_OFFSET_SF:
        return by_offset(machine, input, code == VAL_OFFSET_SF, false);
    case EXPRESSION:
    case VAL_EXPRESSION:
        return by_recipe(expression(input, code == EXPRESSION));
    case REGISTER:
        return by_recipe((struct recipe){.base = base_of(leb128(input, false))});
    case RESTORE:
    case RESTORE_EXTENDED:
        return machine->initial;
    case SAME_VALUE:
        return (struct unwind_rule){.fp = unchanged_fp};
    default:
        input->failed |= code != UNDEFINED;
        return (struct unwind_rule){.outermost = true};
    }
}

static void define_frame(struct machine *machine, struct input *input, unsigned code)
{
    struct recipe *sp = &machine->rule.sp;
    if (code == DEF_CFA || code == DEF_CFA_SF || code == DEF_CFA_REGISTER)
        *sp = (struct recipe){sp->offset, base_of(leb128(input, false)), false};
    if (code == DEF_CFA || code == DEF_CFA_OFFSET)
        sp->offset = (int32_t)leb128(input, false);
    else if (code == DEF_CFA_SF || code == DEF_CFA_OFFSET_SF)
        sp->offset = by_offset(machine, input, true, false).ip.offset;
    else if (code == DEF_CFA_EXPRESSION)
        *sp = expression(input, false);
}

static void execute(struct machine *machine, struct input *input)
{
    unsigned byte = (unsigned)fixed(input, 1), code = byte & 0xC0 ? byte & 0xC0 : byte;
    if (code == ADVANCE_LOC) {
        machine->location += (byte & 0x3F) * machine->code_unit;
    } else if (code >= ADVANCE_LOC1 && code <= ADVANCE_LOC4) {
        machine->location += fixed(input, 1U << (code - ADVANCE_LOC1)) * machine->code_unit;
    } else if (code == REMEMBER_STATE && machine->depth < MAX_REMEMBERED) {
        machine->remembered[machine->depth++] = machine->rule;
    } else if (code == RESTORE_STATE && machine->depth > 0) {
        machine->rule = machine->remembered[--machine->depth];
    } else if ((code >= DEF_CFA && code <= DEF_CFA_EXPRESSION) || code == DEF_CFA_SF ||
               code == DEF_CFA_OFFSET_SF) {
        define_frame(machine, input, code);
    } else if (code == GNU_ARGS_SIZE) {
        leb128(input, false);
    } else if (code != NOP && code != NEGATE_RA_STATE) {
        int64_t column = code >= OFFSET ? byte & 0x3F : leb128(input, false);
        set(machine, column, saving(machine, input, code));
    }
}

static bool run_until(struct machine *machine, struct input *input, uintptr_t instruction)
{
    while (input->at < input->end && machine->location <= instruction && !input->failed)
        execute(machine, input);
    return !input->failed;
}

/* Reads a CIE, and runs its instructions. */
static bool begin(struct machine *machine, struct input cie)
{
    uint64_t id = fixed(&cie, 4), version = fixed(&cie, 1);
    struct input letters = cie;
    while (fixed(&cie, 1))
        continue;
    machine->code_unit = (uint64_t)leb128(&cie, false);
    machine->data_unit = leb128(&cie, true);
    machine->return_column = version == 1 ? fixed(&cie, 1) : (uint64_t)leb128(&cie, false);
    uint64_t letter = fixed(&letters, 1);
    machine->has_augmentation = letter == 'z';
    if (id != 0 || version > 3 || (letter && !machine->has_augmentation))
        return false;
    struct input data = take(&cie, letter ? (uint64_t)leb128(&cie, false) : 0);
    while (letter && (letter = fixed(&letters, 1))) {
        uint64_t encoding = letter == 'R' || letter == 'P' || letter == 'L' ? fixed(&data, 1) : 0;
        if (letter == 'P')
            encoded(&data, encoding);
        machine->encoding = letter == 'R' ? encoding : machine->encoding;
        machine->rule.signal |= letter == 'S';
    }
    bool whole = run_until(machine, &cie, UINTPTR_MAX);
    machine->initial = machine->rule;
    return whole;
}

/* ---- Finding the description ---- */

/* The FDE of the last function that starts at or before `instruction`, or 0. */
static uintptr_t find_description(uintptr_t instruction, const struct module *module,
                                  uintptr_t *function)
{
    struct loaded_object found;
    const struct index *index = calltap_find_object(instruction, &found) ? found.eh_frame : NULL;
    if (!index || memcmp(index->encodings, USUAL_ENCODINGS, sizeof index->encodings) != 0 ||
        (uintptr_t)&index->sorted[index->count] > module->end)
        return 0;
    uint32_t low = 0;
    for (uint32_t high = index->count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if ((uintptr_t)index + index->sorted[middle].function <= instruction)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0)
        return 0;
    *function = (uintptr_t)index + index->sorted[low - 1].function;
    return (uintptr_t)index + index->sorted[low - 1].description;
}

#ifdef __aarch64__
#include <signal.h>
#include <ucontext.h>

#define SAVED(field) \
    { \
        sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.field), BASE_SP, true \
    }

/* The kernel's return from a handler has no description here: `mov x8, 139` and `svc 0`. */
static bool returns_from_signal(uintptr_t address, const struct module *module)
{
    return fixed(&(struct input){address, module->end, false}, 8) == 0xD4000001D2801168;
}
#endif

struct unwind_rule unwinder_rule(uintptr_t instruction, const struct module *module)
{
#ifdef __aarch64__
    if (returns_from_signal(instruction + 1, module))
        return (struct unwind_rule){SAVED(sp), SAVED(pc), SAVED(regs[29]), .signal = true};
#endif
    struct machine machine = {.rule.fp = unchanged_fp};
    uintptr_t function = 0;
    struct input fde = entry_at(find_description(instruction, module, &function), module);
    uintptr_t cie = fde.at;
    cie -= fixed(&fde, 4);
    if (fde.failed || !begin(&machine, entry_at(cie, module)))
        return (struct unwind_rule){0};
    encoded(&fde, machine.encoding);
    const uint64_t size = encoded(&fde, machine.encoding);
    machine.rule.tiny = size <= TINY_FUNCTION;
    take(&fde, machine.has_augmentation ? (uint64_t)leb128(&fde, false) : 0);
    machine.location = function;
    return instruction - function < size && run_until(&machine, &fde, instruction)
               ? machine.rule
               : (struct unwind_rule){0};
}
