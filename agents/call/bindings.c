/* Bindings, and the recording of the calls that go through them. */
#include "agents/call/call.h"
#include "common/pages.h"
#include "preload/unseen.h"

#define LONGEST_TEXT 128
#define BINDINGS_IN_BLOCK 1024

static struct loaded_object own_library;

/* ---- Values ---- */

/* Byte by byte: libc's routines read ahead, and a sanitizer's would judge the buffer. */
static uint64_t text_value(uintptr_t address)
{
    char text[LONGEST_TEXT + sizeof "..."];
    size_t size = 0;
    if (!address)
        return 0;
    if (!page_is_readable(address))
        return address ^ UNREADABLE_TEXT;
    for (const volatile char *at = (const char *)address; *at; at++) {
        if (size < LONGEST_TEXT)
            text[size] = *at;
        if (size++ == LONGEST_TEXT ||
            ((uintptr_t)(at + 1) % SMALLEST_PAGE == 0 && !page_is_readable((word)at + 1))) {
            size = (size_t)(stpcpy(text + size - (size > LONGEST_TEXT), "...") - text);
            break;
        }
    }
    return calltap_blob(text, size);
}

static uint64_t convert(struct conversion conversion, const void *at, bool reads_texts)
{
    word value;
    memcpy(&value, at, sizeof value);
    unsigned unused = 64 - (conversion.bits ? conversion.bits : 32);
    switch (conversion.type) {
    case TYPE_VOID:
        return 0;
    case TYPE_INT:
        return (uint64_t)((int64_t)(value << unused % 64) >> unused % 64);
    case TYPE_UINT:
    case TYPE_FLOAT:
        return value << unused % 64 >> unused % 64;
    case TYPE_TEXT:
        return reads_texts ? text_value(value) : UNKNOWN_BLOB;
    case TYPE_DOUBLE:
        if (conversion.bits > 64) {
            long double wide;
            memcpy(&wide, at, sizeof wide);
            double narrow = (double)wide;
            memcpy(&value, &narrow, sizeof value);
        }
        return value;
    default:
        return value;
    }
}

/* ---- Calls ---- */

static struct origin origin_of(void **arguments, uintptr_t return_address)
{
    /* A traced function that ends in a jump to another returns here, which is no site. */
    bool own = return_address >= own_library.start && return_address < own_library.end;
    return (struct origin){own ? NO_ADDRESS : return_address, (uintptr_t)arguments[CALL_REGISTERS]};
}

void binding_trace(const struct binding *binding, void **arguments, uintptr_t return_address,
                   void *result)
{
    struct traced *traced = binding->traced;
    struct call call;
    word converted[traced->function.count + 1], values[traced->function.count + 1];
    /* libc may call a traced function for the runtime, which then holds its locks. */
    bool reads_texts = !calltap_thread.guard && calltap_is_recording();
    for (unsigned i = 0; i < traced->function.count; i++) {
        unsigned location = traced->parameters[i].location;
        converted[i] = convert(traced->parameters[i],
                               location < CALL_REGISTERS ? arguments[location]
                                                         : (word *)arguments[CALL_REGISTERS] +
                                                               (location - CALL_REGISTERS),
                               reads_texts);
    }
    calltap_enter(&call, &traced->function, origin_of(arguments, return_address), converted,
                  values);
    const void *returned = closure_forward(binding, arguments, result);
    calltap_leave(&call, converted, values,
                  convert(traced->result, returned, reads_texts && call.mode == CALL_RECORDED), 0);
}

/* ---- Bindings ---- */

static struct binding *binding_new(struct traced *traced, const void *key)
{
    static struct binding *next, *end;
    if (!own_library.end)
        calltap_find_object((uintptr_t)&own_library, &own_library);
    if (next == end && (next = end = calltap_map(-1, 0, BINDINGS_IN_BLOCK * sizeof *next)))
        end += BINDINGS_IN_BLOCK;
    if (!next)
        return NULL;
    *next = (struct binding){traced, key, NULL, NULL, traced->bindings};
    if (!(next->closure = closure_new(next)))
        return NULL;
    return traced->bindings = next++;
}

struct binding *binding_get(struct traced *traced, const void *key, void *real)
{
    static uint32_t last_process;
    struct binding *binding = traced->bindings;
    while (binding && binding->key != key && binding->closure != real)
        binding = binding->next;
    if (!binding && !(binding = binding_new(traced, key))) {
        if (calltap_is_first(&last_process))
            calltap_unseen(CATEGORY_USER, "calls of --call, which could make no more closures");
        return NULL;
    }
    if (binding->closure != real)
        binding->real = real;
    calltap_sought(traced->number, traced->name, true);
    return binding;
}
