#include "formats/trace/prototype.h"

static const char type_names[][8] = {
    [TYPE_POINTER] = "ptr",   [TYPE_VOID] = "void",     [TYPE_INT] = "int",
    [TYPE_UINT] = "uint",     [TYPE_LONG] = "long",     [TYPE_SIZE] = "size",
    [TYPE_TEXT] = "text",     [TYPE_SIZES] = "sizes",   [TYPE_ENUM] = "enum",
    [TYPE_FLAGS] = "flags",   [TYPE_HANDLE] = "handle", [TYPE_FLOAT] = "float",
    [TYPE_DOUBLE] = "double",
};

static bool parse_declaration(struct span text, struct declaration *declaration)
{
    struct span type, second;
    *declaration = (struct declaration){0};
    if (!span_next(&text, " ", &type))
        return false;
    declaration->out = span_is(type, "out");
    if ((declaration->out && !span_next(&text, " ", &type)) || !span_next(&text, " ", &second))
        return false;
    if (span_next(&text, " ", &declaration->name))
        declaration->set = second;
    else
        declaration->name = second;
    for (unsigned i = 0; i < sizeof type_names / sizeof *type_names; i++)
        if (span_is(type, type_names[i]))
            declaration->type = (enum value_type)i;
    return true;
}

bool prototype_parse(struct span text, struct prototype *prototype)
{
    struct span part;
    prototype->count = 0;
    if (!span_next(&text, "(", &part) || !parse_declaration(part, &prototype->result))
        return false;
    while (span_next(&text, "(,)", &part)) {
        if (span_is(part, "void"))
            continue;
        if (prototype->count == RECORD_MAX_VALUES ||
            !parse_declaration(part, &prototype->parameters[prototype->count++]))
            return false;
    }
    return true;
}
