/* Wrapped functions: what their prototypes say, and where the real ones are. */
#include "formats/trace/prototype.h"
#include "preload/runtime.h"

#define MAX_NAME 128
#define MAX_DIMENSIONS 3

static struct function *resolved;

static void describe_parameter(struct function *function, const struct prototype *prototype,
                               unsigned index)
{
    const struct declaration *parameter = &prototype->parameters[index];
    enum value_type type = parameter->type;
    uint16_t bit = (uint16_t)(1U << index);
    if (type == TYPE_HANDLE)
        function->handles |= bit;
    if (parameter->out && (type == TYPE_INT || type == TYPE_UINT || type == TYPE_ENUM))
        function->narrow_outs |= bit;
    else if (parameter->out)
        function->wide_outs |= bit;
    else if (type == TYPE_TEXT)
        function->texts |= bit;
    else if (type == TYPE_SIZES)
        function->sizes |= bit;
    for (unsigned other = 0; type == TYPE_SIZES && other < prototype->count; other++)
        if (span_equal(prototype->parameters[other].name, parameter->set))
            function->sizes_count_at = (uint8_t)(other + 1);
}

/* Threads that get here together write the same values. */
static struct span describe(struct function *function, const struct agent *agent, const char *text)
{
    struct prototype prototype;
    prototype_parse(span_of(text), &prototype);
    for (unsigned index = 0; index < prototype.count; index++)
        describe_parameter(function, &prototype, index);
    function->count = (uint8_t)prototype.count;
    function->agent = agent;
    if (!function->category)
        function->category = agent->category;
    function->opaque |= agent->opaque;
    __atomic_store_n(&function->prototype, text, __ATOMIC_RELEASE);
    return prototype.result.name;
}

/* A parsed prototype is too large for a small stack, so all that needs one is a section. */
struct request {
    struct function *function;
    const struct agent *agent;
    const char *prototype;
    const char *text; /* the symbol's prefix, or the patterns of a parameter */
    bool previous_version;
    int parameter;
    void *real;
};

static void describe_in_section(void *context)
{
    const struct request *request = context;
    describe(request->function, request->agent, request->prototype);
}

void calltap_describe(struct function *function, const struct agent *agent, const char *prototype)
{
    calltap_section(
        describe_in_section,
        &(struct request){.function = function, .agent = agent, .prototype = prototype});
}

static void find_parameter(void *context)
{
    struct request *request = context;
    struct prototype prototype;
    prototype_parse(span_of(request->prototype), &prototype);
    for (unsigned index = prototype.count; index-- > 0;)
        if (span_matches_any(prototype.parameters[index].name, request->text))
            request->parameter = (int)index;
}

int calltap_parameter(const char *prototype, const char *patterns)
{
    struct request request = {.prototype = prototype, .text = patterns, .parameter = -1};
    calltap_section(find_parameter, &request);
    return request.parameter;
}

static void watch(struct function *function)
{
    if (__atomic_exchange_n(&function->listed, true, __ATOMIC_ACQ_REL))
        return;
    function->next_resolved = resolved;
    while (!__atomic_compare_exchange_n(&resolved, &function->next_resolved, function, true,
                                        __ATOMIC_RELEASE, __ATOMIC_RELAXED))
        continue;
}

static void resolve(void *context)
{
    struct request *request = context;
    char symbol[MAX_NAME];
    struct span name = describe(request->function, request->agent, request->prototype);
    *(char *)mempcpy(stpcpy(symbol, request->text), name.data, name.size) = '\0';
    request->real = calltap_find_next(request->agent, symbol, request->previous_version);
    watch(request->function);
    __atomic_store_n(&request->function->real, request->real, __ATOMIC_RELEASE);
}

void *calltap_resolve(struct function *function, const struct agent *agent, const char *prototype,
                      const char *prefix, bool previous_version)
{
    struct request request = {function, agent, prototype, prefix,
                              .previous_version = previous_version};
    calltap_section(resolve, &request);
    return request.real;
}

bool calltap_exports(uintptr_t address, const char *name)
{
    struct module module;
    return module_find(address, &module) && module_symbol(module.map, name, false);
}

void functions_after_unload(void)
{
    struct module module;
    for (struct function *function = __atomic_load_n(&resolved, __ATOMIC_ACQUIRE); function;
         function = function->next_resolved)
        if (function->real && !module_find((uintptr_t)function->real, &module))
            __atomic_store_n(&function->real, NULL, __ATOMIC_RELEASE);
}

void values_before_call(const struct function *function, const word *arguments, uint64_t *values)
{
    for (unsigned i = 0; i < function->count; i++)
        values[i] = arguments[i];
    for (uint32_t left = function->narrow_handles ? function->handles : 0; left; left &= left - 1)
        values[__builtin_ctz(left)] &= UINT32_MAX;
    for (uint32_t left = function->texts; left; left &= left - 1)
        values[__builtin_ctz(left)] = calltap_text((const char *)arguments[__builtin_ctz(left)]);
    for (uint32_t left = function->sizes; left; left &= left - 1) {
        int i = __builtin_ctz(left);
        uint32_t count = function->sizes_count_at
                             ? (uint32_t)arguments[function->sizes_count_at - 1]
                             : MAX_DIMENSIONS;
        if (arguments[i])
            values[i] = count <= MAX_DIMENSIONS
                            ? calltap_blob((const void *)arguments[i], count * sizeof(size_t))
                            : UNKNOWN_BLOB;
    }
}

void values_after_call(const struct function *function, const word *arguments, uint64_t *values,
                       bool failed)
{
    uint32_t narrow = function->narrow_outs | (function->narrow_handles ? function->handles : 0);
    for (uint32_t left = function->narrow_outs | function->wide_outs; left; left &= left - 1) {
        int i = __builtin_ctz(left);
        if (!arguments[i] || (failed && !(function->error_outs >> i & 1)))
            values[i] = 0;
        else if (narrow >> i & 1)
            values[i] = *(const uint32_t *)arguments[i] + 1ULL;
        else
            values[i] = *(const uint64_t *)arguments[i] + 1;
    }
}
