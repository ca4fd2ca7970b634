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

bool settings_parse_agents(const char *text, uint32_t *agents, struct span *unknown)
{
#define AGENT_NAME(name, categories) #name,
    static const char names[][12] = {AGENTS(AGENT_NAME)};
    struct span list = span_of(text);
    uint32_t chosen = 0;
    while (span_next(&list, ",", unknown)) {
        unsigned index = 0;
        while (index < AGENT_COUNT && !span_is_keyword(*unknown, names[index]))
            index++;
        if (index < AGENT_COUNT)
            chosen |= 1U << index;
        else if (!span_is_keyword(*unknown, "none"))
            return false;
    }
    *agents = chosen;
    return true;
}

uint32_t settings_categories(const struct settings *settings)
{
#define IF_CHOSEN(name, categories) | (settings->agents & AGENT_BIT(name) ? (categories) : 0)
    return 0 AGENTS(IF_CHOSEN);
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
        .agents = DEFAULT_AGENTS,
        .max_size = DEFAULT_MAX_SIZE,
    };
    struct span unknown;
    const char *trace = read_text(&reading, "CALLTAP_TRACE");
    if (trace && !settings_parse_agents(trace, &settings->agents, &unknown))
        reading.bad = "CALLTAP_TRACE";
    read_switch(&reading, "CALLTAP_STACKS", &settings->stacks);
    read_switch(&reading, "CALLTAP_NATIVE_SITES", &settings->native_sites);
    read_switch(&reading, "CALLTAP_NESTED", &settings->nested);
    read_switch(&reading, "CALLTAP_START_PAUSED", &settings->start_paused);
    read_switch(&reading, "CALLTAP_MPI_PCONTROL", &settings->mpi_pcontrol);
    read_switch(&reading, "CALLTAP_SERIALIZE", &settings->serialize);
    read_switch(&reading, "CALLTAP_OCCUPANCY", &settings->occupancy);
    read_number(&reading, "CALLTAP_THRESHOLD", parse_duration, &settings->threshold_ns);
    read_number(&reading, "CALLTAP_START_DELAY", parse_duration, &settings->start_delay_ns);
    read_number(&reading, "CALLTAP_DURATION", parse_duration, &settings->duration_ns);
    read_number(&reading, "CALLTAP_MAX_SIZE", parse_size, &settings->max_size);
    return reading.bad;
}
