/* A whole run, read into every table as `report` reads it. A database error is a fault too. */
#include "report/database/translation.h"
#include "formats/output/output.h"
#include "shared/fuzzing.h"

#include <fcntl.h>
#include <locale.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct report report = {.directory = write_run((struct bytes){data, size}),
                            .translation = {.selection = WHOLE_RUN, .jobs = 1}};
    struct text summary = {0};
    setlocale(LC_CTYPE, "C.UTF-8");
    unsetenv("DEBUGINFOD_URLS"); /* the build ids that a fuzzer makes up are for no server */
    if (report_open_run(&report) == 0) {
        int null = open("/dev/null", O_WRONLY);
        struct sink *sink = csv_sink(null, &(struct csv_style){.separator = ','});
        database_open(&report.database, ":memory:", true);
        database_run(&report.database,
                     "PRAGMA temp_store = MEMORY; CREATE TABLE meta (key, value)");
        report_build(&report);
        report_summary(&report, &summary);
        report_events(&report, sink);
        sink->finish(sink);
        close(null);
        REQUIRE(report_check(&report) == 0);
    }
    text_free(&summary);
    report_close(&report);
    return 0;
}
