#include "common/settings.h"

#include "common/units.h"

const char *environment_get(char *const *environment, const char *name)
{
    size_t length = strlen(name);
    for (; environment && *environment; environment++)
        if (strncmp(*environment, name, length) == 0 && (*environment)[length] == '=')
            return *environment + length + 1;
    return NULL;
}

bool settings_parse_trace(const char *text, uint32_t *categories, struct span *unknown)
{
#define AGENT_ROW(name, category) {#name, category},
    static const struct {
        char name[8];
        uint32_t categories;
    } rows[] = {AGENTS(AGENT_ROW){"none", 0}};
    const size_t count = sizeof rows / sizeof *rows;
    struct span list = span_of(text);
    uint32_t chosen = 0;
    while (span_next(&list, ",", unknown)) {
        size_t row = 0;
        while (row < count && !span_is_keyword(*unknown, rows[row].name))
            row++;
        if (row == count)
            return false;
        chosen |= rows[row].categories;
    }
    *categories = chosen;
    return true;
}

struct reading {
    char *const *environment;
    const char *bad;
};

static const char *read_text(const struct reading *reading, const char *name)
{
    const char *value = environment_get(reading->environment, name);
    return value && *value ? value : NULL;
}

static void read_number(struct reading *reading, const char *name,
                        bool (*parse)(const char *, uint64_t *), uint64_t *number)
{
    const char *value = read_text(reading, name);
    if (value && !parse(value, number))
        reading->bad = name;
}

static void read_switch(struct reading *reading, const char *name, bool *on)
{
    const char *value = read_text(reading, name);
    if (value && !parse_switch(value, on))
        reading->bad = name;
}

const char *settings_read(char *const *environment, struct settings *settings)
{
    struct reading reading = {environment, NULL};
    *settings = (struct settings){
        .output = read_text(&reading, "CALLTAP_OUTPUT"),
        .runid = read_text(&reading, "CALLTAP_RUNID"),
        .buffer_directory = read_text(&reading, "CALLTAP_BUFFER_DIR"),
        .include = read_text(&reading, "CALLTAP_INCLUDE"),
        .exclude = read_text(&reading, "CALLTAP_EXCLUDE"),
        .count = read_text(&reading, "CALLTAP_COUNT"),
        .count_codes = read_text(&reading, "CALLTAP_COUNT_CODES"),
        .monotonic_clock =
            span_is_keyword(span_of(read_text(&reading, "CALLTAP_CLOCK")), "monotonic"),
        .categories = DEFAULT_CATEGORIES,
        .max_size = DEFAULT_MAX_SIZE,
    };
    struct span unknown;
    const char *trace = read_text(&reading, "CALLTAP_TRACE");
    if (trace && !settings_parse_trace(trace, &settings->categories, &unknown))
        reading.bad = "CALLTAP_TRACE";
    settings->categories |= CATEGORY_ASKED;
    read_switch(&reading, "CALLTAP_STACKS", &settings->stacks);
    read_switch(&reading, "CALLTAP_NESTED", &settings->nested);
    read_switch(&reading, "CALLTAP_START_PAUSED", &settings->start_paused);
    read_switch(&reading, "CALLTAP_SERIALIZE", &settings->serialize);
    read_switch(&reading, "CALLTAP_OCCUPANCY", &settings->occupancy);
    read_number(&reading, "CALLTAP_THRESHOLD", parse_duration, &settings->threshold_ns);
    read_number(&reading, "CALLTAP_START_DELAY", parse_duration, &settings->start_delay_ns);
    read_number(&reading, "CALLTAP_DURATION", parse_duration, &settings->duration_ns);
    read_number(&reading, "CALLTAP_MAX_SIZE", parse_size, &settings->max_size);
    return reading.bad;
}
