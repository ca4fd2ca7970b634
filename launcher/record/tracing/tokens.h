/* C source as tokens, without its comments, directives, attributes and storage classes. */
#ifndef CALLTAP_LAUNCHER_RECORD_TRACING_TOKENS_H
#define CALLTAP_LAUNCHER_RECORD_TRACING_TOKENS_H

#include "common/span.h"

struct token {
    struct span text; /* empty at the end */
    unsigned line;
    bool is_word;
};

/* It may be copied, to look ahead. */
struct tokens {
    const char *at;
    unsigned line;
    struct token next;
};

struct tokens tokens_of(const char *source);
struct token tokens_take(struct tokens *tokens);

/* Whether the token is one of these, which are joined by blanks. */
bool token_is(struct token token, const char *choices);

/* Takes the next token if it is one of these. */
bool tokens_accept(struct tokens *tokens, const char *choices);

/* The token after the next. */
struct token tokens_second(const struct tokens *tokens);

/* Takes an opening bracket, and all up to its closing one. False when there is none. */
bool tokens_skip_group(struct tokens *tokens);

#endif
