/* Pieces of JSON. */
#ifndef CALLTAP_OUTPUT_JSON_H
#define CALLTAP_OUTPUT_JSON_H

#include "formats/output/output.h"

/* An empty cell is null. */
void text_add_json(struct text *text, const struct cell *cell);

/* Valid UTF-8. NULL is the empty string. */
void text_add_json_string(struct text *text, const char *string);

#endif
