/* report --pep: the text that IBM's pdtr leaves beside a trace. */
#ifndef CALLTAP_LAUNCHER_COMMANDS_PEP_H
#define CALLTAP_LAUNCHER_COMMANDS_PEP_H

#include "report/database/translation.h"

/* Writes RUN/calltap.pep, and says so. 0, or -1 after a message. */
int pep_write(struct report *report);

#endif
