/* Attributes' copy and delete functions, operators, error handlers and generalized requests. */
#include "agents/mpi/polls.h"

static word run(void *function, const word *arguments)
{
    struct fortran_call *fortran = mpi_fortran_call;
    mpi_fortran_call = NULL;
    /* A poll that runs the program's code gets a record of its own. */
    if (mpi_polling)
        mpi_polling->epoch = 0;
    word result = calltap_run_callback(function, arguments);
    mpi_fortran_call = fortran;
    return result;
}

void callbacks_replace(const struct mpi_parameters *at, word *arguments, const void *library)
{
    for (int i = at->callback; i < at->callback + at->callbacks; i++)
        arguments[i] = calltap_stand_in(arguments[i], library, run);
}

void callbacks_restore(const struct mpi_parameters *at, word *arguments)
{
    for (int i = at->callback; i < at->callback + at->callbacks; i++)
        arguments[i] = calltap_callback_behind(arguments[i]);
}
