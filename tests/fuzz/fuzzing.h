/* What the fuzz targets share: a run in a directory of their own, read as `report` reads it. */
#ifndef CALLTAP_TESTS_FUZZING_H
#define CALLTAP_TESTS_FUZZING_H

#include "formats/output/output.h"
#include "formats/trace/loading.h"
#include "report/database/translation.h"

#include <fcntl.h>
#include <locale.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void write_file(const char *name, const void *data, size_t size)
{
    int fd = open(name, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (fd < 0 || write(fd, data, size) != (ssize_t)size)
        abort();
    close(fd);
}

/* Reads the run in the current directory into every table. A database error is a fault too. */
static inline void read_run(void)
{
    struct report report = {.directory = ".", .translation = {.selection = WHOLE_RUN, .jobs = 1}};
    struct text summary = {0};
    setlocale(LC_CTYPE, "C.UTF-8");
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
        if (report_check(&report))
            abort();
    }
    text_free(&summary);
    report_close(&report);
}

#endif
