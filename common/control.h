/* The control file: it marks a directory as a run, and says when its processes record. */
#ifndef CALLTAP_COMMON_CONTROL_H
#define CALLTAP_COMMON_CONTROL_H

#include "common/settings.h"
#include "formats/trace/format.h"

/*
 * Maps the control file at `path`. With `settings`, a missing one is created, with their window.
 * Returns 1 when it was created, 0 when it was there, or a negative errno.
 */
int control_map(const char *path, const struct settings *settings, uint64_t job,
                struct control **control);

/* Record from `from_ns` until `until_ns`, in CLOCK_REALTIME. Either may be CONTROL_NEVER. */
void control_set_window(struct control *control, uint64_t from_ns, uint64_t until_ns);

bool control_is_recording(const struct control *control);

#endif
