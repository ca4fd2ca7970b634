#include "analysis/records/values.h"

#include <float.h>
#include <stdio.h>

static void add_number(struct text *text, char *(*write)(char *, uint64_t), uint64_t value)
{
    char *at = text_room(text, NUMBER_SIZE);
    text->size += (size_t)(write(at, value) - at);
}

static void add_signed(struct text *text, int64_t value)
{
    char *at = text_room(text, NUMBER_SIZE);
    text->size += (size_t)(write_signed(at, value) - at);
}

/* With as few digits as give the same number back. */
static void add_real(struct text *text, uint64_t bits, bool is_float)
{
    char digits[32];
    union {
        uint64_t bits;
        float narrow;
        double wide;
    } number = {bits};
    double value = is_float ? number.narrow : number.wide;
    for (int precision = is_float ? FLT_DIG : DBL_DIG; precision <= DBL_DECIMAL_DIG; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, value);
        if ((is_float ? strtof(digits, NULL) : strtod(digits, NULL)) == value)
            break;
    }
    text_add(text, digits);
}

static const char *name_of(const struct constant_set *names, uint64_t value)
{
    return names ? map_get(&names->by_value, value) : NULL;
}

static void add_flags(struct text *text, const struct constant_set *names, uint64_t value)
{
    uint64_t unnamed = 0;
    size_t start = text->size;
    for (uint64_t left = value; left; left &= left - 1) {
        const char *name = name_of(names, left & -left);
        unnamed |= name ? 0 : left & -left;
        if (name && text->size > start)
            text_add_char(text, '|');
        text_add(text, name);
    }
    if (unnamed && text->size > start)
        text_add_char(text, '|');
    if (unnamed || !value)
        add_number(text, value ? write_hex : write_unsigned, unnamed);
}

static void add_blob(struct text *text, const struct blob *blob, enum value_type type)
{
    if (!blob)
        return;
    if (type == TYPE_SIZES) {
        for (size_t at = 0; at + sizeof(uint64_t) <= blob->size; at += sizeof(uint64_t)) {
            uint64_t size;
            memcpy(&size, blob->bytes + at, sizeof size);
            if (at > 0)
                text_add_char(text, 'x');
            add_number(text, write_unsigned, size);
        }
        return;
    }
    text_add_char(text, '"');
    for (const char *letter = blob->text; *letter; letter++) {
        if (*letter == '"')
            text_add_char(text, '\\');
        text_add_char(text, *letter);
    }
    text_add_char(text, '"');
}

static void add_value(struct text *text, const struct process *process, enum value_type type,
                      const struct constant_set *names, uint64_t value)
{
    /* A register may hold anything above a 32-bit argument. */
    if (type == TYPE_INT || type == TYPE_ENUM)
        value = (uint64_t)(int64_t)(int32_t)value;
    else if (type == TYPE_UINT)
        value = (uint32_t)value;
    const char *name = name_of(names, value);
    if (name)
        text_add(text, name);
    else if (type == TYPE_INT || type == TYPE_ENUM || type == TYPE_LONG)
        add_signed(text, (int64_t)value);
    else if (type == TYPE_UINT || type == TYPE_SIZE)
        add_number(text, write_unsigned, value);
    else if (type == TYPE_FLAGS)
        add_flags(text, names, value);
    else if (type == TYPE_FLOAT || type == TYPE_DOUBLE)
        add_real(text, value, type == TYPE_FLOAT);
    else if (value == 0 && type != TYPE_VOID)
        text_add(text, "NULL");
    else if (type == TYPE_TEXT && value > UNKNOWN_BLOB)
        add_number(text, write_hex, value ^ UNREADABLE_TEXT);
    else if (type == TYPE_TEXT || type == TYPE_SIZES)
        add_blob(text, process_blob(process, value), type);
    else if (type != TYPE_VOID)
        add_number(text, write_hex, value);
}

void text_add_parameter(struct text *text, const struct process *process,
                        const struct function *function, unsigned index, uint64_t value)
{
    const struct declaration *parameter = &function->prototype.parameters[index];
    if (!parameter->out || value)
        add_value(text, process, parameter->type, function->parameter_names[index],
                  value - parameter->out);
}

void text_add_arguments(struct text *text, const struct process *process,
                        const struct function *function, const uint64_t *values, bool returned)
{
    for (unsigned i = 0; i < function->prototype.count; i++) {
        const struct declaration *parameter = &function->prototype.parameters[i];
        if (parameter->out && !(returned && values[i]))
            continue;
        if (text->size > 0)
            text_add_char(text, ' ');
        text_add_span(text, parameter->name);
        text_add_char(text, '=');
        text_add_parameter(text, process, function, i, values[i]);
    }
}

void text_add_result(struct text *text, const struct process *process,
                     const struct function *function, uint64_t result)
{
    add_value(text, process, function->prototype.result.type, function->result_names, result);
}

const char *blob_text(const struct process *process, uint64_t id)
{
    const struct blob *blob = process_blob(process, id);
    return blob ? blob->text : NULL;
}
