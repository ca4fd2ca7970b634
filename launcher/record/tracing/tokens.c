#include "launcher/record/tracing/tokens.h"

#include <ctype.h>

#define NO_BREAK_SPACE "\xC2\xA0" /* as in a manual page that is copied from a browser */

#define MEANINGLESS \
    "extern \"C\" \"C++\" static inline register volatile restrict __restrict __restrict__ " \
    "__extension__ " \
    "_Nullable _Nonnull _Noreturn noreturn __THROW __THROWNL __wur"
#define ATTRIBUTES "__attribute*,__attr_*,__nonnull,__declspec,noexcept,throw"
#define FEATURE_LINES "*:,*_SOURCE,*_SOURCE *,*_SOURCE)*,*||*,*&&*,*glibc*"

static bool starts(const char *at, const char *prefix)
{
    return strncmp(at, prefix, strlen(prefix)) == 0;
}

static bool is_word_letter(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

/* A manual page's synopsis ends with a heading, and then functions' names and macros for each. */
static const char *after_feature_macros(const char *at)
{
    for (const char *end;; at = end + 1) {
        end = strchrnul(at, '\n');
        struct span line = {at, (size_t)(end - at)}, words;
        if (span_next(&line, "", &words) && !span_matches_any(words, FEATURE_LINES) &&
            !memmem(words.data, words.size, "(),", 3))
            return at;
        if (!*end)
            return end;
    }
}

/* The end of the blank, comment or directive at `at`, or `at` where there is none. */
static const char *after_gap(const char *at)
{
    if (starts(at, "/*") && strstr(at + 2, "*/"))
        return strstr(at + 2, "*/") + 2;
    if (starts(at, "Feature Test Macro Requirements"))
        return after_feature_macros(strchrnul(at, '\n'));
    if (starts(at, "//") || *at == '#') {
        /* A directive may open a comment that goes on below. */
        bool is_directive = *at == '#';
        while (*at && *at != '\n')
            at = is_directive && starts(at, "/*") && strstr(at + 2, "*/") ? after_gap(at)
                 : starts(at, "\\\r\n")                                   ? at + 3
                 : starts(at, "\\\n")                                     ? at + 2
                                                                          : at + 1;
        return at;
    }
    return starts(at, NO_BREAK_SPACE) ? at + 2 : at + (isspace((unsigned char)*at) != 0);
}

static struct token scan(struct tokens *tokens)
{
    for (const char *end; (end = after_gap(tokens->at)) != tokens->at;)
        while (tokens->at < end)
            tokens->line += *tokens->at++ == '\n';
    const char *start = tokens->at, *end = start + (*start != '\0');
    bool is_word = is_word_letter(*start);
    if (starts(start, "..."))
        end = start + 3;
    else if (starts(start, "::") || starts(start, "[["))
        end = start + 2;
    else if (*start == '"' && start[1 + strcspn(start + 1, "\"\n")] == '"')
        end = strchr(start + 1, '"') + 1;
    while (is_word ? is_word_letter(*end) : (*end & 0xC0) == 0x80)
        end++;
    tokens->at = end;
    return (struct token){
        {start, (size_t)(end - start)}, tokens->line, is_word && !isdigit((unsigned char)*start)};
}

static int depth_change(struct token token)
{
    return token_is(token, "[[") ? 2 : token_is(token, "( [ { <") - token_is(token, ") ] } >");
}

static struct token scan_meaningful(struct tokens *tokens)
{
    struct token token = scan(tokens);
    for (;;) {
        bool is_attribute = token.is_word && span_matches_any(token.text, ATTRIBUTES);
        if (is_attribute || token_is(token, MEANINGLESS))
            token = scan(tokens);
        else if (!token_is(token, "[["))
            return token;
        if (!token_is(token, is_attribute ? "( [[" : "[["))
            continue;
        for (int depth = 0; token.text.size;) {
            depth += depth_change(token);
            token = scan(tokens);
            if (depth <= 0)
                break;
        }
    }
}

struct tokens tokens_of(const char *source)
{
    struct tokens tokens = {source, 1, {{0}, 1, false}};
    tokens_take(&tokens);
    return tokens;
}

struct token tokens_take(struct tokens *tokens)
{
    struct token token = tokens->next;
    tokens->next = scan_meaningful(tokens);
    if (tokens->next.text.size == 0)
        tokens->next.line = token.line;
    return token;
}

bool token_is(struct token token, const char *choices)
{
    struct span list = span_of(choices), choice;
    while (span_next(&list, " ", &choice))
        if (span_equal(token.text, choice))
            return true;
    return false;
}

bool tokens_accept(struct tokens *tokens, const char *choices)
{
    bool accepted = token_is(tokens->next, choices);
    if (accepted)
        tokens_take(tokens);
    return accepted;
}

struct token tokens_second(const struct tokens *tokens)
{
    struct tokens ahead = *tokens;
    tokens_take(&ahead);
    return ahead.next;
}

bool tokens_skip_group(struct tokens *tokens)
{
    /* Inside other brackets, < and > may be operators. */
    bool angled = token_is(tokens->next, "<");
    for (int depth = 0; tokens->next.text.size;) {
        struct token token = tokens_take(tokens);
        depth += angled || !token_is(token, "< >") ? depth_change(token) : 0;
        if (depth <= 0)
            return true;
    }
    return false;
}
