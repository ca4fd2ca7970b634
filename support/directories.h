/* Where calltap is, and where it keeps files that belong to no run. */
#ifndef CALLTAP_SUPPORT_DIRECTORIES_H
#define CALLTAP_SUPPORT_DIRECTORIES_H

#include <sys/types.h>

#define ANOTHER_TMPDIR "make room there, or name another directory in TMPDIR"

const char *temporary_directory(void);
const char *user_name(void);

/* The path that starts this calltap again, to be freed. NULL where /proc does not tell. */
char *own_program(void);

/* The real path of this user's own calltap-UID`suffix` there, to be freed. NULL after a message. */
char *private_directory(const char *suffix, mode_t mode);

#endif
