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

static void entered(ffi_cif *shape, void *result, void **arguments, void *binding)
{
    (void)shape;
    binding_trace(binding, arguments, ((const uintptr_t *)arguments[CALL_REGISTERS])[-1], result);
}

const void *closures_start(void)
{
    static ffi_type *parameters[CALL_REGISTERS + 1], *words[CALL_STACK_WORDS + 1], *pair[3];
    static ffi_type stack = {.type = FFI_TYPE_STRUCT, .elements = words};
    static ffi_type registers = {.type = FFI_TYPE_STRUCT, .elements = pair};
    static ffi_type long_double = {sizeof(long double), _Alignof(long double), FFI_TYPE_LONGDOUBLE,
                                   NULL};
    if (!(libffi = libffi_load()))
        return NULL;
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

void *closure_new(struct binding *binding)
{
    bool is_wide = binding->traced->result.bits > 64;
    return libffi_closure(libffi, is_wide ? &long_double_shape : &usual_shape, entered, binding);
}

#endif
