/* The OpenCL devices of this machine, for `calltap info`. */
#ifndef CALLTAP_LAUNCHER_COMMANDS_DEVICES_H
#define CALLTAP_LAUNCHER_COMMANDS_DEVICES_H

#include "support/text.h"

void devices_describe(struct text *text);

#endif
