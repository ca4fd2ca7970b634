/*
 * The Fortran bindings: mpif.h, `use mpi` and `use mpi_f08`. A binding converts its arguments and
 * calls C, where the call is recorded, with the site that is known only here.
 */
#include "agents/mpi/mpi.h"

#define PROTOTYPE_SIZE 64

#define FUNCTION(kind, name, ...) \
    _Static_assert(sizeof "void MPI_" #name "(void)" <= PROTOTYPE_SIZE, "the prototype fits");
#include "agents/mpi/functions.def"
#undef FUNCTION

__thread struct fortran_call *mpi_fortran_call;

/* Some bindings reach no C function. Their calls are recorded with no arguments or result. */
static void record_alone(const struct fortran_call *fortran, uint64_t start)
{
    static struct {
        struct function function;
        char prototype[PROTOTYPE_SIZE];
    } alone[MPI_FUNCTION_COUNT];
    struct function *function = &alone[fortran->index].function;
    struct call call;
    if (!__atomic_load_n(&function->prototype, __ATOMIC_ACQUIRE)) {
        struct span name = mpi_name(fortran->index);
        char *prototype = alone[fortran->index].prototype;
        stpcpy(mempcpy(stpcpy(prototype, "void "), name.data, name.size), "(void)");
        calltap_describe(function, &mpi_agent, prototype);
    }
    calltap_enter(&call, function, fortran->origin, NULL, NULL);
    if (start)
        call_backdate(&call, start);
    calltap_leave(&call, NULL, NULL, 0, 0);
}

__attribute__((noinline)) static word trace(struct function *binding, const char *prototype,
                                            enum mpi_index index, word *arguments, unsigned count,
                                            struct origin origin)
{
    void *real = function_real(binding);
    if (!LIKELY(real) && !(real = calltap_resolve(binding, &mpi_agent, prototype, "", false)))
        return 0;
    /* One binding may be built on another. */
    if (fortran_call_around(origin.stack))
        return count ? invoke(real, arguments, count) : invoke_for_double(real);
    if (!LIKELY(__atomic_load_n(&mpi_functions[index].tracer, __ATOMIC_ACQUIRE)))
        mpi_prepare(index);
    /* Not every binding passes them through C. MPI_CONVERSION_FN_NULL is known by its address. */
    if (mpi_functions[index].at.callbacks && index != INDEX_Register_datarep &&
        index != INDEX_Register_datarep_c)
        callbacks_replace(&mpi_functions[index].at, arguments, real);
    uint64_t start = calltap_recorder.epoch ? recorder_now() : 0;
    struct fortran_call fortran = {index, origin, hide_inner_calls(origin), false};
    mpi_fortran_call = &fortran;
    word returned = count ? invoke(real, arguments, count) : invoke_for_double(real);
    calltap_thread.own_work = fortran.outer_work;
    mpi_fortran_call = NULL;
    if (!fortran.recorded)
        record_alone(&fortran, start);
    return returned;
}

/* `count` has room for the error's address, and for the lengths of strings. */
#define BINDING(symbol, name, count) \
    WRAPPER(wrap_##symbol, #symbol, count) \
    { \
        static struct function binding; \
        ARGUMENTS(count); \
        return trace(&binding, "void " #symbol "(void)", INDEX_##name, arguments, count, ORIGIN); \
    }

#define DOUBLE_BINDING(symbol, name) \
    EXPORT double wrap_##symbol(void) __asm__(#symbol); \
    double wrap_##symbol(void) \
    { \
        static struct function binding; \
        return double_of( \
            trace(&binding, "void " #symbol "(void)", INDEX_##name, NULL, 0, ORIGIN)); \
    }

#include "mpi_bindings.def"
