/* Linked into a program, it loads a library whose calls no agent sees. */
#include "check.h"

#include <dlfcn.h>

__attribute__((constructor)) static void open_a_namespace(void)
{
    CHECK(dlmopen(LM_ID_NEWLM, "libstdc++.so.6", RTLD_NOW));
}
