#include "common/units.h"

#include "common/span.h"

struct unit {
    char names[24];
    uint64_t factor;
};

static const struct unit durations[] = {
    {"s,sec", 1000000000}, {"ns", 1}, {"us,µs", 1000}, {"ms", 1000000}, {"m,min", 60000000000},
    {"h", 3600000000000},
};

static const struct unit sizes[] = {
    {"b", 1},
    {"k,kb,kib", 1ULL << 10},
    {"m,mb,mib", 1ULL << 20},
    {"g,gb,gib", 1ULL << 30},
    {"t,tb,tib", 1ULL << 40},
};

/* The first unit is that of a bare number. strtod would follow the traced program's locale. */
static bool parse_quantity(const char *text, const struct unit *units, size_t count,
                           uint64_t *result)
{
    double value = 0, divisor = 1;
    bool digits = false, fraction = false;
    for (text += strspn(text, " \t"); (*text >= '0' && *text <= '9') || *text == '.'; text++) {
        if (*text == '.') {
            if (fraction)
                return false;
            fraction = true;
            continue;
        }
        digits = true;
        value = value * 10 + (*text - '0');
        divisor *= fraction ? 10 : 1;
    }
    struct span rest = span_of(text), name;
    size_t unit = 0;
    if (span_next(&rest, "", &name))
        while (unit < count && !span_matches_any(name, units[unit].names))
            unit++;
    if (!digits || unit == count)
        return false;
    value = value * (double)units[unit].factor / divisor + 0.5;
    if (!(value < 0x1p62))
        return false;
    *result = (uint64_t)value;
    return true;
}

bool parse_duration(const char *text, uint64_t *nanoseconds)
{
    return parse_quantity(text, durations, sizeof durations / sizeof *durations, nanoseconds);
}

bool parse_size(const char *text, uint64_t *bytes)
{
    return parse_quantity(text, sizes, sizeof sizes / sizeof *sizes, bytes);
}

bool parse_switch(const char *text, bool *on)
{
    struct span rest = span_of(text), word = {0};
    span_next(&rest, "", &word);
    *on = span_matches_any(word, "1,yes,true,on");
    return *on || span_matches_any(word, "0,no,false,off");
}
