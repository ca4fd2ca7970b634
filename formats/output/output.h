/* The formats that any table can be written in. None of them knows an API. */
#ifndef CALLTAP_OUTPUT_H
#define CALLTAP_OUTPUT_H

#include "formats/output/sink.h"
#include "support/text.h"

#define SPREADSHEET_ROWS 1048575 /* beside the header */

/* In place of a negative errno, for a failure that a message has explained. */
#define ALREADY_SAID (-4096)

struct csv_style {
    char separator;
    bool decimal_comma, byte_order_mark;
};

/* None of these closes `fd`. */
struct sink *csv_sink(int fd, const struct csv_style *style);
struct sink *json_sink(int fd);

/* With `in_units`, a column whose name ends in `_ns` reads "2.8 ms". */
struct sink *text_sink(int fd, bool in_units);

/* A sheet for each table. Nothing is written until the sink is finished. NULL after a message. */
struct sink *xlsx_sink(int fd);

#endif
