/* Which frame of its stack a traced call is shown as made from. */
#ifndef CALLTAP_ANALYSIS_SYMBOLS_SITES_H
#define CALLTAP_ANALYSIS_SYMBOLS_SITES_H

#include "analysis/symbols/frames.h"

/*
 * Where its stack is known, the frames of the standard library and of --library are passed over:
 * libc++'s std::mutex::lock is not inline, and without optimization nothing is. In Python and Java,
 * so are those of packages and bindings. NULL for a site with no address.
 */
struct frame *frame_of_call(struct symbols *symbols, const struct site *site);

#endif
