/* All of libCLProfileAgent.so, or of libCLOccupancyAgent.so: the build sets WANTED. */
#include "agents/codexl/codexl.h"

#ifndef WANTED
#define WANTED CODEXL_PROFILE
#endif

__attribute__((constructor)) static void load(void)
{
    calltap_codexl_want(WANTED);
}
