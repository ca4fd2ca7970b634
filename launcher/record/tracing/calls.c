/* From the prototypes of --call to common/call_codes.h, refusing what cannot be traced safely. */
#include "common/call_codes.h"
#include "common/settings.h"
#include "formats/trace/format.h"
#include "launcher/record/tracing/declarations.h"
#include "launcher/record/tracing/tracing.h"
#include "support/contents.h"

#include <limits.h>

#define EXAMPLE "int deflate(void *strm, int flush)"

#define VARIADIC "its arguments vary, so calltap could not know how many to pass on"

/* The names are joined by blanks. */
static const struct {
    const char *names, *reason;
} unsafe_functions[] = {
    {"setjmp _setjmp sigsetjmp __sigsetjmp getcontext vfork __vfork",
     "it returns twice, the second time into a wrapper that is gone"},
    {"swapcontext setcontext", "it switches stacks in the middle of the call"},
    {"dlopen dlmopen dlsym dlvsym dl_iterate_phdr backtrace",
     "what it does depends on who calls it"},
    {"mcount _mcount __fentry__ __tls_get_addr __gmon_start__",
     "compilers call it by rules of their own"},
    {"printf fprintf dprintf sprintf snprintf asprintf wprintf fwprintf swprintf scanf fscanf "
     "sscanf __printf_chk __fprintf_chk __sprintf_chk __snprintf_chk syslog err errx warn warnx "
     "error execl execle execlp syscall clone makecontext",
     VARIADIC},
};

struct compiler {
    struct c_reader reader;
    struct pool pool;
    const char *path; /* of the file that is being read, or NULL */
    VECTOR(struct c_function) functions;
};

static int PRINTF(3, 4) refuse(const struct compiler *compiler, unsigned line, const char *why, ...)
{
    struct text text = {0};
    va_list arguments;
    va_start(arguments, why);
    text_vprintf(&text, why, arguments);
    va_end(arguments);
    if (compiler->path)
        fail("%s:%u: %s", compiler->path, line, text_string(&text));
    else
        fail("--call: %s", text_string(&text));
    text_free(&text);
    return -1;
}

/* ---- Encoding ---- */

static void add_type(struct text *text, const struct c_variable *variable)
{
    enum c_kind kind = variable->kind == C_CHAR && CHAR_MIN == 0 ? C_UNSIGNED : variable->kind;
    if (kind == C_VOID || kind == C_POINTER || kind == C_STRING)
        text_add(text, kind == C_VOID ? "void" : kind == C_POINTER ? "ptr" : "text");
    else if (kind == C_REAL)
        text_add(text, variable->bits == 32 ? "float" : "double");
    else if (variable->bits == 64)
        text_add(text, kind == C_UNSIGNED ? "size" : "long");
    else
        text_add(text, kind == C_UNSIGNED ? "uint" : "int");
    if (kind != C_VOID && variable->bits != 32 && variable->bits != 64)
        text_printf(text, " %u", variable->bits);
}

/* Gives each parameter its register or stack slot, by the machine's ABI. Returns the number of
 * words on the stack.
 */
static unsigned assign_slots(const struct c_function *function, unsigned *slots)
{
    unsigned integers = 0, reals = 0, words = 0;
    for (unsigned i = 0; i < function->count; i++) {
        const struct c_variable *parameter = &function->parameters[i];
        bool is_wide = parameter->bits > 64;
        if (parameter->kind != C_REAL && integers < CALL_INTEGER_REGISTERS) {
            slots[i] = integers++;
        } else if (parameter->kind == C_REAL && !(is_wide && CALL_LONG_DOUBLE_ON_STACK) &&
                   reals < CALL_REAL_REGISTERS) {
            slots[i] = CALL_INTEGER_REGISTERS + reals++;
        } else {
            words += is_wide && words % 2;
            slots[i] = CALL_REGISTERS + words;
            words += 1 + is_wide;
        }
    }
    return words;
}

static void add_code(struct text *codes, const struct c_function *function)
{
    unsigned slots[MAX_PARAMETERS];
    unsigned count = function->count < RECORD_MAX_VALUES ? function->count : RECORD_MAX_VALUES;
    struct span name = function->result.name;
    if (count < function->count)
        say("only the first %u arguments of %.*s are recorded", count, (int)name.size, name.data);
    text_separate(codes, ";");
    text_printf(codes, "%u/", assign_slots(function, slots));
    for (unsigned i = 0; i < count; i++)
        text_printf(codes, i ? ".%u" : "%u", slots[i]);
    text_add(codes, "/");
    add_type(codes, &function->result);
    text_printf(codes, " %.*s(", (int)name.size, name.data);
    for (unsigned i = 0; i < count; i++) {
        name = function->parameters[i].name;
        text_add(codes, i ? "," : "");
        add_type(codes, &function->parameters[i]);
        while (name.size > 1 && name.data[0] == '_')
            name = (struct span){name.data + 1, name.size - 1};
        if (name.size > 0)
            text_printf(codes, " %.*s", (int)(name.size < 64 ? name.size : 64), name.data);
        else
            text_printf(codes, " arg%u", i + 1);
    }
    text_add(codes, ")");
}

/* ---- Checking ---- */

/* Why a value of this type cannot be passed on, or NULL. The caller frees it. */
static char *type_problem(const struct c_variable *variable, const char *verb)
{
    int size = (int)variable->type_name.size;
    const char *name = variable->type_name.data;
    if (variable->kind == C_UNKNOWN)
        return format("the type %.*s is unknown, and may be a structure (write what it stands for, "
                      "such as `void *` or `int`, or put its typedef first)",
                      size, name);
    if (variable->kind == C_STRUCTURE)
        return format("it %s a structure by value (%.*s), whose registers the prototype does not "
                      "tell (trace a function that takes it by pointer)",
                      verb, size, name);
    if (variable->kind == C_UNSUPPORTED)
        return format("it %s a complex, vector or 128-bit number (%.*s), which calltap does not "
                      "pass on (leave it out)",
                      verb, size, name);
    return NULL;
}

static char *problem_of(const struct c_function *function)
{
    unsigned slots[MAX_PARAMETERS];
    for (size_t i = 0; i < LENGTH(unsafe_functions); i++)
        if (token_is((struct token){.text = function->result.name}, unsafe_functions[i].names))
            return format("%s (leave it out)", unsafe_functions[i].reason);
    if (function->variadic)
        return format("it is variadic: " VARIADIC " (trace its va_list twin; or, where they all "
                      "fit in registers as open's do, write them out)");
    if (function->count > MAX_PARAMETERS || assign_slots(function, slots) > CALL_STACK_WORDS)
        return format("it has over %d parameters, or over %d words of them on the stack (leave it "
                      "out)",
                      MAX_PARAMETERS, CALL_STACK_WORDS);
    if (function->result.name.size >= CALL_NAME_SIZE)
        return format("its name has over %d letters (leave it out)", CALL_NAME_SIZE - 1);
    char *problem = type_problem(&function->result, "returns");
    for (unsigned i = 0; !problem && i < function->count; i++)
        problem = type_problem(&function->parameters[i], "takes");
    return problem;
}

/* Whether the one's parameters start with all of the other's, as in open's two prototypes. */
static bool agree(const struct c_function *one, const struct c_function *other)
{
    bool same = one->result.kind == other->result.kind && one->result.bits == other->result.bits;
    for (unsigned i = 0; i < one->count && i < other->count; i++)
        same &= one->parameters[i].kind == other->parameters[i].kind &&
                one->parameters[i].bits == other->parameters[i].bits;
    return same;
}

static int add_function(struct compiler *compiler, const struct c_function *function)
{
    struct span name = function->result.name;
    char *problem OWNED = problem_of(function);
    if (problem)
        return refuse(compiler, function->line, "cannot trace %.*s: %s", (int)name.size, name.data,
                      problem);
    EACH (earlier, compiler->functions) {
        if (!span_equal(earlier->result.name, name))
            continue;
        if (!agree(earlier, function))
            return refuse(compiler, function->line, "%.*s has two different prototypes (keep one)",
                          (int)name.size, name.data);
        if (function->count > earlier->count)
            *earlier = *function;
        return 0;
    }
    if (compiler->functions.count == CALL_MAX_FUNCTIONS)
        return refuse(compiler, function->line,
                      "at most %d functions can be traced at once (trace the rest in another run)",
                      CALL_MAX_FUNCTIONS);
    *PUSH(compiler->functions) = *function;
    return 0;
}

/* ---- Reading ---- */

static int read_source(struct compiler *compiler, const char *source)
{
    struct c_reader *reader = &compiler->reader;
    struct c_function function;
    reader->tokens = tokens_of(source);
    while (c_reader_next(reader, &function))
        if (add_function(compiler, &function))
            return -1;
    struct token found = reader->tokens.next;
    if (!reader->expected)
        return 0;
    char *where OWNED = found.text.size
                            ? format("before `%.*s`", (int)found.text.size, found.text.data)
                            : format("at the end");
    return refuse(compiler, found.line, "expected %s %s (write C, such as `" EXAMPLE "`)",
                  reader->expected, where);
}

static int read_file(struct compiler *compiler, const char *path)
{
    struct text contents = {0}, lines = {0};
    int result = settings_file_read(path, "--call", &contents);
    if (result == 0 && strlen(text_string(&contents)) < contents.size)
        result = fail("%s has zero bytes, as UTF-16 does (save it as UTF-8 text)", path);
    text_add_lines(&lines, text_string(&contents));
    text_free(&contents);
    const char *source = pool_adopt(&compiler->pool, text_take(&lines));
    compiler->path = path;
    if (result == 0)
        result = read_source(compiler, source);
    compiler->path = NULL;
    return result;
}

/* The repeats of --call are joined by new lines. One that starts with @ names a file. */
static int read_all(struct compiler *compiler, const char *rest)
{
    while (*rest) {
        const char *end = *rest == '@' ? strchrnul(rest, '\n') : strstr(rest, "\n@");
        end = end ? end : rest + strlen(rest);
        const char *part = pool_adopt(&compiler->pool, strndup(rest, (size_t)(end - rest)));
        if (*part == '@' ? read_file(compiler, part + 1) : read_source(compiler, part))
            return -1;
        rest = end + (*end != '\0');
    }
    return compiler->functions.count > 0
               ? 0
               : fail("--call was given no prototype (write one, such as `" EXAMPLE "`)");
}

/* A second wrapper would record each call twice, and take the first one's site for the caller. */
static void leave_to_agent(struct compiler *compiler, const char *agent)
{
    function_list wrapped = agent_functions(agent, &compiler->pool);
    EACH (function, compiler->functions) {
        EACH (name, wrapped) {
            if (!span_is(function->result.name, *name))
                continue;
            say("%s is recorded by the %s agent, and not a second time for --call", *name, agent);
            function->result.name.size = 0;
        }
    }
}

int calls_compile(const struct arguments *arguments, struct text *codes)
{
    if (!arguments->values[OPTION_CALL])
        return 0;
#if !defined(__x86_64__) && !defined(__aarch64__)
    return fail(
        "--call works only on x86-64 and aarch64 (put trace points around the calls instead)");
#endif
    struct compiler compiler = {.reader = c_reader_new()};
    uint32_t agents = traced_agents(arguments);
    int result = read_all(&compiler, arguments->values[OPTION_CALL]);
#define LEAVE_TO_AGENT(name, category) \
    if (result == 0 && agents & AGENT_BIT(name) & ~(AGENT_BIT(user) | AGENT_BIT(wait))) \
        leave_to_agent(&compiler, #name);
    AGENTS(LEAVE_TO_AGENT)
    EACH (function, compiler.functions)
        if (result == 0 && function->result.name.size > 0)
            add_code(codes, function);
    if (codes->size >= CALL_CODES_SIZE)
        result = fail("the prototypes of --call come to over %d KiB (trace some in another run)",
                      CALL_CODES_SIZE / 1024);
    free(compiler.functions.items);
    c_reader_free(&compiler.reader);
    pool_free(&compiler.pool);
    return result;
}
