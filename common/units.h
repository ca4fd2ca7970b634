/* The values of settings, as users type them. Each parser returns false for a bad one. */
#ifndef CALLTAP_COMMON_UNITS_H
#define CALLTAP_COMMON_UNITS_H

#include <stdbool.h>
#include <stdint.h>

/* "250us", "1.5s", "2m". A bare number is seconds. */
bool parse_duration(const char *text, uint64_t *nanoseconds);

/* "64K", "2GiB", "1.5 MB", in powers of 1024. A bare number is bytes. */
bool parse_size(const char *text, uint64_t *bytes);

/* 1, yes, true or on; 0, no, false or off. */
bool parse_switch(const char *text, bool *on);

#endif
