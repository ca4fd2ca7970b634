/*
 * The closures that stand in for traced functions. Whatever a prototype says, they pass on every
 * argument register and both registers of the result, so a wrong type spoils only the record.
 */
#include "agents/call/call.h"
#include "common/ffi.h"
#include "common/files.h"

#include <dlfcn.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LONGEST_TEXT 128
#define PAGE 4096
#define BINDINGS_IN_BLOCK 1024

/* Passed by value after the registers, it lies exactly over the arguments on the stack. */
struct stack_words {
    word words[CALL_STACK_WORDS];
};

/* Returned in rax and xmm0. */
struct result_registers {
    word integer;
    double real;
};

static const struct libffi *libffi;
static ffi_cif usual_shape, long_double_shape;
static struct dl_find_object own_library;

/* ---- Values ---- */

/* The kernel reads the mask before it finds the request wrong, and so never changes it. */
static bool is_readable(uintptr_t address)
{
    int saved_errno = errno;
    bool readable = address >= PAGE &&
                    syscall(SYS_rt_sigprocmask, -1, address & -PAGE, NULL, sizeof(word)) != 0 &&
                    errno == EINVAL;
    errno = saved_errno;
    return readable;
}

/* Byte by byte: libc's routines read ahead, and a sanitizer's would judge the buffer. */
static uint64_t text_value(uintptr_t address)
{
    char text[LONGEST_TEXT + sizeof "..."];
    size_t size = 0;
    if (!address)
        return 0;
    if (!is_readable(address))
        return address ^ UNREADABLE_TEXT;
    for (const volatile char *at = (const char *)address; *at; at++) {
        if (size < LONGEST_TEXT)
            text[size] = *at;
        if (size++ == LONGEST_TEXT ||
            ((uintptr_t)(at + 1) % PAGE == 0 && !is_readable((word)at + 1))) {
            size = (size_t)(stpcpy(text + size - (size > LONGEST_TEXT), "...") - text);
            break;
        }
    }
    return calltap_blob(text, size);
}

static uint64_t convert(struct conversion conversion, const void *at, bool reads_texts)
{
    word value;
    memcpy(&value, at, sizeof value);
    unsigned unused = 64 - (conversion.bits ? conversion.bits : 32);
    switch (conversion.type) {
    case TYPE_VOID:
        return 0;
    case TYPE_INT:
        return (uint64_t)((int64_t)(value << unused % 64) >> unused % 64);
    case TYPE_UINT:
    case TYPE_FLOAT:
        return value << unused % 64 >> unused % 64;
    case TYPE_TEXT:
        return reads_texts ? text_value(value) : UNKNOWN_BLOB;
    case TYPE_DOUBLE:
        if (conversion.bits > 64) {
            long double wide;
            memcpy(&wide, at, sizeof wide);
            double narrow = (double)wide;
            memcpy(&value, &narrow, sizeof value);
        }
        return value;
    default:
        return value;
    }
}

/* ---- Calls ---- */

#define INTEGER(index) *(word *)arguments[index]
#define REAL(index) *(double *)arguments[CALL_INTEGER_REGISTERS + (index)]
#define REGISTERS \
    INTEGER(0), INTEGER(1), INTEGER(2), INTEGER(3), INTEGER(4), INTEGER(5), REAL(0), REAL(1), \
        REAL(2), REAL(3), REAL(4), REAL(5), REAL(6), REAL(7)

/* Calls are made as variadic, which is the same but also serves a function that turns out to be. */
typedef struct result_registers usual_function(word, ...);
typedef long double long_double_function(word, ...);

/* Only the declared words are read: on a coroutine's stack, there may be none above them. */
__attribute__((noinline)) static void forward_with_stack(const struct binding *binding,
                                                         void **arguments, void *result)
{
    struct stack_words stack = {0};
    const volatile word *given = arguments[CALL_REGISTERS];
    for (unsigned i = 0; i < binding->traced->stack_words; i++)
        stack.words[i] = given[i];
    if (binding->traced->result.bits > 64)
        *(long double *)result = ((long_double_function *)binding->real)(REGISTERS, stack);
    else
        *(struct result_registers *)result = ((usual_function *)binding->real)(REGISTERS, stack);
}

static struct origin origin_of(void **arguments)
{
    const uintptr_t *stack = arguments[CALL_REGISTERS];
    /* A traced function that ends in a jump to another returns here, which is no site. */
    bool own = stack[-1] >= (uintptr_t)own_library.dlfo_map_start &&
               stack[-1] < (uintptr_t)own_library.dlfo_map_end;
    return (struct origin){own ? NO_ADDRESS : stack[-1], (uintptr_t)stack};
}

static void trace(ffi_cif *shape, void *result, void **arguments, void *data)
{
    (void)shape;
    const struct binding *binding = data;
    struct traced *traced = binding->traced;
    struct call call;
    word converted[RECORD_MAX_VALUES], values[RECORD_MAX_VALUES];
    /* libc may call a traced function for the runtime, which then holds its locks. */
    bool reads_texts = !calltap_thread.guard && calltap_is_recording();
    for (unsigned i = 0; i < traced->function.count; i++) {
        unsigned place = traced->parameters[i].place;
        converted[i] = convert(traced->parameters[i],
                               place < CALL_REGISTERS
                                   ? arguments[place]
                                   : (word *)arguments[CALL_REGISTERS] + (place - CALL_REGISTERS),
                               reads_texts);
    }
    calltap_enter(&call, &traced->function, origin_of(arguments), converted, values);
    bool is_wide = traced->result.bits > 64;
    if (traced->stack_words || is_wide)
        forward_with_stack(binding, arguments, result);
    else
        *(struct result_registers *)result = ((usual_function *)binding->real)(REGISTERS);
    if (!traced->result.bits && traced->result.type == TYPE_VOID)
        return calltap_leave(&call, converted, values, 0, 0);
    bool is_real = traced->result.type == TYPE_DOUBLE || traced->result.type == TYPE_FLOAT;
    calltap_leave(&call, converted, values,
                  convert(traced->result, (word *)result + (is_real && !is_wide),
                          reads_texts && call.mode == CALL_RECORDED),
                  0);
}

/* ---- Making closures ---- */

const void *closures_start(void)
{
    static ffi_type *parameters[CALL_REGISTERS + 1], *words[CALL_STACK_WORDS + 1], *pair[3];
    static ffi_type stack = {.type = FFI_TYPE_STRUCT, .elements = words};
    static ffi_type registers = {.type = FFI_TYPE_STRUCT, .elements = pair};
    static ffi_type long_double = {sizeof(long double), _Alignof(long double), FFI_TYPE_LONGDOUBLE,
                                   NULL};
    if (!(libffi = libffi_load()))
        return NULL;
    _dl_find_object(&own_library, &own_library);
    for (int i = 0; i < CALL_STACK_WORDS; i++)
        words[i] = libffi->word_type;
    for (int i = 0; i < CALL_REGISTERS; i++)
        parameters[i] = i < CALL_INTEGER_REGISTERS ? libffi->word_type : libffi->double_type;
    parameters[CALL_REGISTERS] = &stack;
    pair[0] = libffi->word_type;
    pair[1] = libffi->double_type;
    bool prepared = libffi->prep_cif(&usual_shape, FFI_DEFAULT_ABI, CALL_REGISTERS + 1, &registers,
                                     parameters) == FFI_OK &&
                    libffi->prep_cif(&long_double_shape, FFI_DEFAULT_ABI, CALL_REGISTERS + 1,
                                     &long_double, parameters) == FFI_OK;
    return prepared ? libffi->call : NULL;
}

static struct binding *binding_new(struct traced *traced, const void *key)
{
    static struct binding *next, *end;
    if (next == end && (next = end = file_map(-1, 0, BINDINGS_IN_BLOCK * sizeof *next)))
        end += BINDINGS_IN_BLOCK;
    void *closure =
        next ? libffi_closure(libffi, traced->result.bits > 64 ? &long_double_shape : &usual_shape,
                              trace, next)
             : NULL;
    if (!closure)
        return NULL;
    *next = (struct binding){traced, key, NULL, closure, traced->bindings};
    return traced->bindings = next++;
}

struct binding *binding_get(struct traced *traced, const void *key, void *real)
{
    struct binding *binding = traced->bindings;
    while (binding && binding->key != key && binding->closure != real)
        binding = binding->next;
    if (!binding && !(binding = binding_new(traced, key))) {
        calltap_note("--call could get no executable memory, and missed calls");
        return NULL;
    }
    if (binding->closure != real)
        binding->real = real;
    calltap_sought(traced->number, traced->name, true);
    return binding;
}
