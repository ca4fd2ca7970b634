/* The kinds of relocation that put a function's address into a module. */
#ifndef CALLTAP_PRELOAD_RELOCATIONS_H
#define CALLTAP_PRELOAD_RELOCATIONS_H

#include <elf.h>

#ifdef __x86_64__
enum { CALL_SLOT = R_X86_64_JUMP_SLOT, ADDRESS_SLOT = R_X86_64_GLOB_DAT, POINTER = R_X86_64_64 };
#else
enum {
    CALL_SLOT = R_AARCH64_JUMP_SLOT,
    ADDRESS_SLOT = R_AARCH64_GLOB_DAT,
    POINTER = R_AARCH64_ABS64
};
#endif

#endif
