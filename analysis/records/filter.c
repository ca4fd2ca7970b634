#include "analysis/records/filter.h"

#include "common/units.h"
#include "support/messages.h"

#include <ctype.h>
#include <stdio.h>

#define IN(which) (1U << (which))
#define IN_MPI (IN(FILTER_MESSAGES) | IN(FILTER_COLLECTIVES))
#define IN_ANY (IN(FILTER_CALLS) | IN_MPI)
#define BIT(field) (1U << (field))
#define TIMES (BIT(FIELD_START) | BIT(FIELD_END) | BIT(FIELD_DURATION))

static const char *const class_names[] = {"funcfilter", "p2pfilter", "collfilter"};

/* An atom holds when any of its fields is in any of its ranges. With no fields, it takes names. */
static const struct atom {
    const char *name;
    unsigned classes, fields;
} atoms[] = {
    {"tg", IN_ANY, BIT(FIELD_PROCESS)},
    {"fg", IN(FILTER_CALLS), 0},
    {"start", IN_ANY, BIT(FIELD_START)},
    {"end", IN_ANY, BIT(FIELD_END)},
    {"duration", IN_ANY, BIT(FIELD_DURATION)},
    {"sender", IN(FILTER_MESSAGES), BIT(FIELD_SENDER)},
    {"receiver", IN(FILTER_MESSAGES), BIT(FIELD_RECEIVER)},
    {"sr", IN(FILTER_MESSAGES), BIT(FIELD_SENDER) | BIT(FIELD_RECEIVER)},
    {"tag", IN(FILTER_MESSAGES), BIT(FIELD_TAG)},
    {"comm", IN_MPI, BIT(FIELD_COMMUNICATOR)},
    {"volume", IN_MPI, BIT(FIELD_VOLUME)},
    {"type", IN(FILTER_COLLECTIVES), 0},
    {"root", IN(FILTER_COLLECTIVES), BIT(FIELD_ROOT)},
};

struct range {
    int64_t first, last, step;
};

struct node {
    enum { ALL_OF, ANY_OF, RANGES, NAMES } kind;
    bool negated;
    struct node *first_child, *next;
    unsigned fields;
    VECTOR(struct range) ranges;
    struct text names; /* comma-separated patterns */
};

struct filter {
    struct node *roots[FILTER_CLASS_COUNT];
    VECTOR(struct node *) nodes;
};

struct parser {
    struct filter *filter;
    const char *text, *at;
    enum filter_class which;
    unsigned depth;
    struct filter_error *error;
    bool failed;
};

static void PRINTF(3, 4) reject(struct parser *parser, const char *where, const char *pattern, ...)
{
    if (parser->failed)
        return;
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(parser->error->message, sizeof parser->error->message, pattern, arguments);
    va_end(arguments);
    parser->error->column = (size_t)(where - parser->text);
    parser->failed = true;
}

static void skip_blanks(struct parser *parser)
{
    parser->at += strspn(parser->at, " \t\r\n");
}

static bool accept(struct parser *parser, const char *token)
{
    skip_blanks(parser);
    bool found = !parser->failed && strncmp(parser->at, token, strlen(token)) == 0;
    parser->at += found ? strlen(token) : 0;
    return found;
}

static void expect(struct parser *parser, const char *token)
{
    if (!accept(parser, token))
        reject(parser, parser->at, "expected '%s'", token);
}

static struct span take_word(struct parser *parser, const char *also)
{
    skip_blanks(parser);
    const char *start = parser->at;
    while (*parser->at && (isalnum((uint8_t)*parser->at) || strchr(also, *parser->at)))
        parser->at++;
    return (struct span){start, (size_t)(parser->at - start)};
}

static struct node *add_node(struct parser *parser, int kind)
{
    struct node *node = *PUSH(parser->filter->nodes) = allocate(sizeof *node);
    node->kind = kind;
    return node;
}

/* A bare time is nanoseconds, as in the tables. */
static int64_t parse_number(struct parser *parser, unsigned fields)
{
    struct span word = take_word(parser, ".");
    char *text OWNED = must(strndup(word.data, word.size));
    uint64_t value = 0;
    bool bare = word.size > 0 && strspn(text, "0123456789") == word.size && word.size <= 18;
    bool has_unit = word.size > 0 && isalpha((uint8_t)text[word.size - 1]);
    if (bare)
        value = strtoull(text, NULL, 10);
    else if (fields & TIMES ? !has_unit || !parse_duration(text, &value)
                            : fields != BIT(FIELD_VOLUME) || !has_unit || !parse_size(text, &value))
        reject(parser, word.data, "expected a whole number%s",
               fields & TIMES ? " of nanoseconds, or a time such as 1.5ms" : "");
    return (int64_t)value;
}

static bool at_range_end(struct parser *parser)
{
    skip_blanks(parser);
    return strchr(":,;)", *parser->at) != NULL;
}

static void parse_range(struct parser *parser, struct node *node)
{
    skip_blanks(parser);
    const char *start = parser->at;
    struct range range = {.first = parse_number(parser, node->fields), .step = 1};
    range.last = range.first;
    if (accept(parser, ":"))
        range.last = at_range_end(parser) ? INT64_MAX : parse_number(parser, node->fields);
    if (accept(parser, ":"))
        range.step = parse_number(parser, node->fields);
    if (range.last < range.first || range.step < 1)
        reject(parser, start, "a range is start:stop:step, with start <= stop and step >= 1");
    *PUSH(node->ranges) = range;
}

static void parse_name(struct parser *parser, struct node *node)
{
    bool quoted = accept(parser, "\"");
    struct span name = take_word(parser, "_*?");
    if (name.size == 0)
        reject(parser, name.data, "expected the name of a function or an API");
    if (quoted)
        expect(parser, "\"");
    text_separate(&node->names, ",");
    text_printf(&node->names, "%.*s,MPI_%.*s", (int)name.size, name.data, (int)name.size,
                name.data);
    text_string(&node->names);
}

static struct node *parse_atom(struct parser *parser)
{
    struct span word = take_word(parser, "_");
    struct suggestion suggestion = {.typed = word};
    /* With no children, all of them hold, and none does. */
    if (span_matches_any(word, "all,none"))
        return add_node(parser, span_is_keyword(word, "all") ? ALL_OF : ANY_OF);
    for (const struct atom *atom = atoms; atom < atoms + LENGTH(atoms); atom++) {
        if (atom->classes & IN(parser->which))
            suggestion_consider(&suggestion, atom->name);
        if (!span_is_keyword(word, atom->name))
            continue;
        if (!(atom->classes & IN(parser->which)))
            reject(parser, word.data, "%s does not apply in %s", atom->name,
                   class_names[parser->which]);
        struct node *node = add_node(parser, atom->fields ? RANGES : NAMES);
        node->fields = atom->fields;
        expect(parser, "(");
        do
            (atom->fields ? parse_range : parse_name)(parser, node);
        while (accept(parser, ",") || accept(parser, ";"));
        expect(parser, ")");
        return node;
    }
    reject(parser, word.data, "expected ALL, NONE, '!', '(' or an atom (%s)",
           suggestion_text(&suggestion, "", "such as tg(0:3)"));
    return add_node(parser, ANY_OF);
}

static struct node *parse_list(struct parser *parser, int kind);

static struct node *parse_term(struct parser *parser)
{
    bool negated = false;
    struct node *node;
    while (accept(parser, "!"))
        negated = !negated;
    if (accept(parser, "(")) {
        if (++parser->depth > FILTER_MAX_DEPTH)
            reject(parser, parser->at - 1, "nested more than %d deep", FILTER_MAX_DEPTH);
        node = parse_list(parser, ANY_OF);
        parser->depth--;
        expect(parser, ")");
    } else {
        node = parse_atom(parser);
    }
    node->negated = negated;
    return node;
}

/* Operands are siblings, so a long chain needs no depth. && binds tighter than ||. */
static struct node *parse_list(struct parser *parser, int kind)
{
    struct node *list = add_node(parser, kind), **link = &list->first_child;
    do {
        *link = kind == ANY_OF ? parse_list(parser, ALL_OF) : parse_term(parser);
        link = &(*link)->next;
    } while (accept(parser, kind == ANY_OF ? "||" : "&&"));
    return list;
}

static void parse_class(struct parser *parser)
{
    struct span word = take_word(parser, "_");
    struct suggestion suggestion = {.typed = word};
    for (int which = 0; which < FILTER_CLASS_COUNT; which++) {
        suggestion_consider(&suggestion, class_names[which]);
        if (!span_is_keyword(word, class_names[which]))
            continue;
        if (parser->filter->roots[which])
            reject(parser, word.data, "%s is given twice (join its parts with && or ||)",
                   class_names[which]);
        parser->which = (enum filter_class)which;
        expect(parser, "(");
        parser->filter->roots[which] = parse_list(parser, ANY_OF);
        expect(parser, ")");
        return;
    }
    reject(parser, word.data, "expected funcfilter, p2pfilter or collfilter (%s)",
           suggestion_text(&suggestion, "", "as in p2pfilter(sender(0))"));
}

struct filter *filter_parse(const char *text, struct filter_error *error)
{
    struct parser parser = {allocate(sizeof(struct filter)), text, text, .error = error};
    do
        parse_class(&parser);
    while (accept(&parser, "#"));
    if (*parser.at)
        reject(&parser, parser.at, "expected '#' or the end");
    if (!parser.failed)
        return parser.filter;
    filter_free(parser.filter);
    return NULL;
}

void filter_free(struct filter *filter)
{
    if (!filter)
        return;
    EACH (node, filter->nodes) {
        free((*node)->ranges.items);
        text_free(&(*node)->names);
        free(*node);
    }
    free(filter->nodes.items);
    free(filter);
}

static bool in_ranges(const struct node *node, const struct filter_subject *subject)
{
    for (unsigned fields = node->fields; fields; fields &= fields - 1) {
        int64_t value = subject->fields[__builtin_ctz(fields)];
        EACH (range, node->ranges)
            if (value >= range->first && value <= range->last &&
                (value - range->first) % range->step == 0)
                return true;
    }
    return false;
}

static bool holds(const struct node *node, const struct filter_subject *subject)
{
    bool result = node->kind == ALL_OF;
    if (node->kind == RANGES)
        result = in_ranges(node, subject);
    if (node->kind == NAMES)
        result = span_matches_any(span_of(subject->function), node->names.data) ||
                 span_matches_any(span_of(subject->api), node->names.data);
    for (const struct node *child = node->first_child; child && result == (node->kind == ALL_OF);
         child = child->next)
        result = holds(child, subject);
    return result != node->negated;
}

bool filter_restricts(const struct filter *filter, enum filter_class which)
{
    return filter && filter->roots[which];
}

bool filter_passes(const struct filter *filter, enum filter_class which,
                   const struct filter_subject *subject)
{
    return !filter_restricts(filter, which) || holds(filter->roots[which], subject);
}
