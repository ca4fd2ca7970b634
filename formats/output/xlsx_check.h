/* Reading a workbook back: libxlsxwriter does not notice when a write to a temporary file fails. */
#ifndef CALLTAP_OUTPUT_XLSX_CHECK_H
#define CALLTAP_OUTPUT_XLSX_CHECK_H

#include "common/span.h"

#include <stdint.h>

/* What all the sheets of a workbook hold. */
struct xlsx_totals {
    uint64_t cells, text_bytes;
};

/* Whether each part of this ZIP file is whole, well-formed XML, and together they have `totals`. */
bool xlsx_is_whole(struct span file, struct xlsx_totals totals);

#endif
