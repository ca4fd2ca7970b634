#include "launcher/hosts/channel.h"

#include "common/files.h"
#include "formats/output/stream.h"

#include <ctype.h>
#include <errno.h>

#define LONGEST_LINE (1 << 20)
#define BLOCK_SIZE 65536
#define EMPTY_WORD "%00"

void line_add(struct text *line, const char *word)
{
    text_separate(line, " ");
    if (!*word)
        text_add(line, EMPTY_WORD);
    for (const char *letter = word; *letter; letter++) {
        /* zsh expands a word that starts with =. */
        if (!(*letter & 0x80) &&
            (isalnum(*letter) || strchr(letter == word ? "_./:,+-" : "_./:,+-=@", *letter)))
            text_add_char(line, *letter);
        else
            text_printf(line, "%%%02X", (uint8_t)*letter);
    }
}

void line_add_number(struct text *line, uint64_t number)
{
    text_printf(line, " %llu", (unsigned long long)number);
}

char *word_decode(char *word)
{
    char *to = word;
    for (const char *from = word; *from; to++) {
        bool encoded = from[0] == '%' && isxdigit((uint8_t)from[1]) && isxdigit((uint8_t)from[2]);
        *to = (char)(encoded ? strtol((char[]){from[1], from[2], '\0'}, NULL, 16) : *from);
        from += encoded ? 3 : 1;
    }
    *to = '\0';
    return word;
}

struct text line_of(const char *verb)
{
    struct text line = {0};
    line_add(&line, verb);
    return line;
}

void channel_send(struct channel *channel, struct text *line)
{
    fprintf(channel->out, "%s\n", text_string(line));
    fflush(channel->out);
    text_free(line);
}

bool channel_receive(struct channel *channel)
{
    if (!channel->line)
        channel->line = must(malloc(LONGEST_LINE));
    channel->words.count = 0;
    if (!fgets(channel->line, LONGEST_LINE, channel->in) || !strchr(channel->line, '\n'))
        return false;
    char *rest;
    for (char *word = strtok_r(channel->line, " \n", &rest); word;
         word = strtok_r(NULL, " \n", &rest))
        *PUSH(channel->words) = word_decode(word);
    return true;
}

const char *channel_word(const struct channel *channel, size_t index)
{
    return index < channel->words.count ? channel->words.items[index] : "";
}

uint64_t channel_number(const struct channel *channel, size_t index)
{
    return strtoull(channel_word(channel, index), NULL, 10);
}

bool channel_says(const struct channel *channel, const char *verb)
{
    return strcmp(channel_word(channel, 0), verb) == 0;
}

int channel_receive_bytes(struct channel *channel, int fd, uint64_t size)
{
    char block[BLOCK_SIZE];
    while (size > 0) {
        size_t got = fread(block, 1, size < sizeof block ? size : sizeof block, channel->in);
        int error = got == 0 ? -ECONNRESET : fd < 0 ? 0 : write_all(fd, (struct span){block, got});
        if (error)
            return error;
        size -= got;
    }
    return 0;
}

int channel_send_bytes(struct channel *channel, int fd, uint64_t offset, uint64_t size)
{
    char block[BLOCK_SIZE];
    while (size > 0) {
        ssize_t got = file_read_at(fd, block, size < sizeof block ? size : sizeof block, offset);
        if (got <= 0)
            return got < 0 ? (int)got : -ENODATA;
        if (fwrite(block, 1, (size_t)got, channel->out) != (size_t)got)
            return -errno;
        offset += (uint64_t)got;
        size -= (uint64_t)got;
    }
    return 0;
}

void channel_close(struct channel *channel)
{
    if (channel->in)
        fclose(channel->in);
    if (channel->out)
        fclose(channel->out);
    free(channel->words.items);
    free(channel->line);
    *channel = (struct channel){0};
}
