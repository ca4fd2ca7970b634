/* Folded stacks, as flamegraph.pl and speedscope read them: PROGRAM;OUTER;INNER SAMPLES. */
#include "report/cpu/cpu.h"
#include "report/export/export.h"

int export_folded(struct report *report, struct output *output)
{
    char *event OWNED = report_sampled_event(report);
    if (!event)
        return -1;
    EACH_ROW (row, &report->database,
              "SELECT replace(coalesce(program, '?'), ';', ':') || ';' || stack, sum(samples)"
              " FROM stacks JOIN processes USING (process) WHERE event = %Q GROUP BY 1 ORDER BY 1",
              event) {
        text_add_printable(&output->buffer, span_of(row_text(row, 0)));
        text_printf(&output->buffer, " %lld\n", (long long)row_integer(row, 1));
        output_drain(output);
    }
    return report_check(report);
}
