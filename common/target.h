/* What kind of program is about to be started, and whether an agent can get into it. */
#ifndef CALLTAP_COMMON_TARGET_H
#define CALLTAP_COMMON_TARGET_H

#include <stdbool.h>
#include <stddef.h>

enum target_kind {
    TARGET_MISSING,
    TARGET_DYNAMIC, /* also whatever cannot be told */
    TARGET_STATIC,
    TARGET_SETUID,
    TARGET_32_BIT,
    TARGET_FOREIGN,      /* run by an emulator */
    TARGET_OLD_LIBC,     /* glibc before 2.28 */
    TARGET_OTHER_LIBC,   /* such as musl */
    TARGET_OUT_OF_REACH, /* it could not read the agents; never returned by target_inspect */
};

/* Looks through `#!` lines at the program that would really run. */
enum target_kind target_inspect(const char *path);

/* Whether its loader would fail or complain with calltap's libraries in LD_PRELOAD. */
static inline bool target_refuses_agents(enum target_kind kind)
{
    return kind >= TARGET_FOREIGN;
}

/* Why such a program is not traced, or NULL when it is. */
const char *target_note(enum target_kind kind);

/* The file that execvp would run for `name`, given the value of PATH. False when there is none. */
bool target_search(const char *name, const char *search_path, char *path, size_t size);

#endif
