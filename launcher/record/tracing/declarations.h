/* C declarations of functions and types, as people copy them from headers and manual pages. */
#ifndef CALLTAP_LAUNCHER_RECORD_TRACING_DECLARATIONS_H
#define CALLTAP_LAUNCHER_RECORD_TRACING_DECLARATIONS_H

#include "launcher/record/tracing/tokens.h"
#include "support/memory.h"

#define MAX_PARAMETERS 32

enum c_kind {
    C_NONE,
    C_UNKNOWN, /* a name that no typedef has given */
    C_VOID,
    C_CHAR,
    C_SIGNED,
    C_UNSIGNED,
    C_REAL,
    C_POINTER,
    C_STRING,
    C_STRUCTURE,
    C_UNSUPPORTED, /* complex numbers, vectors and 128-bit numbers */
};

struct c_variable {
    enum c_kind kind;
    unsigned bits;
    bool is_const;
    struct span type_name, name;
};

struct c_function {
    struct c_variable result; /* its name is the function's */
    struct c_variable parameters[MAX_PARAMETERS];
    unsigned count, line; /* `count` may be more than the parameters that are kept */
    bool variadic;
};

/* All spans point into the sources, which must last. */
struct c_reader {
    struct tokens tokens;
    VECTOR(struct c_variable) typedefs;
    const char *expected; /* after an error: what should have stood before `tokens.next` */
};

/* It knows the usual types of libc and zlib. */
struct c_reader c_reader_new(void);
void c_reader_free(struct c_reader *reader);

/* Reads `tokens` up to the end of the next function. False at their end, or at an error. */
bool c_reader_next(struct c_reader *reader, struct c_function *function);

#endif
