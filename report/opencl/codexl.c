#include "report/opencl/codexl.h"

#include "report/opencl/opencl.h"

#include <stdio.h>

/* Of the last profiler that wrote these layouts. Their readers choose a layout by it. */
#define FILE_VERSION "5.6"

#define LAUNCHES \
    " FROM dispatches d JOIN occupancy o USING (shape) JOIN shape_details USING (shape)"
#define IN_ORDER " ORDER BY d.rowid"

int64_t codexl_load(struct report *report, const struct process *process)
{
    struct database *database = &report->database;
    database_close(database);
    database_open(database, "", true);
    database_run(database, "BEGIN; CREATE TABLE process_time (process, wall_ns)");
    /* Without gputrace, there are no transfers and no advice. */
    report->translation.selection = WHOLE_RUN;
    report->translation.selection.categories = CATEGORY_GPU_PROFILE;
    struct opencl *opencl = opencl_begin(report);
    for (const struct table *table = opencl_topic.tables; table->name; table++)
        if (!table->source)
            table_create(table, database);
    opencl_add_process(opencl, process);
    opencl_end(opencl);
    return database_integer(database, "SELECT count(*) FROM dispatches");
}

/* CodeXL's readers know no quoting, so what would end a cell or start a formula is replaced. */
static void add_name(struct text *line, const char *name)
{
    size_t start = line->size;
    text_add_printable(line, span_of(name ? name : "NA"));
    for (size_t at = start; at < line->size; at++)
        if (strchr(at == start ? ",\"=+-@#" : ",\"", line->data[at]))
            line->data[at] = '_';
}

static void add_header(struct text *text, const char *key, const char *value)
{
    text_printf(text, "%s=", key);
    size_t start = text->size;
    text_add_printable(text, span_of(value));
    /* A spreadsheet would start a cell, and so perhaps a formula, after each of these. */
    for (size_t at = start; at + 1 < text->size; at++)
        if (strchr(",;", text->data[at]) && strchr("=+-@\"", text->data[at + 1]))
            text->data[at] = ' ';
    text_add(text, "\n");
}

static const char *arguments_of(const struct process *process)
{
    const char *at = process->command ? process->command : "";
    for (bool quoted = false; *at && (quoted || *at != ' '); at++)
        quoted ^= *at == '\'';
    return at + (*at == ' ');
}

static void add_numbers(struct text *line, sqlite3_stmt *row, int first)
{
    for (int column = first; column < sqlite3_column_count(row); column++)
        text_printf(line, ",%s", row_text(row, column) ? row_text(row, column) : "NA");
    text_add(line, "\n");
}

static void add_sizes(struct text *line, const char *sizes, int width)
{
    struct span rest = span_of(sizes), size;
    text_add(line, sizes ? ",{" : ",NULL");
    for (int i = 0; sizes && i < 3; i++) {
        if (!span_next(&rest, "x", &size))
            size = span_of("1");
        text_printf(line, "%*.*s%s", width, (int)size.size, size.data, i < 2 ? " " : "}");
    }
}

static void add_profile_headers(struct report *report, const struct process *process,
                                struct text *text)
{
    text_add(text, "#ProfileFileVersion=" FILE_VERSION "\n#ProfilerVersion=" FILE_VERSION
                   ".0\n#API=OpenCL\n");
    add_header(text, "#Application", process->program);
    add_header(text, "#ApplicationArgs", arguments_of(process));
    add_header(text, "#Host", process->host);
    text_printf(text, "#ProcessID=%llu\n", (unsigned long long)process->pid);
    EACH_ROW (row, &report->database,
              "SELECT DISTINCT device, counters_of FROM dispatches WHERE counters_of NOT NULL") {
        text_add(text, "#Device ");
        add_name(text, row_text(row, 0));
        text_printf(text, " Counters=the %s's\n", row_text(row, 1));
    }
    if (process->omitted[OMITTED_FACT] || report->run.damage.count)
        text_add(text, "#Incomplete=True\n");
    text_add(text, "#ListSeparator=,\n");
}

void codexl_write_profile(struct report *report, const struct process *process,
                          struct output *output)
{
    struct text *text = &output->buffer, counters = {0};
    long long order = 0;
    add_profile_headers(report, process, text);
    text_add(text, "Method,ExecutionOrder,ThreadID,CallIndex,GlobalWorkSize,WorkGroupSize,Time,"
                   "LocalMemSize,VGPRs,SGPRs,ScratchRegs");
    EACH_ROW (row, &report->database, "SELECT name FROM dispatch_counters") {
        text_add(text, ",");
        add_name(text, row_text(row, 0));
        text_add(&counters, ", d.");
        text_add_name(&counters, row_text(row, 0));
    }
    text_add(text, "\n");
    /* Scratch registers are the words of private memory, on the GPUs that have registers. */
    EACH_ROW (row, &report->database,
              "SELECT d.kernel, tid, call_index, d.global_size, d.local_size, iif(duration_ns NOT"
              " NULL, printf('%%.5f', duration_ns / 1e6), NULL), local_mem_bytes, registers,"
              " scalar_registers, iif(registers, private_memory / 4, NULL)%s" LAUNCHES IN_ORDER,
              text_string(&counters)) {
        add_name(text, row_text(row, 0));
        text_printf(text, ",%lld,%s,%s", ++order, row_text(row, 1) ? row_text(row, 1) : "NA",
                    row_text(row, 2));
        add_sizes(text, row_text(row, 3), 7);
        add_sizes(text, row_text(row, 4), 5);
        add_numbers(text, row, 5);
        output_drain(output);
    }
    text_free(&counters);
}

void codexl_write_occupancy(struct report *report, const struct process *process,
                            struct output *output)
{
    static const struct {
        const char *name, *value;
    } numbers[] = {
        {"Number of compute units", "units"},
        {"Max. number of wavefronts per CU", "max_waves"},
        {"Max. number of work-group per CU", "max_groups"},
        {"Max. number of VGPR", "max_registers"},
        {"Max. number of SGPR",
         "iif(gfxip >= 10, 106, iif(gfxip >= 8, 102, iif(gfxip, 104, NULL)))"},
        {"Max. amount of LDS", "max_local_memory"},
        {"Number of VGPR used", "registers"},
        {"Number of SGPR used", "scalar_registers"},
        {"Amount of LDS used", "local_mem_bytes"},
        {"Size of wavefront", "wave_size"},
        {"Work-group size", "group_size"},
        {"Wavefronts per work-group", "group_waves"},
        {"Max work-group size", "group_limit"},
        {"Max wavefronts per work-group", "(group_limit + wave_size - 1) / wave_size"},
        {"Global work size", "items"},
        {"Maximum global work size", "NULL"},
        {"Nbr VGPR-limited waves", "by_registers"},
        {"Nbr SGPR-limited waves", "by_scalar_registers"},
        {"Nbr LDS-limited waves", "by_local_memory"},
        {"Nbr of WG-limited waves", "by_group_size"},
        {"Kernel occupancy", "occupancy_percent"},
        {"Graphics IP Version", "gfxip"},
        {"Number of SIMDs per CU", "simds"},
    };
    struct text *text = &output->buffer, values = {0};
    text_add(text, "# ProfilerVersion=" FILE_VERSION ".0\n");
    add_header(text, "# Application", process->program);
    add_header(text, "# ApplicationArgs", arguments_of(process));
    text_printf(text, "# ListSeparator=,\n# KernelCount=%lld\nThread ID,Kernel Name,Device Name",
                (long long)database_integer(&report->database, "SELECT count(*) FROM dispatches"));
    for (size_t i = 0; i < LENGTH(numbers); i++) {
        text_printf(text, ",%s", numbers[i].name);
        text_printf(&values, ", %s", numbers[i].value);
    }
    text_add(text, "\n");
    EACH_ROW (row, &report->database,
              "SELECT coalesce(tid, 'NA'), d.kernel, d.device%s" LAUNCHES IN_ORDER,
              text_string(&values)) {
        text_printf(text, "%s,", row_text(row, 0));
        add_name(text, row_text(row, 1));
        text_add(text, ",");
        add_name(text, row_text(row, 2));
        add_numbers(text, row, 3);
        output_drain(output);
    }
    text_free(&values);
}
