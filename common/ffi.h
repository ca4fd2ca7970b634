/* libffi, for wrappers that are built at run time. Only a process that needs one loads it. */
#ifndef CALLTAP_COMMON_FFI_H
#define CALLTAP_COMMON_FFI_H

#include <ffi.h>

struct libffi {
    __typeof__(ffi_prep_cif) *prep_cif;
    __typeof__(ffi_call) *call;
    __typeof__(ffi_closure_alloc) *closure_alloc;
    __typeof__(ffi_prep_closure_loc) *prep_closure_loc;
    ffi_type *void_type, *word_type, *float_type, *double_type;
};

/* NULL where it is not installed. The first call allocates, and clears dlerror. */
const struct libffi *libffi_load(void);

typedef void closure_handler(ffi_cif *cif, void *result, void **arguments, void *data);

/*
 * A function of the shape that `cif` has been prepared with, whose calls go to `handler`. It and
 * `cif` last for ever. NULL where no executable memory can be had. libffi takes mutexes here.
 */
void *libffi_closure(const struct libffi *libffi, ffi_cif *cif, closure_handler *handler,
                     void *data);

#endif
