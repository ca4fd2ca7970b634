/* What calltap says on stderr, and in its log. */
#ifndef CALLTAP_SUPPORT_MESSAGES_H
#define CALLTAP_SUPPORT_MESSAGES_H

#include "support/text.h"

/* One line, after "calltap: ", with no control characters. */
void say(const char *format, ...) PRINTF(1, 2);

/* As say, and returns -1 for the caller to pass on: the user has been told. */
int fail(const char *format, ...) PRINTF(1, 2);

/* Finds the name that a user probably meant. */
struct suggestion {
    struct span typed;
    char best[96];
    size_t distance;
};

void suggestion_consider(struct suggestion *suggestion, const char *name);

/* "did you mean NAME?" where one is close, and else `otherwise`. Valid until the next call. */
const char *suggestion_text(const struct suggestion *suggestion, const char *prefix,
                            const char *otherwise);

/* The log is off until it is opened. Returns 0 or a negative errno. */
int log_open(const char *path, bool timestamps);
void log_line(const char *format, ...) PRINTF(1, 2);

/* Shows how far long work has come, on a terminal, once it has taken a second. */
void progress_begin(const char *what);
void progress_step(const char *what); /* the next step of the same work; it is logged too */
void progress_update(uint64_t done, uint64_t total); /* `total` 0 says only that work goes on */
void progress_end(void);

#endif
