#include "analysis/symbols/symbol_table.h"

#include "support/contents.h"

#include <ctype.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define LONGEST_KERNEL_FUNCTION (1 << 20)

static int compare_starts(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->rank, b->rank);
}

static uint64_t end_of(const struct symbol *symbol)
{
    return symbol->start + symbol->size;
}

static void link_wider(struct symbol_table *table)
{
    struct symbol *symbols = table->symbols.items;
    for (size_t i = 0; i < table->symbols.count; i++) {
        size_t wider = i;
        while (wider > 0 && end_of(&symbols[wider - 1]) <= end_of(&symbols[i]))
            wider = symbols[wider - 1].wider;
        symbols[i].wider = wider;
    }
}

void symbol_table_sort(struct symbol_table *table)
{
    SORT(table->symbols, compare_starts);
    link_wider(table);
}

uint64_t symbol_rank(const char *name, uint64_t size, bool global)
{
    /* One inside another is the more exact. */
    uint64_t cost = (size & UINT32_MAX) << 32 | (strspn(name, "_") & 0xFF) << 24 |
                    (uint64_t)!global << 23 | (strcspn(name, "@") & 0xFFFF);
    return ~cost;
}

/* Takes the next line off `rest`, and ends it in place. NULL after the last. */
static char *next_line(char **rest)
{
    char *line = strsep(rest, "\r\n");
    if (!line)
        return NULL;
    line += strncmp(line, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
    for (char *end = line + strlen(line); end > line && isblank((unsigned char)end[-1]);)
        *--end = '\0';
    return line;
}

static bool take_hex(char **line, uint64_t *number)
{
    char *start = *line;
    *number = strtoull(start, line, 16);
    bool taken = *line > start && isblank((unsigned char)**line);
    *line += strspn(*line, " \t");
    return taken;
}

static int load(struct symbol_table *table, const char *path, char **lines)
{
    int error = text_add_file(&table->names, path);
    text_add_char(&table->names, '\0');
    *lines = table->names.data;
    return error;
}

int symbol_table_read_map(struct symbol_table *table, const char *path)
{
    char *rest;
    int error = load(table, path, &rest);
    /* Code that was compiled later replaced what was there. */
    for (char *line; (line = next_line(&rest));) {
        struct symbol symbol = {.rank = table->symbols.count};
        if (!take_hex(&line, &symbol.start) || !take_hex(&line, &symbol.size))
            continue;
        symbol.name = line;
        *PUSH(table->symbols) = symbol;
    }
    symbol_table_sort(table);
    return error;
}

int symbol_table_read_kallsyms(struct symbol_table *table, const char *path)
{
    char *rest;
    int error = load(table, path, &rest);
    for (char *line; (line = next_line(&rest));) {
        uint64_t start;
        /* Addresses read 0 for a user who may not see them. */
        if (!take_hex(&line, &start) || !start || !strchr("tTwW", line[0]) ||
            !isblank((unsigned char)line[1]))
            continue;
        char *name = line + 1 + strspn(line + 1, " \t");
        name[strcspn(name, " \t")] = '\0';
        *PUSH(table->symbols) =
            (struct symbol){start, .name = name, .rank = symbol_rank(name, 0, line[0] == 'T')};
    }
    SORT(table->symbols, compare_starts);
    /* The file has no sizes: each ends where the next starts. */
    uint64_t end = UINT64_MAX;
    for (size_t i = table->symbols.count; i-- > 0;) {
        struct symbol *symbol = &table->symbols.items[i];
        if (i + 1 < table->symbols.count && symbol[1].start > symbol->start)
            end = symbol[1].start;
        symbol->size = end - symbol->start < LONGEST_KERNEL_FUNCTION ? end - symbol->start
                                                                     : LONGEST_KERNEL_FUNCTION;
    }
    link_wider(table);
    return error;
}

size_t symbol_table_after(const struct symbol_table *table, uint64_t address)
{
    const struct symbol *symbols = table->symbols.items;
    size_t low = 0, high = table->symbols.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (symbols[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
    const struct symbol *best = NULL;
    for (size_t next = symbol_table_after(table, address); next > 0;) {
        const struct symbol *symbol = &table->symbols.items[next - 1];
        bool holds = address < end_of(symbol);
        if (holds && (!best || symbol->rank > best->rank))
            best = symbol;
        next = holds ? next - 1 : symbol->wider;
    }
    return best;
}

const struct symbol *symbol_table_named(const struct symbol_table *table, const char *name)
{
    EACH (symbol, table->symbols)
        if (strcmp(symbol->name, name) == 0)
            return symbol;
    return NULL;
}

void symbol_table_free(struct symbol_table *table)
{
    free(table->symbols.items);
    text_free(&table->names);
    *table = (struct symbol_table){0};
}
