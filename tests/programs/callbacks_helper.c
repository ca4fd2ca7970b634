/* A library that only callbacks use, and that is given to no API itself. */
#include "check.h"

void helper_locks(void);

void helper_locks(void)
{
    lock_and_say(1);
}
