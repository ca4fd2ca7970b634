/* The environment that gets the agents into a program. Nothing here allocates. */
#ifndef CALLTAP_COMMON_INJECTION_H
#define CALLTAP_COMMON_INJECTION_H

#include "common/span.h"
#include "common/target.h"

#define LIBRARY_PREFIX "libcalltap"

struct injection {
    const char *libraries;    /* for LD_PRELOAD: absolute paths, joined by colons */
    const char *layer;        /* for OPENCL_LAYERS, or NULL */
    const char *layers_given; /* that variable, before a loader cut it down to its first item */
    char *const *settings;    /* NAME=value */
};

/* Whether a path names one of calltap's libraries. */
bool injection_is_ours(struct span path);

/* The bytes of memory that injection_apply needs. */
size_t injection_size(const struct injection *injection, char *const *environment);

/*
 * `environment`, with the settings in it, and the libraries before the user's own. It is built in
 * `memory`, which is aligned for pointers.
 */
char **injection_apply(const struct injection *injection, char *const *environment,
                       enum target_kind target, void *memory);

#endif
