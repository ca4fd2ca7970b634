/* What the files of the Java agent share. */
#ifndef CALLTAP_AGENTS_JAVA_JAVA_H
#define CALLTAP_AGENTS_JAVA_JAVA_H

#include "preload/managed.h"

/* ---- frames.c ---- */

/* The JVM's layout, read on first use; or NULL for one that cannot be read. */
const struct hotspot *java_layout(void);

/* ---- jvmti.c ---- */

/* Whether the thread has found a monitor held, and has not yet entered it. */
extern __thread bool java_awaits_monitor;

#endif
