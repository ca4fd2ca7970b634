/*
 * Prototypes: the text by which a trace describes a function, such as
 *     enum cl_error clFinish(ptr command_queue)
 * A declaration is `[out] TYPE [SET] NAME`. The same parser serves the writer and the reader.
 */
#ifndef CALLTAP_TRACE_PROTOTYPE_H
#define CALLTAP_TRACE_PROTOTYPE_H

#include "common/span.h"
#include "formats/trace/format.h"

enum value_type {
    TYPE_POINTER, /* also any type that this version does not know */
    TYPE_VOID,
    TYPE_INT,
    TYPE_UINT,
    TYPE_LONG,
    TYPE_SIZE,
    TYPE_TEXT,   /* the id of a blob; 0 is NULL */
    TYPE_SIZES,  /* the id of a blob of 64-bit numbers; SET is their count, or its parameter */
    TYPE_ENUM,   /* an int, named in SET */
    TYPE_FLAGS,  /* 64 bits, each named in SET */
    TYPE_HANDLE, /* a pointer or a number, perhaps named in SET */
    TYPE_FLOAT,  /* the low 32 bits */
    TYPE_DOUBLE,
};

struct declaration {
    enum value_type type;
    bool out; /* the value that the call stored there, plus 1; 0 when it stored none */
    struct span set, name;
};

struct prototype {
    struct declaration result; /* its name is the function's */
    unsigned count;
    struct declaration parameters[RECORD_MAX_VALUES];
};

/* Fills `prototype` with spans of `text`. False when that is malformed. */
bool prototype_parse(struct span text, struct prototype *prototype);

#endif
