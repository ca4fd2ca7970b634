/* Closures on x86-64, which libffi makes. */
#include "agents/call/call.h"

#ifdef __x86_64__
#include "common/ffi.h"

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

/* ---- Forwarding ---- */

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

const void *closure_forward(const struct binding *binding, void **arguments, void *result)
{
    const struct traced *traced = binding->traced;
    bool is_wide = traced->result.bits > 64;
    if (traced->stack_words || is_wide)
        forward_with_stack(binding, arguments, result);
    else
        *(struct result_registers *)result = ((usual_function *)binding->real)(REGISTERS);
    return (word *)result + (is_real(traced->result) && !is_wide);
}

/* ---- Making closures ---- */

/*
 * libffi classifies each parameter anew on every call, which for all the registers costs several
 * times what recording does. But it saves them all, side by side, so a shape need only name the
 * first of each kind. That is no promise of libffi's, and so it is tried before it is relied on.
 */
enum { FIRST_INTEGER, FIRST_REAL, STACK, BRIEF_COUNT };

static void spread(void **brief, void **arguments)
{
    for (size_t i = 0; i < CALL_INTEGER_REGISTERS; i++)
        arguments[i] = (word *)brief[FIRST_INTEGER] + i;
    for (size_t i = 0; i < CALL_REAL_REGISTERS; i++)
        arguments[CALL_INTEGER_REGISTERS + i] = (word *)brief[FIRST_REAL] + 2 * i;
    arguments[CALL_REGISTERS] = brief[STACK];
}

static void entered(ffi_cif *shape, void *result, void **arguments, void *binding)
{
    void *all[CALL_REGISTERS + 1];
    if (shape->nargs == BRIEF_COUNT) {
        spread(arguments, all);
        arguments = all;
    }
    binding_trace(binding, arguments, ((const uintptr_t *)arguments[CALL_REGISTERS])[-1], result);
}

static void check_spread(ffi_cif *shape, void *result, void **brief, void *data)
{
    (void)shape, (void)data;
    void *arguments[CALL_REGISTERS + 1];
    bool right = true;
    spread(brief, arguments);
    for (int i = 0; i < CALL_REGISTERS; i++)
        right &= i < CALL_INTEGER_REGISTERS ? INTEGER(i) == (word)i
                                            : REAL(i - CALL_INTEGER_REGISTERS) == i;
    *(struct result_registers *)result = (struct result_registers){.integer = right};
}

static bool brief_shapes_work(void)
{
    usual_function *trial = libffi_closure(libffi, &usual_shape, check_spread, NULL);
    return trial &&
           trial(0, 1L, 2L, 3L, 4L, 5L, 6.0, 7.0, 8.0, 9.0, 10.0, 11.0, 12.0, 13.0).integer;
}

static bool prepare_shapes(unsigned integers, unsigned reals)
{
    static ffi_type *parameters[CALL_REGISTERS + 1], *words[CALL_STACK_WORDS + 1], *pair[3];
    static ffi_type stack = {.type = FFI_TYPE_STRUCT, .elements = words};
    static ffi_type registers = {.type = FFI_TYPE_STRUCT, .elements = pair};
    static ffi_type long_double = {sizeof(long double), _Alignof(long double), FFI_TYPE_LONGDOUBLE,
                                   NULL};
    unsigned count = 0;
    for (int i = 0; i < CALL_STACK_WORDS; i++)
        words[i] = libffi->word_type;
    for (; count < integers + reals; count++)
        parameters[count] = count < integers ? libffi->word_type : libffi->double_type;
    parameters[count++] = &stack;
    pair[0] = libffi->word_type;
    pair[1] = libffi->double_type;
    return libffi->prep_cif(&usual_shape, FFI_DEFAULT_ABI, count, &registers, parameters) ==
               FFI_OK &&
           libffi->prep_cif(&long_double_shape, FFI_DEFAULT_ABI, count, &long_double, parameters) ==
               FFI_OK;
}

const void *closures_start(void)
{
    bool prepared =
        (libffi = libffi_load()) && ((prepare_shapes(1, 1) && brief_shapes_work()) ||
                                     prepare_shapes(CALL_INTEGER_REGISTERS, CALL_REAL_REGISTERS));
    return prepared ? libffi->call : NULL;
}

void *closure_new(struct binding *binding)
{
    bool is_wide = binding->traced->result.bits > 64;
    return libffi_closure(libffi, is_wide ? &long_double_shape : &usual_shape, entered, binding);
}

#endif
