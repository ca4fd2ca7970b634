/* Where calltap keeps files that belong to no run. */
#ifndef CALLTAP_SUPPORT_DIRECTORIES_H
#define CALLTAP_SUPPORT_DIRECTORIES_H

#include <sys/types.h>

#define ANOTHER_TMPDIR "make room there, or name another directory in TMPDIR"

const char *temporary_directory(void);
const char *user_name(void);

/* The real path of this user's own calltap-UID`suffix` there, to be freed. NULL after a message. */
char *private_directory(const char *suffix, mode_t mode);

#endif
