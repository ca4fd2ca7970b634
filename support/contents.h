/* Reading a whole file. */
#ifndef CALLTAP_SUPPORT_CONTENTS_H
#define CALLTAP_SUPPORT_CONTENTS_H

#include "support/text.h"

/* Adds a regular file, or one of /proc or /sys. 0 or a negative errno; -EFBIG past 1 GiB. */
int text_add_file(struct text *text, const char *path);

/* Adds text with no byte order mark, and with a line feed for each line end of any system. */
void text_add_lines(struct text *text, const char *lines);

/* Maps all of an open file, for reading. 0 or a negative errno. */
int contents_map(int fd, struct span *contents);
void contents_unmap(struct span contents);

#endif
