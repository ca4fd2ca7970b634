#include "common/ffi.h"

#include <dlfcn.h>
#include <stdbool.h>

const struct libffi *libffi_load(void)
{
    static struct libffi libffi;
    static bool loaded;
    if (__atomic_load_n(&loaded, __ATOMIC_ACQUIRE))
        return &libffi;
    void *library = dlopen(LIBFFI, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        dlerror();
        return NULL;
    }
    /* Threads that get here together write the same values. */
    libffi.prep_cif = dlsym(library, "ffi_prep_cif");
    libffi.call = dlsym(library, "ffi_call");
    libffi.closure_alloc = dlsym(library, "ffi_closure_alloc");
    libffi.prep_closure_loc = dlsym(library, "ffi_prep_closure_loc");
    libffi.void_type = dlsym(library, "ffi_type_void");
    libffi.word_type = dlsym(library, "ffi_type_uint64");
    libffi.float_type = dlsym(library, "ffi_type_float");
    libffi.double_type = dlsym(library, "ffi_type_double");
    __atomic_store_n(&loaded, true, __ATOMIC_RELEASE);
    return &libffi;
}

void *libffi_closure(const struct libffi *libffi, ffi_cif *cif, closure_handler *handler,
                     void *data)
{
    void *code;
    ffi_closure *closure = libffi->closure_alloc(sizeof *closure, &code);
    return closure && libffi->prep_closure_loc(closure, cif, handler, data, code) == FFI_OK ? code
                                                                                            : NULL;
}
