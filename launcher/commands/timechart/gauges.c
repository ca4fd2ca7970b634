#include "launcher/commands/timechart/gauges.h"

#include "common/clock.h"
#include "common/files.h"
#include "support/contents.h"

#include <ctype.h>
#include <glob.h>
#include <math.h>

#define CPU_FREQUENCY "/sys/devices/system/cpu/%s/cpufreq/scaling_cur_freq"

/* The columns of /proc/stat. Those after these are parts of the first two. */
enum cpu_state { USER, NICE, SYSTEM, IDLE, IOWAIT, IRQ, SOFTIRQ, STEAL, CPU_STATES };
#define IN_USER (1U << USER | 1U << NICE)
#define IN_SYSTEM (1U << SYSTEM | 1U << IRQ | 1U << SOFTIRQ)

static double read_number(const char *path)
{
    char line[32], *end;
    file_read_line(path, line, sizeof line);
    double number = (double)strtoll(line, &end, 10);
    return end > line ? number : NAN;
}

/* The mean or the highest of the files that can be read. */
static double read_files(const char *pattern, bool highest)
{
    glob_t found = {0};
    double result = 0, count = 0;
    glob(pattern, GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        double number = read_number(found.gl_pathv[i]);
        if (isnan(number))
            continue;
        result = !highest ? result + number : count == 0 || number > result ? number : result;
        count++;
    }
    globfree(&found);
    return count == 0 ? NAN : highest ? result : result / count;
}

static bool has_name(const struct gauges *gauges, const char *name)
{
    EACH (gauge, gauges->list)
        if (strcmp(gauge->name, name) == 0)
            return true;
    return false;
}

/* Takes `source` over. Two devices of one name are told apart by a number. */
static struct gauge *add(struct gauges *gauges, enum gauge_kind kind, const char *subject,
                         const char *unit, char *source)
{
    char *name = format("%s_%s", subject, unit);
    for (int number = 2; has_name(gauges, name); number++) {
        free(name);
        name = format("%s_%d_%s", subject, number, unit);
    }
    struct gauge *gauge = PUSH(gauges->list);
    *gauge = (struct gauge){name, .kind = kind, .source = source, .last = NAN};
    return gauge;
}

static void add_readable(struct gauges *gauges, enum gauge_kind kind, const char *subject,
                         const char *unit, char *pattern)
{
    if (isnan(read_files(pattern, true)))
        free(pattern);
    else
        add(gauges, kind, subject, unit, pattern);
}

/* Calls `visit` with each directory that matches, and the name in its file, made fit for a column.
 */
static void each_device(struct gauges *gauges, const char *pattern, const char *name_file,
                        void (*visit)(struct gauges *, const char *directory, const char *name))
{
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char *path OWNED = format("%s/%s", found.gl_pathv[i], name_file), name[64];
        file_read_line(path, name, sizeof name);
        for (char *letter = name; *letter; letter++)
            *letter = (char)(*letter > 0 && isalnum(*letter) ? tolower(*letter) : '_');
        visit(gauges, found.gl_pathv[i], *name ? name : "sensor");
    }
    globfree(&found);
}

static void add_chip_temperature(struct gauges *gauges, const char *directory, const char *name)
{
    add_readable(gauges, GAUGE_TEMPERATURE, name, "celsius", format("%s/temp*_input", directory));
}

/* Most zones are also chips. */
static void add_zone_temperature(struct gauges *gauges, const char *directory, const char *name)
{
    char *column OWNED = format("%s_celsius", name);
    if (!has_name(gauges, column))
        add_readable(gauges, GAUGE_TEMPERATURE, name, "celsius", format("%s/temp", directory));
}

static void add_chip_power(struct gauges *gauges, const char *directory, const char *name)
{
    size_t before = gauges->list.count;
    add_readable(gauges, GAUGE_POWER, name, "watts", format("%s/power1_input", directory));
    if (gauges->list.count == before)
        add_readable(gauges, GAUGE_POWER, name, "watts", format("%s/power1_average", directory));
}

static void add_energy(struct gauges *gauges, const char *directory, const char *name)
{
    char *range OWNED = format("%s/max_energy_range_uj", directory);
    size_t before = gauges->list.count;
    add_readable(gauges, GAUGE_ENERGY, name, "watts", format("%s/energy_uj", directory));
    if (gauges->list.count > before)
        gauges->list.items[before].range = read_number(range);
}

static void add_each_cpu(struct gauges *gauges)
{
    struct text stat = {0};
    text_add_file(&stat, "/proc/stat");
    struct span lines = span_of(text_string(&stat)), line, word;
    while (span_next(&lines, "\n", &line)) {
        if (!span_next(&line, " ", &word) || !span_matches_any(word, "cpu?*"))
            continue;
        char *cpu = must(strndup(word.data, word.size));
        add(gauges, GAUGE_CPU, cpu, "percent", cpu)->states = IN_USER | IN_SYSTEM;
        add_readable(gauges, GAUGE_FREQUENCY, cpu, "mhz", format(CPU_FREQUENCY, cpu));
    }
    text_free(&stat);
}

/* Notes what is missing, where no gauge has been added since there were `*count`. */
static void expect(struct gauges *gauges, size_t *count, const char *what)
{
    if (gauges->list.count == *count) {
        text_separate(&gauges->missing, ", ");
        text_add(&gauges->missing, what);
    }
    *count = gauges->list.count;
}

static bool has_energy_counters(void)
{
    glob_t found = {0};
    bool any = glob("/sys/class/powercap/*/energy_uj", 0, NULL, &found) == 0;
    globfree(&found);
    return any;
}

void gauges_find(struct gauges *gauges, bool per_cpu)
{
    static const struct {
        const char *name;
        unsigned states;
    } shares[] = {{"cpu", IN_USER | IN_SYSTEM},
                  {"user", IN_USER},
                  {"system", IN_SYSTEM},
                  {"iowait", 1U << IOWAIT},
                  {"steal", 1U << STEAL}};
    *gauges = (struct gauges){0};
    for (size_t i = 0; i < LENGTH(shares); i++)
        add(gauges, GAUGE_CPU, shares[i].name, "percent", format("cpu"))->states = shares[i].states;
    add(gauges, GAUGE_MEMORY, "memory", "bytes", format("MemTotal:"))->unused = "MemAvailable:";
    add(gauges, GAUGE_MEMORY, "swap", "bytes", format("SwapTotal:"))->unused = "SwapFree:";
    size_t count = gauges->list.count;
    add_readable(gauges, GAUGE_FREQUENCY, "cpu", "mhz", format(CPU_FREQUENCY, "cpu[0-9]*"));
    expect(gauges, &count, "frequency");
    each_device(gauges, "/sys/class/hwmon/hwmon*", "name", add_chip_temperature);
    each_device(gauges, "/sys/class/thermal/thermal_zone*", "type", add_zone_temperature);
    expect(gauges, &count, "temperature");
    each_device(gauges, "/sys/class/powercap/*:*", "name", add_energy);
    if (has_energy_counters())
        expect(gauges, &count,
               "the CPU's power (let this user read /sys/class/powercap/*/energy_uj)");
    each_device(gauges, "/sys/class/hwmon/hwmon*", "name", add_chip_power);
    if (!has_energy_counters())
        expect(gauges, &count, "power");
    if (per_cpu)
        add_each_cpu(gauges);
    gauges_read(gauges);
}

/* What follows the word that starts one of the lines, or NULL. */
static const char *after_word(struct text *lines, const char *word)
{
    char *start OWNED = format("\n%s ", word);
    const char *found = strstr(text_string(lines), start);
    return found ? found + strlen(start) : NULL;
}

static double read_cpu(struct gauge *gauge, struct text *stat)
{
    char *at = (char *)after_word(stat, gauge->source);
    double part = 0, total = 0;
    if (!at)
        return NAN;
    for (unsigned state = 0; state < CPU_STATES; state++) {
        double ticks = (double)strtoull(at, &at, 10);
        part += gauge->states >> state & 1 ? ticks : 0;
        total += ticks;
    }
    /* The kernel's count of iowait can go backwards. */
    double share =
        total > gauge->last_total ? (part - gauge->last) / (total - gauge->last_total) : NAN;
    gauge->last = part;
    gauge->last_total = total;
    return share < 0 ? 0 : share > 1 ? 100 : 100 * share;
}

static double read_memory(const struct gauge *gauge, struct text *memory)
{
    const char *total = after_word(memory, gauge->source);
    const char *unused = after_word(memory, gauge->unused);
    return total && unused ? 1024 * (double)(strtoll(total, NULL, 10) - strtoll(unused, NULL, 10))
                           : NAN;
}

static double read_energy(struct gauge *gauge, uint64_t elapsed_ns)
{
    double microjoules = read_number(gauge->source), used = microjoules - gauge->last;
    gauge->last = microjoules;
    return (used < 0 ? used + gauge->range : used) * 1e3 / (double)elapsed_ns;
}

void gauges_read(struct gauges *gauges)
{
    struct text stat = {0}, memory = {0};
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    text_add(&stat, "\n");
    text_add_file(&stat, "/proc/stat");
    text_add(&memory, "\n");
    text_add_file(&memory, "/proc/meminfo");
    EACH (gauge, gauges->list) {
        switch (gauge->kind) {
        case GAUGE_CPU:
            gauge->value = read_cpu(gauge, &stat);
            break;
        case GAUGE_MEMORY:
            gauge->value = read_memory(gauge, &memory);
            break;
        case GAUGE_FREQUENCY:
        case GAUGE_TEMPERATURE:
            gauge->value = read_files(gauge->source, gauge->kind == GAUGE_TEMPERATURE) / 1e3;
            break;
        case GAUGE_POWER:
            gauge->value = read_number(gauge->source) / 1e6;
            break;
        case GAUGE_ENERGY:
            gauge->value = read_energy(gauge, now_ns - gauges->read_ns);
            break;
        }
    }
    gauges->read_ns = now_ns;
    text_free(&stat);
    text_free(&memory);
}

void gauges_free(struct gauges *gauges)
{
    EACH (gauge, gauges->list) {
        free(gauge->name);
        free(gauge->source);
    }
    free(gauges->list.items);
    text_free(&gauges->missing);
}
