/* OpenMP's runtimes spin while they wait, which samples would show as the hottest code. */
#ifndef CALLTAP_ANALYSIS_SYMBOLS_SPINNING_H
#define CALLTAP_ANALYSIS_SYMBOLS_SPINNING_H

#include "analysis/symbols/stacks.h"

#define SPINNING_FUNCTION "[OpenMP waiting]"

/* As stack_of_functions. Where the runtime waits, that one function stands for its frames. */
struct stack *functions_or_spinning(struct symbols *symbols, struct stack *stack);

#endif
