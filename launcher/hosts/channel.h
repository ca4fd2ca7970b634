/*
 * What two calltaps say to each other: lines of words, with the bytes of files between them. Each
 * byte that a shell could take for anything but text is written %XX, so a line is also a safe
 * command for any login shell.
 */
#ifndef CALLTAP_HOSTS_CHANNEL_H
#define CALLTAP_HOSTS_CHANNEL_H

#include "launcher/runs/runs.h"

#include <stdio.h>

struct channel {
    FILE *in, *out;
    name_list words; /* of the last line that was received */
    char *line;
};

/* Adds a blank, unless the line is empty, and the encoded word. */
void line_add(struct text *line, const char *word);
void line_add_number(struct text *line, uint64_t number);

/* Decodes a word in place, and returns it. */
char *word_decode(char *word);

/* These two free the line. */
void channel_send(struct channel *channel, struct text *line);
struct text line_of(const char *verb);

/* False at the end of the input, and for a line that is too long. */
bool channel_receive(struct channel *channel);

/* Of the line that was received. Words beyond its end are empty. */
const char *channel_word(const struct channel *channel, size_t index);
uint64_t channel_number(const struct channel *channel, size_t index);
bool channel_says(const struct channel *channel, const char *verb);

/* Moves `size` bytes from the channel to `fd`, or with -1 to nowhere. 0 or a negative errno. */
int channel_receive_bytes(struct channel *channel, int fd, uint64_t size);

/* Sends exactly `size` bytes of a file. 0 or a negative errno. */
int channel_send_bytes(struct channel *channel, int fd, uint64_t offset, uint64_t size);

void channel_close(struct channel *channel);

#endif
