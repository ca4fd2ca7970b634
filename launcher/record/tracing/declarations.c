#include "launcher/record/tracing/declarations.h"

#include <ctype.h>

#define MAX_NESTING 16
#define MAX_TYPEDEFS 4096

#define OLD_STYLE "OF Z_ARG __P" /* macros around the parameters */
#define BASIC_WORDS "void char short int long signed unsigned float double _Bool bool"
#define UNSUPPORTED_WORDS \
    "_Complex complex __int128 __int128_t __uint128_t __float128 _Float128 __m128 __m128d " \
    "__m128i __m256 __m256d __m256i __m512 __m512d __m512i"

/* As on 64-bit Linux. A name with two underscores in front is taken for the same. */
static const char known_types[] =
    "typedef unsigned long size_t, uintptr_t, uintmax_t, uint64_t, u_int64_t, u_long, ulong, dev_t,"
    " ino_t, ino64_t, rlim_t, nfds_t, pthread_t, thrd_t, eventfd_t, wctype_t, uLong,"
    " uLongf, z_size_t;"
    "typedef long ssize_t, intptr_t, intmax_t, ptrdiff_t, int64_t, off_t, off64_t, loff_t, time_t,"
    " clock_t, suseconds_t, blkcnt_t, z_off_t, z_off64_t;"
    "typedef unsigned uint32_t, u_int32_t, u_int, uint, uid_t, gid_t, id_t, mode_t, socklen_t,"
    " useconds_t, wint_t, char32_t, in_addr_t, speed_t, pthread_key_t, idtype_t, uInt;"
    "typedef int int32_t, pid_t, key_t, clockid_t, mqd_t, nl_item, error_t;"
    "typedef unsigned short uint16_t, u_int16_t, u_short, ushort, char16_t, in_port_t, sa_family_t;"
#ifdef __x86_64__
    "typedef unsigned long nlink_t; typedef long blksize_t; typedef int wchar_t;"
#else
    "typedef unsigned nlink_t, wchar_t; typedef int blksize_t;"
#endif
    "typedef short int16_t; typedef signed char int8_t;"
    "typedef unsigned char uint8_t, u_int8_t, u_char, Byte, Bytef;"
    "typedef void *va_list, *gnuc_va_list, *locale_t, *sighandler_t, *timer_t, *iconv_t, *nl_catd,"
    " *wctrans_t, *caddr_t, *jmp_buf, *sigjmp_buf, *compar_fn_t, *z_streamp, *gzFile, *gz_headerp,"
    " *voidp, *voidpc, *voidpf;"
    "typedef struct {} div_t, ldiv_t, lldiv_t, imaxdiv_t, ENTRY, cookie_io_functions_t;";

/* What a declarator makes of its type, from the name outwards. */
struct declarator {
    struct span name;
    unsigned count;
    char steps[3]; /* '*', '(' for a function, '[' for an array, or 'n' for one with a size */
    struct c_function *function; /* takes the parameters of the first step, unless NULL */
};

static bool expect(struct c_reader *reader, const char *what)
{
    if (!reader->expected)
        reader->expected = what;
    return false;
}

static bool skip_group(struct c_reader *reader)
{
    return tokens_skip_group(&reader->tokens) || expect(reader, "a closing bracket");
}

/* ---- Types ---- */

static const struct c_variable *typedef_named(const struct c_reader *reader, struct span name)
{
    bool underscored = name.size > 2 && memcmp(name.data, "__", 2) == 0;
    for (size_t i = reader->typedefs.count; i-- > 0;) {
        const struct c_variable *known = &reader->typedefs.items[i];
        if (span_equal(known->name, name) ||
            (underscored && span_equal(known->name, (struct span){name.data + 2, name.size - 2})))
            return known;
    }
    return NULL;
}

static bool is_capitals(struct span word)
{
    for (size_t i = 0; i < word.size; i++)
        if (islower((unsigned char)word.data[i]))
            return false;
    return true;
}

/* The words of a basic type come in any order. */
static void add_basic_word(struct c_variable *type, struct token word)
{
    if (type->kind == C_UNSUPPORTED)
        return;
    if (type->kind == C_NONE || type->kind == C_UNKNOWN)
        *type = (struct c_variable){C_NONE, 32, type->is_const, word.text, {0}};
    bool has_sign = type->kind == C_UNSIGNED || type->kind == C_SIGNED;
    if (token_is(word, "double")) {
        type->bits = type->bits == 64 ? 80 : 64;
        type->kind = C_REAL;
    } else if (token_is(word, "long")) {
        type->bits = type->kind == C_REAL ? 80 : 64;
    } else if (token_is(word, "short")) {
        type->bits = 16;
    } else if (token_is(word, "char _Bool bool")) {
        type->bits = 8;
        type->kind = !token_is(word, "char") ? C_UNSIGNED : has_sign ? type->kind : C_CHAR;
    } else if (!token_is(word, "int")) {
        type->kind = token_is(word, "void")       ? C_VOID
                     : token_is(word, "float")    ? C_REAL
                     : token_is(word, "unsigned") ? C_UNSIGNED
                                                  : C_SIGNED;
    }
    if (type->kind == C_NONE)
        type->kind = C_SIGNED;
}

/* Words that no typedef has given are macros, such as ZEXPORT, unless there is no other type. */
static void add_other_word(const struct c_reader *reader, struct c_variable *type, struct span word)
{
    const struct c_variable *known = typedef_named(reader, word);
    if (type->kind > C_UNKNOWN || (!known && type->kind == C_UNKNOWN && is_capitals(word)))
        return;
    type->kind = known ? known->kind : C_UNKNOWN;
    type->bits = known ? known->bits : 0;
    type->type_name = known && known->kind == C_UNKNOWN ? known->type_name : word;
}

static bool read_tagged(struct c_reader *reader, struct c_variable *type)
{
    struct tokens *tokens = &reader->tokens;
    struct token keyword = tokens_take(tokens);
    type->kind = token_is(keyword, "enum") ? C_SIGNED : C_STRUCTURE;
    type->bits = 32;
    type->type_name = tokens->next.is_word ? tokens_take(tokens).text : keyword.text;
    return !token_is(tokens->next, "{") || skip_group(reader);
}

/* Whether the next word is what is being declared. zlib writes `deflate OF((…))`. */
static bool is_at_name(const struct tokens *tokens)
{
    struct token second = tokens_second(tokens);
    return token_is(second, OLD_STYLE) || !(second.is_word || token_is(second, "* & :: <"));
}

static bool read_type(struct c_reader *reader, struct c_variable *type)
{
    struct tokens *tokens = &reader->tokens;
    *type = (struct c_variable){0};
    while (tokens->next.is_word && !reader->expected) {
        if (tokens_accept(tokens, "const __const")) {
            type->is_const = true;
        } else if (token_is(tokens->next, "struct union class enum")) {
            read_tagged(reader, type);
        } else if (token_is(tokens->next, BASIC_WORDS)) {
            add_basic_word(type, tokens_take(tokens));
        } else if (token_is(tokens->next, UNSUPPORTED_WORDS)) {
            type->kind = C_UNSUPPORTED;
            type->type_name = tokens_take(tokens).text;
        } else if (type->kind != C_NONE && is_at_name(tokens)) {
            break;
        } else {
            struct token word = tokens_take(tokens);
            if (!tokens_accept(tokens, "::"))
                add_other_word(reader, type, word.text);
            if (token_is(tokens->next, token_is(word, "typeof __typeof__") ? "(" : "<"))
                skip_group(reader);
        }
    }
    return !reader->expected && (type->kind != C_NONE || expect(reader, "a type"));
}

/* The variable that the declarator's steps from `first` on make of `type`. */
static struct c_variable derive(struct c_variable type, const struct declarator *declarator,
                                unsigned first)
{
    type.name = declarator->name;
    if (declarator->count <= first)
        return type;
    /* A writable array with a size is a buffer that the call fills. */
    char step = declarator->steps[first];
    bool is_string = type.kind == C_CHAR && declarator->count == first + 1 && step != '(' &&
                     (step != 'n' || type.is_const);
    type.kind = is_string ? C_STRING : C_POINTER;
    type.bits = 64;
    return type;
}

/* ---- Declarators ---- */

static bool read_declarator(struct c_reader *reader, struct declarator *declarator, int nesting);

static void add_step(struct declarator *declarator, char step)
{
    if (declarator->count < sizeof declarator->steps)
        declarator->steps[declarator->count++] = step;
}

static bool read_parameter(struct c_reader *reader, struct c_function *function, int nesting)
{
    struct c_variable type;
    struct declarator declarator = {0};
    if (tokens_accept(&reader->tokens, "..."))
        return function->variadic = true;
    if (!read_type(reader, &type) || !read_declarator(reader, &declarator, nesting))
        return false;
    type = derive(type, &declarator, 0);
    if (type.kind == C_VOID)
        return (function->count == 0 && !type.name.size && token_is(reader->tokens.next, ")")) ||
               expect(reader, "a `*` after `void`");
    if (function->count++ < MAX_PARAMETERS)
        function->parameters[function->count - 1] = type;
    return true;
}

static bool read_parameters(struct c_reader *reader, struct c_function *function, int nesting)
{
    struct tokens *tokens = &reader->tokens;
    tokens_take(tokens);
    bool doubled = tokens_accept(tokens, "(");
    while (!tokens_accept(tokens, ")")) {
        if (!read_parameter(reader, function, nesting))
            return false;
        /* Manual pages declare a size ahead of its array: `size_t n; char s[n], size_t n`. */
        if (tokens_accept(tokens, ";"))
            function->count = 0;
        else if (!tokens_accept(tokens, ",") && !token_is(tokens->next, ")"))
            return expect(reader, "`,` or `)`");
    }
    return !doubled || tokens_accept(tokens, ")") || expect(reader, "`)`");
}

static bool read_suffixes(struct c_reader *reader, struct declarator *declarator, int nesting)
{
    struct tokens *tokens = &reader->tokens;
    tokens_accept(tokens, OLD_STYLE);
    while (token_is(tokens->next, "( [")) {
        bool is_function = token_is(tokens->next, "(");
        bool wanted = is_function && declarator->function && declarator->count == 0;
        add_step(declarator, is_function ? '(' : token_is(tokens_second(tokens), "]") ? '[' : 'n');
        if (!(wanted ? read_parameters(reader, declarator->function, nesting) : skip_group(reader)))
            return false;
    }
    return true;
}

static bool read_declarator(struct c_reader *reader, struct declarator *declarator, int nesting)
{
    struct tokens *tokens = &reader->tokens;
    unsigned pointers = 0;
    if (nesting++ == MAX_NESTING)
        return expect(reader, "fewer brackets");
    while (token_is(tokens->next, "* & const") || (tokens->next.is_word && !is_at_name(tokens))) {
        struct token token = tokens_take(tokens);
        /* A reference to a char is no string. */
        pointers += token_is(token, "*") + 2 * token_is(token, "&");
    }
    struct token second = tokens_second(tokens);
    if (tokens->next.is_word) {
        declarator->name = tokens_take(tokens).text;
    } else if (token_is(tokens->next, "(") &&
               (token_is(second, "* & (") || (second.is_word && declarator->function))) {
        tokens_take(tokens);
        if (!read_declarator(reader, declarator, nesting))
            return false;
        if (!tokens_accept(tokens, ")"))
            return expect(reader, "`)`");
    }
    bool read = read_suffixes(reader, declarator, nesting);
    while (pointers-- > 0)
        add_step(declarator, '*');
    return read;
}

/* ---- Declarations ---- */

static bool read_typedef(struct c_reader *reader)
{
    struct c_variable type;
    if (!read_type(reader, &type))
        return false;
    do {
        struct declarator declarator = {0};
        if (!read_declarator(reader, &declarator, 0))
            return false;
        if (!declarator.name.size || reader->typedefs.count == MAX_TYPEDEFS)
            return expect(reader, declarator.name.size ? "fewer typedefs" : "the new type's name");
        *PUSH(reader->typedefs) = derive(type, &declarator, 0);
    } while (tokens_accept(&reader->tokens, ","));
    return true;
}

static bool read_function(struct c_reader *reader, struct c_variable type,
                          struct c_function *function)
{
    struct tokens *tokens = &reader->tokens;
    struct declarator declarator = {.function = function};
    if (type.kind == C_UNKNOWN && token_is(tokens->next, "(") &&
        !token_is(tokens_second(tokens), "*"))
        return expect(reader, "a result type and the function's name");
    if (!read_declarator(reader, &declarator, 0))
        return false;
    if (!declarator.name.size || declarator.count == 0 || declarator.steps[0] != '(')
        return expect(reader, "a whole prototype");
    function->result = derive(type, &declarator, 1);
    return true;
}

bool c_reader_next(struct c_reader *reader, struct c_function *function)
{
    struct tokens *tokens = &reader->tokens;
    struct c_variable type;
    while (tokens->next.text.size && !reader->expected) {
        *function = (struct c_function){.line = tokens->next.line};
        if (tokens_accept(tokens, "typedef"))
            read_typedef(reader);
        /* The braces are those of `extern "C"`. A structure may be declared on its own. */
        else if (!tokens_accept(tokens, "; , { }") && read_type(reader, &type) &&
                 !(token_is(tokens->next, ";") && type.kind != C_UNKNOWN))
            return read_function(reader, type, function);
    }
    return false;
}

struct c_reader c_reader_new(void)
{
    struct c_function none;
    struct c_reader reader = {.tokens = tokens_of(known_types)};
    c_reader_next(&reader, &none);
    return reader;
}

void c_reader_free(struct c_reader *reader)
{
    free(reader->typedefs.items);
}
