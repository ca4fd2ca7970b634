/*
 * CALLTAP_CALL_CODES, in which the launcher hands the prototypes of --call to the agent:
 *     0/0.1/int deflate(ptr strm, int flush);0/6/double cos(double x)
 * Each item has the number of words that are passed on the stack, the place of each recorded
 * parameter, and a prototype of the trace's. A type that is narrower or wider than usual has its
 * bits as its set: `int 8 letter`, and `double 80 x` for any long double.
 */
#ifndef CALLTAP_COMMON_CALL_CODES_H
#define CALLTAP_COMMON_CALL_CODES_H

#define CALL_CODES_VARIABLE "CALLTAP_CALL_CODES"
#define CALL_CODES_SIZE 24576
#define CALL_MAX_FUNCTIONS 256
#define CALL_NAME_SIZE 256

/* Places count the integer registers, then the floating-point ones, and then the stack's words. */
#ifdef __x86_64__
#define CALL_INTEGER_REGISTERS 6
#define CALL_LONG_DOUBLE_ON_STACK true
#else
#define CALL_INTEGER_REGISTERS 8
#define CALL_LONG_DOUBLE_ON_STACK false
#endif
#define CALL_REAL_REGISTERS 8
#define CALL_REGISTERS (CALL_INTEGER_REGISTERS + CALL_REAL_REGISTERS)
#define CALL_STACK_WORDS 32

#endif
